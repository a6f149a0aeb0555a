import { fill, h, reconciler } from "../lib/dom.js";
import { partyName } from "../lib/format.js";
import { laneOf, parties, timeline } from "../lib/timeline.js";
import { scroller } from "./layout.js";
import { messageBubble } from "./message.js";
import { receipt } from "./receipt.js";

/**
 * The transcript with a lane for each agent, and an arrow that opens into a receipt at each crossing.
 * @param {(seq: number) => void} onReceipt Called with the trace event of a receipt that is opened.
 */
export function lanes(onReceipt) {
  const [heads, rows] = [h("div", { class: "lane-heads", "aria-hidden": "true" }), h("ol")];
  const board = h("div", "lanes", heads, rows);
  /** @type {string[]} */
  let names = [];

  const show = reconciler(rows, (/** @type {ReturnType<timeline>[number]} */ item) => {
    if (!("event" in item))
      return h("li", { class: "in-lane", "--lane": names.indexOf(laneOf(item)) }, messageBubble(item));
    const [from, to] = [item.from ?? item.to, item.to].map((name) => names.indexOf(name));
    const span = { "--left": Math.min(from, to), "--span": Math.abs(to - from), "--lane": to };
    return h("li", { class: `crossing ${to < from ? "leftward" : ""}`, ...span }, receipt(item));
  });

  /**
   * @param {Story} story
   * @returns {string[]} Who has a lane.
   */
  function update(story) {
    const items = timeline(story);
    names = parties(items, story.conversation);
    board.style.setProperty("--lanes", String(names.length));
    fill(
      heads,
      names.map((name, lane) => h("span", { "--lane": lane, title: partyName(name) }, partyName(name))),
    );
    show(items);
    return names;
  }
  /** @param {number} seq */
  function openReceipt(seq) {
    rows.querySelector(`[data-seq="${seq}"]`)?.setAttribute("open", "");
  }
  // A toggle does not bubble, so it is caught on its way down.
  rows.addEventListener(
    "toggle",
    ({ target }) => target instanceof HTMLDetailsElement && target.open && onReceipt(Number(target.dataset.seq)),
    true,
  );
  return { element: scroller("Messages and handoffs", board), update, openReceipt };
}
