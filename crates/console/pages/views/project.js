import { filtered } from "../components/filters.js";
import { flowTable } from "../components/flow-table.js";
import { agentGraph } from "../components/graph.js";
import { card, pageHeader } from "../components/layout.js";
import { live } from "../components/live.js";
import { problemList } from "../components/problems.js";
import { loaded, region } from "../components/states.js";
import { versionList } from "../components/versions.js";
import { get, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { currentQuery, link } from "../lib/navigation.js";
import { PERIOD_FILTER, usageOver } from "../lib/periods.js";

/**
 * @param {Project} project
 * @param {AbortSignal} signal
 * @param {() => unknown} reload
 */
function projectCards(project, signal, reload) {
  const graph = filtered(signal, [PERIOD_FILTER], async ({ period }) =>
    agentGraph(project, (await usageOver(period, project.project)).routes),
  );
  const path = `/v1/projects/${encodeURIComponent(project.project)}`;
  const flows = loaded(signal, async () => (await get(`${path}/flows`)).agents.map(flowTable));
  const versions = loaded(signal, () => versionList(project, reload));
  const problems = card("Diagnostics", problemList(project));
  const isUrgent = project.failed_save !== null || project.missing.length > 0;
  return [
    isUrgent && problems,
    card("Agents and traffic", graph.results, graph.bar),
    card("Data flow", flows, h("small", {}, "What can happen at most, worked out from the source")),
    card("Versions", versions),
    !isUrgent && problems,
  ];
}

/** @param {Visit} visit */
export function projectPage({ signal }) {
  const { name } = currentQuery();
  const path = `/v1/projects/${encodeURIComponent(name)}`;
  const { element, load } = region(signal);
  /** @returns {Promise<void>} */
  const reload = () =>
    load(async (signal) => {
      /** @type {Project} */
      const project = await get(path);
      const { notice } = live(signal, async () => {
        if (JSON.stringify(await get(path)) !== JSON.stringify(project) && !signal.aborted) reload();
      });
      return [notice, projectCards(project, signal, reload)];
    });
  reload();
  const tryIt = link(withQuery("/playground", { project: name }), "Open in the playground", {
    class: "button primary",
  });
  return [pageHeader(name, "The current version of this project.", tryIt), element];
}
