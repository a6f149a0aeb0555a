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
      return h(
        "li",
        { class: "in-lane", "--lane": names.indexOf(laneOf(item)), "data-turn": item.turn },
        messageBubble(item),
      );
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
  /** @param {Record<string, string>} query Names a `receipt` to open, or a `turn` to mark. */
  function pointAt({ receipt, turn }) {
    const summary = rows.querySelector(`[data-seq="${Number(receipt)}"] > summary`);
    if (summary instanceof HTMLElement) summary.click();
    const messages = rows.querySelectorAll(`[data-turn="${Number(turn)}"]`);
    messages.forEach((message) => (message.ariaCurrent = "true"));
    messages[0]?.scrollIntoView({ block: "center" });
  }
  rows.addEventListener("click", ({ target }) => {
    const details = target instanceof Element && target.closest("summary")?.parentElement;
    if (details instanceof HTMLDetailsElement && !details.open) onReceipt(Number(details.dataset.seq));
  });
  return { element: scroller("Messages and handoffs", board), update, pointAt };
}
