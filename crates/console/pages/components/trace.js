import { h, reconciler } from "../lib/dom.js";
import { isCrossing, isFailure } from "../lib/events.js";
import { keptOpen } from "../lib/place.js";
import { sentence } from "../lib/sentences.js";
import { disclosure, scroller } from "./layout.js";
import { stored, time } from "./text.js";

const NAMES_KEY = "baton-event-names";

/** Shows or hides each event's type, on every page. */
export function namesSwitch() {
  const box = h("input", { type: "checkbox", checked: localStorage.getItem(NAMES_KEY) === "true" });
  box.onchange = () => localStorage.setItem(NAMES_KEY, String(box.checked));
  return h("label", "switch event-names", box, "Event names");
}

/**
 * A sentence that opens into the event's data.
 * @param {TraceEvent} event
 */
export function eventDetails(event) {
  const tone = isFailure(event) ? "failed" : isCrossing(event) ? "crossed" : "";
  const summary = h("span", "sentence", h("span", "event-type", event.type), stored(sentence(event)));
  const details = disclosure(`event ${tone}`, summary, () =>
    h("pre", {}, JSON.stringify({ event: event.type, agent: event.agent, ...event.data }, null, 2)),
  );
  return keptOpen(details, `event ${event.cursor}`);
}

/** @param {{event: TraceEvent, opensTurn: boolean}} item */
function traceLine({ event, opensTurn }) {
  const heading = opensTurn && h("h3", {}, `Turn ${event.turn}`, time(event.at));
  return h("li", { "data-seq": event.seq }, heading, eventDetails(event));
}

/** One conversation's trace, turn by turn. */
export function tracePanel() {
  const list = h("ol", "trace");
  const show = reconciler(list, traceLine);
  const element = scroller("Trace events", list, h("p", "state", "Events appear here as the conversation goes on."));
  /** @param {Story} story */
  function update({ trace }) {
    show(trace.map((event, index) => ({ event, opensTurn: event.turn !== trace[index - 1]?.turn })));
  }
  /** @param {number} seq The event to mark, and scroll to without moving the page. */
  function pointAt(seq) {
    const item = list.querySelector(`[data-seq="${seq}"]`);
    if (!(item instanceof HTMLElement)) return;
    list.querySelector("[aria-current]")?.removeAttribute("aria-current");
    item.ariaCurrent = "true";
    element.scrollTo(0, item.offsetTop - element.clientHeight / 2);
  }
  return { element, update, pointAt };
}
