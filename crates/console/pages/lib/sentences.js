// What trace events mean, in words.

import { asText, duration, inWords, money, partyName, plural } from "./format.js";

const LIST = new Intl.ListFormat("en");

/** @param {string[]} names */
const list = (names) => LIST.format(names) || "nothing";

/** @param {CallResult} call */
const result = ({ success, durationMs, message, error }) =>
  success ? `answered in ${duration(durationMs ?? 0)}` : `failed: ${message ?? inWords(error ?? "no reason is known")}`;

/** @type {Record<HandoffOutcome, string>} */
export const OUTCOMES = {
  success: "went through",
  rejected: "rejected",
  blocked: "blocked",
  timeout: "timed out",
  error: "failed",
};

/** @type {Record<string, string>} */
const OBSTACLES = {
  remote_timeout: "it did not answer in time",
  remote_target_unsafe: "its address is not allowed",
  remote_unreachable: "it could not be reached",
  remote_failed: "it answered with an error",
  context_invalid: "it does not accept what was passed",
  guardrail: "a guardrail stopped it",
  handoff_limit: "there had been too many handoffs",
  recursion: "it would have gone round in a circle",
  target_waiting_for_input: "it is waiting for the customer",
  unknown_target: "there is no such agent",
  unavailable: "the route is switched off",
  condition_false: "the route's condition does not hold",
};

/** @type {Record<string, (data: Json) => string>} */
const DECISIONS = {
  complete: () => "finished",
  clarify: () => "found no route for the message",
  escalation_trigger_check: ({ condition }) => `checked whether a person is needed${condition ? `: ${condition}` : ""}`,
  repair: ({ repair }) =>
    repair === "not_understood" ? "did not understand the message" : `took the message as “${inWords(repair)}”`,
  knowledge_search: ({ sure }) => `searched the help articles, and found ${sure ? "an answer" : "no sure answer"}`,
  request_dropped: () => "dropped the request",
  delegation: ({ to }) => `was kept from delegating to ${to}`,
  parallel_handoffs_to_fan_out: ({ targets }) => `asked ${list(targets)} at once`,
  delegate_return_contract_unsatisfied: ({ to }) => `did not get all that ${to} should return`,
  model_call_malformed: () => "got a call from its model that it could not read",
  model_called_unknown_tool: () => "got a call from its model to a tool that it does not have",
  model_call_not_taken: ({ tool }) => `did not run its model's call to ${tool}`,
  model_failed_control: () => "distrusted its model, which failed a test question",
  set_context_readonly_refused: () => "did not let its model change a read-only value",
  delegate_return_mapping: ({ field }) => `took ${field} from its delegate`,
};

/** @param {Intent} intent */
export function intentName({ category, confidence }) {
  return `${category ?? "none"} (${Math.round(confidence * 100)}%)`;
}

/** @param {TraceData["llm_call"]} call */
function charge({ inputTokens, outputTokens, cost }) {
  const tokens = (inputTokens ?? 0) + (outputTokens ?? 0);
  return `${tokens ? `, using ${plural(tokens, "token")}` : ""}${cost ? ` that cost ${money(cost)}` : ""}`;
}

/** @param {Receipt} receipt */
const setback = ({ outcome }) => (outcome ? `, which ${OUTCOMES[outcome]}` : "");

