import { circumstances } from "./circumstances.js";
import { isCrossing, isFailure, setbackOf } from "./events.js";

/**
 * An event that is drawn between the messages, as an arrow.
 * @typedef {object} Arrow
 * @property {Crossing | TraceEvent<"handoff_completed" | "escalation_resolved">} event
 * @property {string | null} from
 * @property {string} to
 * @property {boolean} moves Whether the conversation went along it. If not, the event's agent still has it.
 * @property {ReturnType<circumstances>} [around] For a crossing. Later events can change it.
 * @property {TraceEvent} [cause] Why a handoff was rejected.
 */

/**
 * @param {Story} story
 * @returns {Arrow[]}
 */
function arrows(story) {
  const { trace } = story;
  const toldInReceipts = new Set(trace.map((event) => setbackOf(event, trace)));
  return trace.flatMap((event, index) => {
    if (isCrossing(event)) {
      const around = circumstances(event, story);
      return /** @type {Arrow} */ ({ event, from: event.data.from, to: event.data.to, moves: !around.setback, around });
    }
    if (event.type === "escalation_resolved") return { event, from: "human", to: event.agent, moves: false };
    if (event.type !== "handoff_completed" || !isFailure(event) || toldInReceipts.has(event)) return [];
    const cause = trace[index - 1]?.type === "handoff_context_validation_rejected" ? trace[index - 1] : undefined;
    return { event, from: event.agent, to: event.data.to, moves: false, cause };
  });
}

/**
 * How many of its turn's remaining arrows came before a reply: those that gave its agent the conversation, and those on
 * which a reply usually depends, which are the agent's delegations, its failed handoffs and a desk's decision.
 * @param {StoredMessage} reply
 * @param {StoredMessage | undefined} previous
 * @param {Arrow[]} pending
 */
function arrowsBefore({ agent, seq, turn }, previous, pending) {
  /** @param {number} start */
  const pastArrival = (start) =>
    pending.findIndex(({ to, moves }, index) => index >= start && moves && to === agent) + 1;
  // A change of agent takes a number in the messages' sequence, so with no gap there was none.
  const hasNoGap = previous?.turn !== turn || previous.seq + 1 === seq;
  const holder = pending[0]?.moves ? pending[0].from : pending[0]?.event.agent;
  let count = hasNoGap && holder === agent ? 0 : pastArrival(0);
  for (let next = pending[count]; next; next = pending[count]) {
    if (!next.moves) count += 1;
    else if (next.event.type === "delegate_start") count = pastArrival(count) || count + 1;
    else break;
  }
  return count;
}

/**
 * Puts messages and arrows, which are numbered apart, in one order.
 * @param {Story} story
 * @returns {(StoredMessage | Arrow)[]}
 */
export function timeline(story) {
  const pending = arrows(story);
  /** @type {(StoredMessage | Arrow)[]} */
  const items = [];
  story.messages.forEach((message, index) => {
    while (pending[0]?.event.turn < message.turn) items.push(...pending.splice(0, 1));
    if (message.role === "assistant") {
      const inTurn = pending.filter(({ event }) => event.turn === message.turn);
      items.push(...pending.splice(0, arrowsBefore(message, story.messages[index - 1], inTurn)));
    }
    items.push(message);
  });
  return items.concat(pending);
}

/** @param {Message} message */
export function laneOf(message) {
  return message.role === "human" ? "human" : message.agent;
}

/**
 * @param {(StoredMessage | Arrow)[]} items
 * @param {Conversation} conversation
 * @returns {string[]} Everyone who took part, in order of appearance.
 */
export function parties(items, { agent }) {
  const names = items.flatMap((item) => ("event" in item ? [item.from ?? "", item.to] : laneOf(item)));
  return [...new Set([...names, agent].filter(Boolean))];
}
