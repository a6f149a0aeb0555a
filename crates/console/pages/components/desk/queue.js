import { get } from "../../lib/api.js";
import { fill, h, reconciler } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { currentQuery, link, recordPath } from "../../lib/navigation.js";
import { filtered } from "../filters.js";
import { card, scroller } from "../layout.js";
import { live } from "../live.js";
import { listing, pager } from "../pager.js";
import { badge, stored, time } from "../text.js";
import { customerName, dueInWords, holderName, isMine } from "./labels.js";

/** @typedef {Omit<ProjectQueue, "project">} Counts */
/** @typedef {{title: string, none: string, query: Query, size?: (counts: Counts) => number}} Stage */
/** @typedef {Escalation & {due: ReturnType<typeof dueInWords>}} Entry */

/** @type {Record<string, Stage>} */
const STAGES = {
  mine: {
    title: "Mine",
    none: "You hold no case.",
    query: { status: "claimed", mine: "true", sort: "priority" },
    size: ({ mine }) => mine,
  },
  waiting: {
    title: "Waiting",
    none: "No one is waiting. New cases appear here.",
    query: { status: "open", sort: "priority" },
    size: ({ open }) => open,
  },
  colleagues: {
    title: "With colleagues",
    none: "No colleague holds a case.",
    query: { status: "claimed", mine: "false", sort: "priority" },
    size: ({ claimed, mine }) => claimed - mine,
  },
  resolved: { title: "Resolved", none: "No case has been resolved.", query: { status: "resolved", order: "desc" } },
};
const UNRESOLVED = [STAGES.mine, STAGES.waiting, STAGES.colleagues];

/**
 * @param {ProjectQueue[]} projects
 * @returns {Counts}
 */
function total(projects) {
  /** @param {keyof Counts} key */
  const sum = (key) => projects.reduce((sum, counts) => sum + counts[key], 0);
  return { open: sum("open"), claimed: sum("claimed"), mine: sum("mine"), overdue: sum("overdue") };
}

/** @param {Counts} counts */
function inSummary({ open, claimed, mine, overdue }) {
  const parts = [`${count(open)} waiting`, `${count(mine)} yours`, `${count(claimed - mine)} with colleagues`];
  return [parts.join(" · "), overdue > 0 && [" · ", h("strong", "overdue", `${count(overdue)} overdue`)]];
}

/** @param {Entry} entry */
function entryContent(entry) {
  const { status, priority, unread, reason, project, due, resolved_at, resolved_by } = entry;
  const person = status === "resolved" ? resolved_by?.name : !isMine(entry) && holderName(entry);
  return [
    h("strong", {}, customerName(entry)),
    h("span", "chips", unread > 0 && h("span", "badge unread", `${unread} unread`), badge(priority)),
    h("span", "entry-reason", stored(reason)),
    h("small", {}, [project, person].filter(Boolean).join(" · ")),
    h("small", { class: !resolved_at && due.isOverdue && "overdue" }, resolved_at ? time(resolved_at) : due.text),
  ];
}

/**
 * @param {Stage} stage
 * @param {Query} filters
 * @param {(entry: Entry) => Element} draw
 */
function stageList({ title, none, query, size }, filters, draw) {
  const [list, tally] = [h("ul", "queue"), h("span", "tally")];
  const show = reconciler(list, draw);
  /** @type {Escalation[]} */
  let cases = [];
  const redraw = () => show(cases.map((escalation) => ({ ...escalation, due: dueInWords(escalation) })));
  const { read, more } = pager("/v1/escalations", { ...query, ...filters }, (/** @type {Escalation[]} */ read) => {
    cases = read;
    redraw();
  });
  /**
   * @param {Counts} counts
   * @param {boolean} hasChanged Whether any unresolved case has. Nothing tells when a resolved one is erased.
   */
  async function update(counts, hasChanged) {
    if (hasChanged || !size) await read();
    else redraw();
    fill(tally, size && !filters.conversation_id && count(size(counts)));
  }
  const header = h("header", {}, h("h3", {}, title), tally);
  const body = listing(list, more, h("p", "state", none));
  return { update, element: h("section", { class: "stage", "aria-label": title }, header, body) };
}

/**
 * Adds each project that has cases to the menu.
 * @param {HTMLSelectElement} menu
 * @param {ProjectQueue[]} projects
 */
function offerProjects(menu, projects) {
  const offered = new Set([...menu.options].map(({ value }) => value));
  for (const { project } of projects) if (!offered.has(project)) menu.add(h("option", { value: project }, project));
}

/**
 * The cases, most urgent first. Choosing one leaves the queue as it is, scrolled and expanded.
 * @param {AbortSignal} signal
 * @param {string} selected
 * @param {(id: string) => void} open
 */
export function queue(signal, selected, open) {
  const { conversation_id, project = "" } = currentQuery();
  const summary = h("span");

  /** @param {Entry} entry */
  function draw(entry) {
    /** @param {string} path */
    const choose = (path) => {
      recordPath(path);
      selected = entry.id;
      results.querySelector("[aria-current]")?.removeAttribute("aria-current");
      anchor.ariaCurrent = "true";
      open(entry.id);
    };
    const attributes = { "aria-current": entry.id === selected && "true" };
    const anchor = link(`/desk/${entry.id}${location.search}`, entryContent(entry), attributes, choose);
    return h("li", {}, anchor);
  }

  const views = Object.fromEntries(Object.entries(STAGES).map(([name, { title }]) => [name, title]));
  const filters = [
    { name: "show", label: "Show", options: { "": "Unresolved", ...views } },
    { name: "project", label: "Project", options: { "": "All", ...(project && { [project]: project }) } },
  ];
  const { bar, results } = filtered(signal, filters, async ({ show, project }, signal) => {
    const shown = Object.hasOwn(STAGES, show) ? [STAGES[show]] : UNRESOLVED;
    const stages = shown.map((stage) => stageList(stage, { project, conversation_id }, draw));
    let known = "";
    async function read() {
      /** @type {{projects: ProjectQueue[], revision: string}} */
      const { projects, revision } = await get("/v1/escalations/counts");
      const counts = total(projects.filter((own) => !project || own.project === project));
      await Promise.all(stages.map(({ update }) => update(counts, revision !== known)));
      known = revision;
      if (signal.aborted) return;
      fill(summary, inSummary(counts));
      offerProjects(/** @type {HTMLSelectElement} */ (bar.querySelector("[name=project]")), projects);
    }
    await read();
    return [live(signal, read).notice, stages.map(({ element }) => element)];
  });
  return { summary, card: card("Queue", [bar, scroller("Cases", results)]) };
}
