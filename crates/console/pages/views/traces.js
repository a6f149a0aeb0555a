import { filtered, LIVE_FILTER, PERIOD_FILTERS, projectFilter } from "../components/filters.js";
import { pageHeader, row } from "../components/layout.js";
import { pagedTable } from "../components/paged-table.js";
import { empty } from "../components/states.js";
import { code, time } from "../components/text.js";
import { eventDetails, namesSwitch } from "../components/trace.js";
import { withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { CROSSINGS, FAILURES, isCrossing } from "../lib/events.js";
import { shortId } from "../lib/format.js";
import { link } from "../lib/navigation.js";

/** @type {TraceKind[]} */
const CALLS = ["tool_call", "llm_call"];
/** @type {HandoffOutcome[]} */
const OUTCOMES = ["success", "rejected", "blocked", "error", "timeout"];

const HEADINGS = ["Time", "Agent", "What happened", "Conversation"];

/** @param {TraceEvent} event */
function eventRow(event) {
  const path = withQuery(
    `/conversations/${event.conversation_id}`,
    isCrossing(event) ? { receipt: event.seq } : { turn: event.turn },
  );
  const conversation = link(path, code(shortId(event.conversation_id)));
  return row([time(event.at), event.agent, eventDetails(event), conversation]);
}

/**
 * @param {Record<string, string>} filters
 * @param {AbortSignal} signal
 */
function eventList(filters, signal) {
  const advice = filters.live ? "New ones will appear here." : "Clear a filter, or follow live to wait for one.";
  const none = empty("No event matches", advice);
  return pagedTable({ path: "/v1/traces", headings: HEADINGS, draw: eventRow, none }, filters, signal);
}

/** @param {Visit} visit */
export function tracesPage({ signal }) {
  const filters = [
    { name: "type", label: "Type", suggestions: [...Object.keys(CROSSINGS), ...CALLS, ...FAILURES] },
    { name: "agent", label: "Agent" },
    { name: "to", label: "Target" },
    { name: "outcome", label: "Outcome", suggestions: OUTCOMES },
    projectFilter(),
    { name: "version", label: "Version", type: "number" },
    { name: "conversation_id", label: "Conversation id" },
    { name: "user_id", label: "User id" },
    { name: "trace_id", label: "Trace id" },
    ...PERIOD_FILTERS,
    LIVE_FILTER,
  ];
  const { bar, results } = filtered(signal, filters, eventList);
  const tools = h("div", "chips", namesSwitch(), link("/traces/turns", "Whole turns", { class: "button" }));
  return [pageHeader("Traces", "Every step that an agent took, the newest first.", tools), bar, results];
}
