import { get, getAll, session } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { currentQuery, recordQuery } from "../lib/navigation.js";
import { labelled, suggest } from "./form.js";
import { region } from "./states.js";

/**
 * @typedef {object} Filter
 * @property {string} name Its key in the address.
 * @property {string} label
 * @property {string} [type] An input's type.
 * @property {string} [placeholder]
 * @property {Record<string, string>} [options] Labels by value, for a menu.
 * @property {string[] | Promise<string[]>} [suggestions]
 */

/** @type {Filter} */
export const LIVE_FILTER = { name: "live", label: "Follow live", type: "checkbox" };

/** @type {Filter[]} */
export const PERIOD_FILTERS = [
  { name: "since", label: "From", type: "datetime-local" },
  { name: "until", label: "Until", type: "datetime-local" },
];

/** @returns {Promise<string[]>} An operator may not list projects, and gets those of recent conversations. */
export async function projectNames() {
  /** @type {Promise<{project: string}[]>} */
  const listed =
    session?.role === "admin"
      ? getAll("/v1/projects")
      : get("/v1/conversations", { order: "desc" }).then((page) => page.data);
  // A name can still be typed, so a failure here costs only the suggestions.
  return [...new Set((await listed.catch(() => [])).map(({ project }) => project))].sort();
}

/** @returns {Filter} */
export function projectFilter() {
  return { name: "project", label: "Project", suggestions: projectNames() };
}

/** @param {string} at An instant, which the address holds in UTC and the input in local time. */
function localTime(at) {
  const date = new Date(at);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 16);
}

/**
 * @param {Filter} filter
 * @param {string} value
 * @param {(value: string) => void} set
 */
function control({ name, label, type = "search", placeholder = "Any", options, suggestions }, value, set) {
  if (options) {
    const choices = Object.entries(options).map(([id, text]) =>
      h("option", { value: id, selected: id === value }, text),
    );
    const select = h("select", { name, "aria-label": label }, choices);
    select.onchange = () => set(select.value);
    return labelled(label, select);
  }
  const input = h("input", { name, type, autocomplete: "off" });
  if (type === "checkbox") {
    input.checked = Boolean(value);
    input.onchange = () => set(input.checked ? "1" : "");
    return h("label", "switch", input, label);
  }
  if (type === "datetime-local") {
    input.value = localTime(value) ?? "";
    input.onchange = () => set(new Date(input.value).toJSON() ?? "");
  } else {
    input.value = value;
    input.placeholder = placeholder;
    input.onchange = () => set(input.value.trim());
    // Clearing with the cross or with Escape is not a change until focus leaves.
    input.oninput = () => input.value || set("");
  }
  return labelled(label, input, suggestions && suggest(input, suggestions));
}

/**
 * Filters that live in the address, and the results that they load.
 * @param {AbortSignal} signal
 * @param {Filter[]} filters
 * @param {(values: Record<string, string>, signal: AbortSignal) => Promise<Child>} loader
 */
export function filtered(signal, filters, loader) {
  const query = currentQuery();
  const values = Object.fromEntries(filters.map(({ name }) => [name, query[name] ?? ""]));
  const { element: results, load } = region(signal);
  const reload = () => load((signal) => loader({ ...values }, signal));
  const controls = filters.map((filter) =>
    control(filter, values[filter.name], (value) => {
      if (signal.aborted || values[filter.name] === value) return;
      values[filter.name] = value;
      recordQuery(values);
      reload();
    }),
  );
  reload();
  return { bar: h("div", { class: "filters", role: "search" }, controls), results };
}
