import { filtered, LIVE_FILTER, PERIOD_FILTERS, projectFilter } from "../components/filters.js";
import { pageHeader, row } from "../components/layout.js";
import { pagedTable } from "../components/paged-table.js";
import { empty } from "../components/states.js";
import { code, stored, time } from "../components/text.js";
import { eventDetails } from "../components/trace.js";
import { h } from "../lib/dom.js";
import { shortId } from "../lib/format.js";
import { link } from "../lib/navigation.js";

const HEADINGS = ["Time", "The customer wrote", "The reply", "Conversation"];
const OUTCOMES = { "": "Any", not_understood: "Not understood", error: "With an error" };

/** @param {string | null} text */
const said = (text) => h("p", "said", text ? stored(text) : h("span", "muted", "–"));

/** @param {TurnSummary} summary */
function turnRow({ conversation_id, turn, at, message, reply, failures }) {
  const conversation = link(`/conversations/${conversation_id}?turn=${turn}`, code(shortId(conversation_id)));
  return row([time(at), said(message), [said(reply), failures.map(eventDetails)], conversation]);
}

/** @param {Visit} visit */
export function turnsPage({ signal }) {
  const filters = [
    { name: "outcome", label: "Outcome", options: OUTCOMES },
    projectFilter(),
    { name: "user_id", label: "User id" },
    ...PERIOD_FILTERS,
    LIVE_FILTER,
  ];
  const { bar, results } = filtered(signal, filters, (values, signal) => {
    const none = empty("No turn matches", "Clear a filter, or choose a longer period.");
    return pagedTable({ path: "/v1/turns", headings: HEADINGS, draw: turnRow, none }, values, signal);
  });
  const steps = link("/traces", "Every step", { class: "button" });
  return [pageHeader("Turns", "Each message and its reply, the newest first.", steps), bar, results];
}
