// What the trace and the messages around a crossing add to its receipt.

import { isCrossing, setbackOf } from "./events.js";

/**
 * The events of the request that an event serves, up to that event. A request is over when the customer changes the
 * subject, or when a turn ends with an agent finished and no other taking it up.
 * @param {TraceEvent[]} earlier
 * @param {number} turn
 */
function sameRequest(earlier, turn) {
  let [start, isFinished] = [0, false];
  earlier.forEach(({ type, data, turn: own }, index) => {
    if (type === "thread_return" && data.repair === "change_of_subject") start = index;
    if (type === "thread_return" || type === "completion_check") isFinished = true;
    else if (type === "decision" && data.decision === "complete") isFinished = true;
    else if (["handoff", "escalation", "delegate_complete", "dsl_prompt"].includes(type)) isFinished = false;
    if (isFinished && own !== (earlier[index + 1]?.turn ?? turn)) [start, isFinished] = [index + 1, false];
  });
  return earlier.slice(start);
}

/** @param {TraceEvent[]} events */
function collected(events) {
  return events.flatMap(({ type, data }) => (type === "dsl_collect" ? data.fields : []));
}

/**
 * @param {TraceEvent[]} trace
 * @param {number} turn
 * @returns {TraceEvent<"dsl_prompt"> | undefined} The question that the turn's message answers.
 */
function questionBefore(trace, turn) {
  return trace.filter((event) => event.type === "dsl_prompt").findLast((event) => event.turn === turn - 1);
}

/**
 * @param {string} text A token counts as one word.
 * @returns {string[]}
 */
function words(text) {
  return text.toLowerCase().match(/\[\[pii:[^\]]+\]\]|[\p{L}\p{N}]+(?:[-./][\p{L}\p{N}]+)*/gu) ?? [];
}

/**
 * Whether a request held a whole answer, or the number or protected value in it.
 * @param {string} request
 * @param {string} answer
 */
function holds(request, answer) {
  const [said, repeated] = [words(request), words(answer)];
  const values = repeated.filter((word) => /\d/.test(word));
  if (values.length) return values.every((value) => said.includes(value));
  return repeated.length > 0 && ` ${said.join(" ")} `.includes(` ${repeated.join(" ")} `);
}

/**
 * The fields that the customer answered by repeating their request. No event names a value that no agent read, so
 * only the answer shows that it had been given.
 * @param {TraceEvent[]} visit The target's events.
 * @param {number[]} turns Those of the request.
 * @param {Story} story
 */
function repeatedFromRequest(visit, turns, { messages, trace }) {
  const said = messages.filter(({ role }) => role === "user");
  const requests = said.filter(({ turn }) => turns.includes(turn) && !questionBefore(trace, turn));
  return visit.flatMap(({ type, data, turn }) => {
    if (type !== "dsl_collect") return [];
    const answer = said.find((message) => message.turn === turn)?.text ?? "";
    const asked = questionBefore(visit, turn)?.data.missingFields ?? [];
    return requests.some(({ text }) => holds(text, answer)) ? data.fields.filter((field) => asked.includes(field)) : [];
  });
}

/**
 * An agent that is gathering for a route classifies each answer too, and keeps its intent unless it is sure of another.
 * @param {Crossing} event
 * @param {TraceEvent[]} earlier
 */
function chosenIntent({ agent, data: { context } }, earlier) {
  return earlier
    .filter((other) => other.type === "pipeline_classify")
    .filter((other) => other.agent === agent)
    .filter(({ data, turn }) => data.sure !== false || questionBefore(earlier, turn)?.agent !== agent)
    .flatMap(({ data }) => data.intents)
    .findLast(({ category }) => category === (context.intent ?? category));
}

/**
 * @param {Crossing} event
 * @param {Story} story
 */
export function circumstances(event, story) {
  const { trace } = story;
  const [earlier, later] = [trace.filter(({ seq }) => seq < event.seq), trace.filter(({ seq }) => seq > event.seq)];
  const before = earlier.slice(earlier.findLastIndex(isCrossing) + 1).filter(({ turn }) => turn === event.turn);
  const next = later.find((other) => isCrossing(other) || other.type === "handoff_context_seed");
  const seed = next?.type === "handoff_context_seed" && next.turn === event.turn ? next : undefined;

  const nextVisit = later.findIndex(({ type, data }) => type === "handoff" && data.to === event.data.to);
  const visit = later.slice(0, nextVisit < 0 ? undefined : nextVisit).filter(({ agent }) => agent === event.data.to);
  const readAtOnce = collected(visit.filter(({ turn }) => turn === event.turn));
  const toAsk = seed?.data.remainingWaitingFields.filter((field) => !readAtOnce.includes(field)) ?? [];

  const request = sameRequest(earlier, event.turn);
  const everCollected = collected(earlier);
  const given = [
    ...collected(request),
    ...repeatedFromRequest(visit, [event.turn, ...request.map(({ turn }) => turn)], story),
    // A withheld answer counts only by its `dsl_collect`, as it may be left over from an earlier request.
    ...(event.data.withheld ?? []).flatMap(({ key, reason }) =>
      reason === "no_value" || everCollected.includes(key) ? [] : key,
    ),
  ];
  return {
    toAsk,
    askedAgain: toAsk.filter((field) => given.includes(field)),
    passedOver: before.filter((other) => other.type === "handoff_condition_check").filter(({ data }) => !data.result),
    intent: chosenIntent(event, earlier),
    setback: setbackOf(event, trace),
  };
}