/** @type {Record<string, (data: Json, agent: string) => string>} For the types that no page reads otherwise. */
const RARER_SENTENCES = {
  availability_refused: ({ target }) => `The route to ${target} is switched off`,
  completion_stored: ({ name }, agent) => `${agent} stored its result as ${name}`,
  condition_unordered: ({ variables }, agent) => `${agent} could not compare ${list(variables)}`,
  constraint_guard_skipped: ({ condition }, agent) => `${agent} passed over the rule ${condition}`,
  digression: ({ intent }, agent) => `${agent} turned aside${intent ? ` for ${intent}` : ", back to its caller"}`,
  dsl_log: ({ message }, agent) => `${agent} logged: ${message}`,
  escalation_rejected: ({ reasonCode }) => `No case was opened: ${inWords(reasonCode)}`,
  escalation_routing_check: ({ id, outcome }) =>
    `The desk route ${id} ${outcome === "match" ? "fits" : "does not fit"}`,
  escalation_routing_no_match: () => "No desk route fits the case",
  fan_out_child_created: ({ to }) => `${to} got its part of the work`,
  fan_out_complete: (_, agent) => `${agent} has heard from all of its delegates`,
  fan_out_start: ({ targets }, agent) => `${agent} shared the work among ${list(targets)}`,
  fan_out_task_complete: ({ to, status }) => `${to} ${status} its part`,
  flow_rewound: ({ step }, agent) => `${agent} went back${step ? ` to the step ${step}` : ""}, as an answer changed`,
  handoff_context_pass_resolved: ({ fields }) => `The customer's message supplied ${list(fields)} for the handoff`,
  handoff_context_set_applied: ({ fields }) => `The route set ${list(fields)}`,
  hook_failed: (_, agent) => `A hook of ${agent} failed`,
  memory_error: ({ path, reason }, agent) => `${agent} could not write ${path}: ${inWords(reason.toLowerCase())}`,
  multi_intent_disambiguate_choice: ({ category }) => `The customer chose to start with ${category}`,
  multi_intent_plan_built: ({ targets }) => `The message holds several requests, for ${list(targets)}`,
  multi_intent_queue_surfaced: ({ category }, agent) => `${agent} took up the next request, ${category}`,
  multi_intent_queued: (_, agent) => `${agent} kept the other requests for later`,
  pipeline_intent_bridge: (_, agent) => `${agent} matched the message by a pattern`,
  pipeline_tiered_action: (_, agent) => `${agent} routed without asking a model`,
  return_to_parent: (_, agent) => `${agent} gave the conversation back`,
  route_condition_unresolved: ({ target, variables }) =>
    `The condition for ${target} has no value for ${list(variables)}`,
  session_updated: ({ values }) => `The backend updated ${values.length ? list(values) : "the conversation"}`,
  step_exhausted: ({ step }, agent) => `${agent} used up its attempts at the step ${step}`,
  template_variable_blank: ({ variables }, agent) => `${agent} had no value to print for ${list(variables)}`,
  tool_requirement_failed: ({ condition }) => `The tool's requirement ${condition} does not hold`,
  validation_max_retries: ({ field }, agent) => `${agent} used up its attempts at ${field}`,
};

