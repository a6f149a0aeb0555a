import { filtered, LIVE_FILTER, PERIOD_FILTERS, projectFilter } from "../components/filters.js";
import { pageHeader, row } from "../components/layout.js";
import { pagedTable } from "../components/paged-table.js";
import { empty } from "../components/states.js";
import { badge, code, stored, time } from "../components/text.js";
import { h } from "../lib/dom.js";
import { shortId } from "../lib/format.js";
import { link } from "../lib/navigation.js";

const HEADINGS = ["Conversation", "Preview", "Status", "Project and agent", "User", "Turns", "Last activity"];
const STATUSES = { "": "Any", active: "Active", escalated: "Escalated", completed: "Completed" };

/** @param {Conversation} conversation */
function conversationRow({ id, preview, status, project, version, agent, user_id, turn, updated_at }) {
  return row([
    link(`/conversations/${id}`, code(shortId(id)), { title: id }),
    h("p", "said", preview ? stored(preview) : h("span", "muted", "Nothing said yet")),
    badge(status),
    [project, " ", h("small", {}, `v${version}`), h("p", "muted", agent)],
    user_id ?? h("span", "muted", "–"),
    turn,
    time(updated_at),
  ]);
}

/**
 * @param {Record<string, string>} filters
 * @param {AbortSignal} signal
 */
function conversationList(filters, signal) {
  const advice = filters.q
    ? "All the words must be in one message or its reply. Names, addresses and other protected values cannot be found."
    : "Each filter must match exactly. Try clearing one.";
  const none = Object.values({ ...filters, live: "" }).some(Boolean)
    ? empty("No conversation matches", advice)
    : empty("No conversations yet", link("/playground", "Start one in the playground"));
  return pagedTable({ path: "/v1/conversations", headings: HEADINGS, draw: conversationRow, none }, filters, signal);
}

/** @param {Visit} visit */
export function conversationsPage({ signal }) {
  const filters = [
    { name: "q", label: "Search", placeholder: "Words from a message, or a conversation's id" },
    { name: "user_id", label: "User id" },
    projectFilter(),
    { name: "version", label: "Version", type: "number" },
    { name: "status", label: "Status", options: STATUSES },
    ...PERIOD_FILTERS,
    LIVE_FILTER,
  ];
  const { bar, results } = filtered(signal, filters, conversationList);
  return [pageHeader("Conversations", "The newest first. Open one to see what crossed at each handoff."), bar, results];
}
