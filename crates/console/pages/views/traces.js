import { filtered, LIVE_FILTER, projectFilter } from "../components/filters.js";
import { pageHeader, row, table } from "../components/layout.js";
import { live } from "../components/live.js";
import { listing, moreButton } from "../components/pager.js";
import { empty } from "../components/states.js";
import { code, time } from "../components/text.js";
import { eventDetails, namesSwitch } from "../components/trace.js";
import { get, withQuery } from "../lib/api.js";
import { h, reconciler } from "../lib/dom.js";
import { CROSSINGS, FAILURES, isCrossing } from "../lib/events.js";
import { shortId } from "../lib/format.js";
import { link } from "../lib/navigation.js";

/** @type {TraceKind[]} */
const CALLS = ["tool_call", "llm_call"];
/** @type {HandoffOutcome[]} */
const OUTCOMES = ["success", "rejected", "blocked", "error", "timeout"];

/** While following, rows beyond this many go back behind "Show more". */
const LIVE_ROWS = 500;

/** @param {TraceEvent} event */
function eventRow(event) {
  const path = withQuery(`/conversations/${event.conversation_id}`, { receipt: isCrossing(event) ? event.seq : null });
  const conversation = link(path, code(shortId(event.conversation_id)));
  return row([time(event.at), event.agent, eventDetails(event), conversation]);
}

/**
 * @param {Record<string, string>} filters
 * @param {AbortSignal} signal
 */
async function eventList({ live: follows, ...query }, signal) {
  const body = h("tbody");
  const show = reconciler(body, eventRow);
  /** @type {TraceEvent[]} The newest first. */
  let events = [];
  let room = LIVE_ROWS;

  async function readOlder() {
    const cursor = events.at(-1)?.cursor;
    const page = await get("/v1/traces", { ...query, order: "desc", cursor });
    // If following has moved the end of the list meanwhile, this page would leave a gap.
    if (cursor !== events.at(-1)?.cursor) return readOlder();
    events = events.concat(page.data);
    room = Math.max(room, events.length);
    more.hidden = !page.next_cursor;
    show(events);
  }
  async function readNewer() {
    const page = await get("/v1/traces", { ...query, cursor: events[0]?.cursor, limit: 1000 });
    events = page.data.reverse().concat(events);
    if (events.splice(room).length) more.hidden = false;
    show(events);
  }
  const more = moreButton(readOlder);
  await readOlder();

  const none = empty(
    "No event matches",
    follows ? "New ones will appear here." : "Clear a filter, or follow live to wait for one.",
  );
  const list = listing(table(["Time", "Agent", "What happened", "Conversation"], body), more, none);
  return [follows && live(signal, readNewer).notice, h("div", "card events", list)];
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
    { name: "since", label: "From", type: "datetime-local" },
    { name: "until", label: "Until", type: "datetime-local" },
    LIVE_FILTER,
  ];
  const { bar, results } = filtered(signal, filters, eventList);
  return [pageHeader("Traces", "Every step that an agent took, the newest first.", namesSwitch()), bar, results];
}
