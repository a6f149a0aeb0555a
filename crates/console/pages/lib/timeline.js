import { isCrossing } from "./events.js";

/**
 * How many of its turn's remaining crossings came before a reply: those that gave its agent the conversation, and the
 * agent's delegations, on which a reply usually depends.
 * @param {StoredMessage} reply
 * @param {StoredMessage | undefined} previous
 * @param {Crossing[]} crossings
 */
function crossingsBefore({ agent, seq, turn }, previous, crossings) {
  /** @param {number} start */
  const pastArrival = (start) => crossings.findIndex(({ data }, index) => index >= start && data.to === agent) + 1;
  // A change of agent takes a number in the messages' sequence, so with no gap there was none.
  const hasNoGap = previous?.turn !== turn || previous.seq + 1 === seq;
  let count = hasNoGap && crossings[0]?.data.from === agent ? 0 : pastArrival(0);
  while (crossings[count]?.type === "delegate_start") count = pastArrival(count) || count + 1;
  return count;
}

/**
 * Puts messages and crossings, which are numbered apart, in one order.
 * @param {Story} story
 * @returns {(StoredMessage | Crossing)[]}
 */
export function timeline({ messages, trace }) {
  const pending = trace.filter(isCrossing);
  /** @type {(StoredMessage | Crossing)[]} */
  const items = [];
  messages.forEach((message, index) => {
    while (pending[0]?.turn < message.turn) items.push(...pending.splice(0, 1));
    if (message.role === "assistant") {
      const inTurn = pending.filter(({ turn }) => turn === message.turn);
      items.push(...pending.splice(0, crossingsBefore(message, messages[index - 1], inTurn)));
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
 * @param {Story} story
 * @returns {string[]} Everyone who took part, in order of appearance.
 */
export function parties(story) {
  const names = timeline(story).flatMap((item) =>
    "data" in item ? [item.data.from ?? "", item.data.to] : laneOf(item),
  );
  return [...new Set([...names, story.conversation.agent].filter(Boolean))];
}
