import { h } from "../lib/dom.js";
import { capitalized } from "../lib/format.js";
import { link } from "../lib/navigation.js";
import { empty } from "./states.js";
import { badge, code, prose, time } from "./text.js";

/** @type {Record<Project["missing"][number]["kind"], [label: string, settings?: string]>} */
const GAPS = {
  url: ["unbound"],
  model: ["missing model", "models"],
  secret: ["missing secret", "secrets"],
  file: ["missing file"],
  embeddings: ["missing model"],
};

/** @param {Place} place */
function located({ file, line, message }) {
  return h("p", {}, prose(message), " ", h("small", {}, `${file}:${line}`));
}

/** @param {Diagnostic} diagnostic */
function diagnosticItem(diagnostic) {
  return h(
    "li",
    {},
    h("p", "chips", badge(diagnostic.severity), code(diagnostic.code)),
    [diagnostic, ...(diagnostic.steps ?? [])].map(located),
    h("p", "muted", prose(diagnostic.help ?? "")),
  );
}

/** @param {Project["missing"][number]} gap */
function gapItem({ kind, message }) {
  const [label, settings] = GAPS[kind];
  return h(
    "li",
    {},
    h("p", "chips", badge(label, "bad"), settings && link(`/settings/${settings}`, `Manage ${settings}`)),
    h("p", {}, prose(`${capitalized(message)}.`)),
  );
}

/** @param {Project} project */
function failedSaveItems({ failed_save, version }) {
  if (!failed_save) return [];
  const summary = h(
    "li",
    {},
    h("p", "chips", badge("failed save", "bad"), time(failed_save.at)),
    h("p", {}, h("strong", {}, `The last save was not deployed, so v${version} is still running.`)),
    failed_save.diagnostics.length === 0 && h("p", {}, prose(failed_save.reason)),
  );
  return [summary, ...failed_save.diagnostics.map(diagnosticItem)];
}

/** @param {Project} project All that is wrong with it, the most urgent first. */
export function problemList(project) {
  const items = [
    ...failedSaveItems(project),
    ...project.missing.map(gapItem),
    ...project.diagnostics.map(diagnosticItem),
  ];
  if (items.length) return h("ul", "diagnostics", items);
  return empty("Nothing to fix", "This version compiled with no warnings, and has every model, URL and secret.");
}
