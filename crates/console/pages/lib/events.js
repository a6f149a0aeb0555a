// The kinds of trace event that the pages treat alike.

/** The events that are receipts, and what each is called. @type {Record<Crossing["type"], string>} */
export const CROSSINGS = {
  handoff: "Handoff",
  delegate_start: "Delegation",
  thread_return: "Return",
  escalation: "Escalation",
};

/** @type {TraceKind[]} */
export const FAILURES = ["error", "turn_failed", "model_unavailable", "handoff_context_validation_rejected"];

/**
 * @param {TraceEvent} event
 * @returns {event is Crossing}
 */
export function isCrossing(event) {
  return event.type in CROSSINGS;
}

/** @param {TraceEvent} event */
export function isFailure({ type, data }) {
  if (type === "handoff_completed") return data.outcome !== "success";
  if (type === "handoff" || type === "delegate_start") return Boolean(data.outcome);
  if (type === "tool_call" || type === "llm_call" || type === "delegate_complete") return !data.success;
  return FAILURES.includes(type);
}

/**
 * A receipt is written before the target is called, so a later event says if that went wrong.
 * @param {TraceEvent} event
 * @param {TraceEvent[]} trace
 */
export function setbackOf(event, trace) {
  if (event.type !== "handoff" && event.type !== "delegate_start") return undefined;
  const ending = event.type === "handoff" ? "handoff_completed" : "delegate_complete";
  const end = trace
    .filter((other) => other.type === "handoff_completed" || other.type === "delegate_complete")
    .find(
      ({ type, turn, seq, data }) =>
        type === ending && turn === event.turn && seq > event.seq && data.to === event.data.to,
    );
  return end && isFailure(end) ? end : undefined;
}
