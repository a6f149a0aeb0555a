import { filtered } from "../components/filters.js";
import { flowChanges } from "../components/flow-table.js";
import { card, pageHeader } from "../components/layout.js";
import { fileDiff, sourceFile } from "../components/source.js";
import { empty, region, warning } from "../components/states.js";
import { badge, time, valueList } from "../components/text.js";
import { versionActions, versionPath } from "../components/versions.js";
import { get, getAll } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { currentQuery, projectLink } from "../lib/navigation.js";

/**
 * @param {Version} shown
 * @param {string} since
 */
async function changeCards({ project, version }, since) {
  /** @type {Changes} */
  const { files, complete, new_flows, closed_flows } = await get(`${versionPath(project, version)}/changes`, { since });
  const diffs = files.length ? files.map(fileDiff) : empty("No changes", "The two versions have the same files.");
  return [
    !complete && warning("Only the first 10,000 lines of the changes are shown."),
    card(
      `Changes from v${since} to v${version}`,
      diffs,
      !new_flows.length && !closed_flows.length && h("small", {}, "No change in where data can flow"),
    ),
    new_flows.length > 0 && card(`Data that can flow in v${version}, and not in v${since}`, flowChanges(new_flows)),
    closed_flows.length > 0 &&
      card(`Data that can flow in v${since}, and not in v${version}`, flowChanges(closed_flows)),
  ];
}

/** @param {VersionSource} version */
function sourceCards({ files, config }) {
  const listed = Object.entries(files).map(([path, text]) => sourceFile(path, text));
  const hasOverrides = Object.keys(config).length > 0;
  return [
    card("Files", listed),
    hasOverrides && card("Config set by the deploy", h("div", "padded", valueList(config))),
  ];
}

/**
 * @param {Version[]} versions
 * @param {Version} shown
 * @returns {import("../components/filters.js").Filter}
 */
function baselineFilter(versions, shown) {
  const others = versions.filter(({ version }) => version !== shown.version);
  const options = others.map(({ version, status }) => [version, `v${version} (${status})`]);
  return { name: "since", label: "Compare with", options: { ...Object.fromEntries(options), "": "Nothing" } };
}

/** @param {Visit} visit */
export function versionPage({ signal }) {
  const { name, version } = currentQuery();
  const { element, load } = region(signal);
  /** @returns {Promise<void>} */
  const reload = () =>
    load(async (signal) => {
      /** @type {[VersionSource, Version[]]} */
      const [shown, versions] = await Promise.all([get(versionPath(name, version)), getAll(versionPath(name))]);
      const { bar, results } = filtered(signal, [baselineFilter(versions, shown)], async ({ since }) => [
        since && (await changeCards(shown, since)),
        sourceCards(shown),
      ]);
      const standing = h("p", "chips", badge(shown.status), h("span", "muted", "Deployed ", time(shown.created_at)));
      return [h("div", "toolbar", standing, versionActions(shown, reload), bar), results];
    });
  reload();
  return [pageHeader(`${name} v${version}`, ["A version of ", projectLink(name), ", as it was deployed."]), element];
}
