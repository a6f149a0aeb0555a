import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { disclosure, table } from "./layout.js";
import { warning } from "./states.js";
import { badge, prose } from "./text.js";

/** @type {Record<string, [label: string, tone: string]>} */
const FORMS = { plain: ["as it is", ""], token: ["token only", "good"], revealed: ["revealed", "warn"] };

/** @param {Flow} flow */
function flowCells({ source, form, path }) {
  // The heading has already said that the model is shown it.
  const hops = path
    .filter(({ via }) => via !== "shown")
    .map(({ text, file, line }) => h("p", {}, prose(text), " ", h("small", {}, `${file}:${line}`)));
  return [source.text, badge(...FORMS[form]), hops.length ? hops : h("span", "muted", "Its own")];
}

/** @param {AgentFlows} agent What can reach it, by which path, and what cannot. */
export function flowTable({ name, receivers, kept_out }) {
  const sources = new Set(receivers.flatMap(({ flows }) => flows.map(({ source }) => source.text)));
  const tally = `${plural(sources.size, "source")} can reach it, ${kept_out.length} kept out`;
  return disclosure("fold flows", [h("strong", {}, name), h("span", "muted", tally)], () => [
    receivers.map(({ title, note, flows, complete }) => [
      h("h3", {}, title),
      note && h("p", "muted", note),
      flows.length > 0 && table(["Data", "Form", "Path"], flows.map(flowCells)),
      !complete && warning(prose(`These are the nearest sources. \`baton flows --agent ${name}\` lists all.`)),
    ]),
    kept_out.length > 0 && [
      h("h3", {}, "It can never get"),
      h(
        "p",
        "chips",
        kept_out.map(({ text }) => badge(text)),
      ),
    ],
  ]);
}

/** @param {AgentFlows[]} agents What one version lets reach each, and another does not. */
export function flowChanges(agents) {
  const tables = agents.flatMap(({ name, receivers }) =>
    receivers.map(({ title, flows, complete }) => [
      h("h3", {}, `${name}: ${title.replace(/^./, (first) => first.toLowerCase())}`),
      table(["Data", "Form", "Path"], flows.map(flowCells)),
      !complete && warning("There were too many paths to compare them all."),
    ]),
  );
  return h("div", "fold flows", h("div", {}, tables));
}