/** @type {{[Kind in TraceKind]?: (data: EventData[Kind], agent: string) => string}} */
const SENTENCES = {
  a2a_invocation_envelope: ({ contextKeys }, agent) => `${agent} sent the remote agent ${list(contextKeys)}`,
  a2a_mode_resolved: (_, agent) => `${agent} waits for the remote agent's answer`,
  action_handled: ({ id }, agent) => `${agent} acted on the choice ${id}`,
  agent_error_handled: (_, agent) => `${agent} ran its handler for the error`,
  agent_lifecycle: ({ phase }, agent) => `${agent} ${phase === "before" ? "began" : "ended"} its work`,
  agent_transfer_initiated: ({ queue }) => `The case joined the queue${queue ? ` ${queue}` : ""}`,
  completion_check: ({ condition }, agent) => `${agent} finished, because ${condition}`,
  constraint_check: ({ condition, passed }, agent) =>
    `${agent} checked ${condition ?? "a rule"}, which ${passed === false ? "does not hold" : "holds"}`,
  conversation_closed: () => "The conversation was closed",
  decision: (data, agent) => `${agent} ${DECISIONS[data.decision]?.(data) ?? `decided: ${inWords(data.decision)}`}`,
  delegate_complete: (data) => `The delegate ${data.to} ${result(data)}`,
  delegate_start: (data) => `${data.from} delegated work to ${data.to}${setback(data)}`,
  dsl_collect: ({ fields }, agent) => `${agent} took ${list(fields)} from the customer's words`,
  dsl_prompt: ({ missingFields }, agent) => `${agent} asked for ${list(missingFields)}`,
  dsl_set: ({ variable }, agent) => `${agent} set ${variable}`,
  error: ({ type, message }, agent) => `${agent} met an error: ${message ?? inWords(type ?? "unknown")}`,
  escalation: ({ from, reason }) => `${from} passed the conversation to a person: ${reason}`,
  escalation_resolved: ({ decision, outcome }, agent) =>
    `The case was closed with the decision “${decision}”${outcome === "unmatched" ? `, for which ${agent} has no rule` : ""}`,
  escalation_triggered: () => "A case was opened",
  flow_step_enter: ({ step }, agent) => `${agent} went to the step ${step}`,
  guardrail_check: ({ name, passed }) => `The guardrail ${name} ${passed ? "found nothing" : "was broken"}`,
  handoff: (data) => `${data.from ?? "An outside system"} began a handoff to ${data.to}${setback(data)}`,
  handoff_completed: ({ to, outcome, code }) =>
    `The handoff to ${to} ${["rejected", "blocked"].includes(outcome) ? "was " : ""}${OUTCOMES[outcome] ?? outcome}${code ? `: ${OBSTACLES[code] ?? inWords(code)}` : ""}`,
  handoff_condition_check: ({ target, result }) => `The condition for ${target} ${result ? "holds" : "does not hold"}`,
  handoff_context_seed: ({ seededFields, remainingWaitingFields }) =>
    `The next agent ${seededFields.length ? `has ${list(seededFields)}, and ` : ""}still needs ${list(remainingWaitingFields)}`,
  handoff_context_validation_rejected: ({ to, errors }) =>
    `${to} does not accept ${list(errors.map(({ field, error }) => `${field} (${error})`))}`,
  handoff_failure: (_, agent) => `${agent} kept the conversation`,
  handoff_return_handler: ({ mappedFields }, agent) => `${agent} took ${list(mappedFields)} from the return`,
  llm_call: (data, agent) => `${agent} called the model ${data.model}, which ${result(data)}${charge(data)}`,
  memory_write: ({ path }, agent) => `${agent} remembered ${path}`,
  model_unavailable: (_, agent) => `${agent} needed a model, and had none`,
  pii_plaintext_dispensed: ({ fields, tokens, tool, to }) =>
    `${tool ?? partyName(to ?? null)} was given ${list(tokens ?? fields)} in plain form`,
  pipeline_classify: ({ intents, sure }, agent) =>
    `${agent} ${sure === false ? "guessed" : "read"} the intent as ${list(intents.map(intentName))}`,
  pipeline_routing_resolve: ({ targets }) => `The intent leads to ${list(targets)}`,
  remote_callback: (_, agent) => `A callback came while ${agent} had the conversation`,
  remote_cancelled: (_, agent) => `${agent} was told to cancel`,
  remote_working: (_, agent) => `${agent} is at work, and will call back`,
  resume_intent: (_, agent) => `${agent} took up the customer's request again`,
  routing_primitive_when: ({ target }) => `The condition for ${target} holds`,
  thread_resume: (_, agent) => `${agent} carried on where it had stopped`,
  thread_return: ({ from, to }) => `${from} returned to ${to}`,
  tool_call: (data, agent) => `${agent} called ${data.tool}, which ${result(data)}`,
  tool_confirmation_answered: ({ tool, approved }) =>
    `The customer ${approved ? "approved" : "did not approve"} ${tool}`,
  tool_confirmation_requested: ({ tool }, agent) => `${agent} asked the customer to approve ${tool}`,
  transcript_fetched: ({ from }, agent) => `${agent} read the transcript of ${partyName(from)}`,
  turn_cancelled: () => "The turn was cancelled",
  turn_failed: ({ code }) => `The turn failed: ${inWords(code)}`,
  validation_failed: ({ field }, agent) => `${agent} did not accept the answer for ${field}`,
};

/**
 * An event of a type that has no sentence of its own is told by its name and its data.
 * @template {TraceKind} Kind
 * @param {TraceEvent<Kind>} event
 */
export function sentence({ type, data, agent }) {
  const facts = () => Object.entries(data).map(([key, value]) => `, ${inWords(key)} ${asText(value)}`);
  const told = SENTENCES[type]?.(data, agent) ?? RARER_SENTENCES[type]?.(data, agent);
  const text = told ?? `${agent} noted: ${inWords(type)}${facts().join("")}`;
  return text.replace(/[.!?]?$/, (stop) => stop || ".");
}
