// What trace events mean, in words.

import { asText, duration, partyName, plural } from "./format.js";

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
  if (type === "tool_call" || type === "llm_call" || type === "delegate_complete") return !data.success;
  return FAILURES.includes(type);
}

/** @param {TraceData["pipeline_classify"]} data */
export function intents(data) {
  return data.intents.map(({ category, confidence }) => `${category} (${Math.round(confidence * 100)}%)`).join(", ");
}

/** @type {{[Kind in TraceKind]?: (data: TraceData[Kind]) => string}} */
const GISTS = {
  tool_call: (data) => `${data.tool} ${data.success ? "answered" : "failed"} in ${duration(data.durationMs ?? 0)}`,
  llm_call: (data) => `${data.model} ${data.success ? "answered" : "failed"} in ${duration(data.durationMs ?? 0)}`,
  pipeline_classify: (data) => intents(data) || "no intent",
  handoff_completed: (data) => `${data.to}: ${data.code ?? data.outcome}`,
  handoff_condition_check: (data) => `${data.target}: ${data.result ? "holds" : "does not hold"}`,
  handoff_context_seed: (data) => `${plural(data.seededFields.length, "answer")} carried over`,
  routing_primitive_when: (data) => data.target,
  pipeline_routing_resolve: (data) => data.targets.join(", "),
  flow_step_enter: (data) => data.step,
  dsl_set: (data) => data.variable,
  dsl_prompt: (data) => `asks for ${data.missingFields.join(", ")}`,
  dsl_collect: (data) => `read ${data.fields.join(", ")}`,
  pii_plaintext_dispensed: (data) => `${data.fields.join(", ")} to ${data.tool ?? partyName(data.to ?? null)}`,
};

/**
 * @template {TraceKind} Kind
 * @param {TraceEvent<Kind>} event
 */
function gistByKind({ type, data }) {
  return GISTS[type]?.(data);
}

/** @param {TraceEvent} event Told in one line. */
export function gist(event) {
  if (isCrossing(event)) return `${partyName(event.data.from)} → ${partyName(event.data.to)}`;
  const everyField = Object.entries(event.data).map(([key, value]) => `${key}: ${asText(value)}`);
  return gistByKind(event) ?? everyField.join(", ");
}
