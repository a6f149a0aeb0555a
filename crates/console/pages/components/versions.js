import { get, send, withQuery } from "../lib/api.js";
import { h, reconciler } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { link } from "../lib/navigation.js";
import { ask, rowButton } from "./dialog.js";
import { row, table } from "./layout.js";
import { pager } from "./pager.js";
import { badge, time } from "./text.js";

/**
 * @param {string} project
 * @param {string | number} [version] Without it, the path of the list.
 */
export function versionPath(project, version) {
  const list = `/v1/projects/${encodeURIComponent(project)}/versions`;
  return version ? `${list}/${encodeURIComponent(version)}` : list;
}

/**
 * @param {Version} version
 * @param {() => unknown} onDone
 */
function askToRollBack({ project, version }, onDone) {
  ask({
    title: `Roll ${project} back to v${version}?`,
    body: h(
      "p",
      {},
      `New conversations will start on v${version}. Open ones stay on the version that they began with.`,
    ),
    verb: "Roll back",
    action: () => send("POST", `${versionPath(project, version)}/rollback`).then(onDone),
  });
}

/** @param {Version} version */
async function activeConversations({ project, version }) {
  const { data, next_cursor } = await get("/v1/conversations", { project, version, status: "active", limit: 100 });
  return `It has ${next_cursor ? "over " : ""}${plural(data.length, "active conversation")}.`;
}

/**
 * @param {Version} listed
 * @param {() => unknown} onDone
 */
async function askToRetire(listed, onDone) {
  const { project, version } = listed;
  const [end, escalate] = [0, 1].map(() => h("input", { type: "radio", name: "then", required: true }));
  const tally = await activeConversations(listed).catch(() => "Its conversations could not be counted.");
  ask({
    title: `Retire v${version} of ${project}?`,
    body: [
      h("p", {}, `Its agents will never run again, and you cannot roll back to it. ${tally}`),
      h(
        "fieldset",
        {},
        h("legend", {}, "Its open conversations"),
        h("label", "switch", escalate, "Give them to the desk"),
        h("label", "switch", end, "End them"),
      ),
    ],
    verb: "Retire",
    isFinal: true,
    action: () => send("POST", `${versionPath(project, version)}/retire`, { escalate: escalate.checked }).then(onDone),
  });
}

/**
 * What can be done to a version. The current one and a retired one have nothing.
 * @param {Version} version
 * @param {() => unknown} onDone
 */
export function versionActions(version, onDone) {
  const name = `v${version.version}`;
  return h(
    "div",
    "actions",
    version.status === "superseded" && [
      rowButton("Roll back", `to ${name}`, () => askToRollBack(version, onDone)),
      rowButton("Retire", name, () => askToRetire(version, onDone)),
    ],
  );
}

/**
 * @param {Version} current
 * @param {() => unknown} onChange
 */
export async function versionList({ project, version: current }, onChange) {
  const body = h("tbody");
  const show = reconciler(body, (/** @type {Version} */ listed) => {
    const { version, status, created_at } = listed;
    const since = version === current ? version - 1 : current;
    return row([
      h("strong", {}, link(withQuery("/projects", { name: project, version }), `v${version}`)),
      badge(status),
      time(created_at),
      since > 0 && link(withQuery("/projects", { name: project, version, since }), `Compare with v${since}`),
      link(withQuery("/conversations", { project, version }), "Conversations"),
      versionActions(listed, onChange),
    ]);
  });
  const { read, more } = pager(versionPath(project), { order: "desc" }, show);
  await read();
  return [table(["Version", "Status", "Deployed", "Changes", "Read", "Actions"], body), more];
}
