import { get } from "../lib/api.js";
import { fill, h, reconciler } from "../lib/dom.js";
import { CROSSINGS, isCrossing } from "../lib/events.js";
import { partyName, plural } from "../lib/format.js";
import { icon } from "./icon.js";
import { scroller } from "./layout.js";
import { messageBubble } from "./message.js";
import { modelCalls } from "./model-calls.js";
import { whatCrossed } from "./receipt.js";
import { loaded } from "./states.js";

/** @typedef {Crossing | TraceEvent<"resume_intent" | "transcript_fetched">} Given */

/** @param {Given} event */
function given(event) {
  /** @type {(title: string, content: Child) => HTMLElement} */
  const section = (title, content) => h("section", "given", h("h4", {}, `${title}, in turn ${event.turn}`), content);
  if (isCrossing(event))
    return section(`${CROSSINGS[event.type]} from ${partyName(event.data.from)}`, whatCrossed(event.data));
  if (event.type === "transcript_fetched")
    return section(`Transcript from ${partyName(event.data.from)}`, h("p", "muted", "Its model asked to read it."));
  return section("A request to take up", h("p", "muted", "It was given the customer's message after a return."));
}

/**
 * An agent's own thread, as the server holds it, what was given to it, and its model calls.
 * @param {string} conversation
 * @param {string} agent
 * @param {AbortSignal} signal
 */
export function agentView(conversation, agent, signal) {
  const path = `/v1/conversations/${conversation}/agents/${encodeURIComponent(agent)}/view`;
  const [lead, gifts, thread] = [h("span"), h("div", "contents items-or-note"), h("div", "chat items-or-note")];
  const [showGiven, showThread] = [reconciler(gifts, given), reconciler(thread, messageBubble)];
  const calls = modelCalls(conversation, agent);
  async function readThread() {
    /** @type {{first_turn: number, messages: Message[], received: Given[]}} */
    const { first_turn, messages, received } = await get(path);
    fill(
      lead,
      `This is what ${agent} was given, and the ${plural(messages.length, "message")} in its thread.`,
      first_turn > 0 && ` Turns before ${first_turn} are left out.`,
    );
    showGiven(received);
    showThread(messages.map((message, index) => ({ ...message, index })));
  }
  const content = loaded(signal, async () => {
    await readThread();
    return h(
      "div",
      "agent-view",
      h("p", "callout accent", icon("eye"), lead),
      h("h3", {}, "Given to it"),
      gifts,
      h("p", "muted", "No other agent gave it anything."),
      h("h3", {}, "Its thread"),
      thread,
      h("p", "muted", "It could read no messages."),
      h("h3", {}, "Its model calls"),
      loaded(signal, () => calls.update().then(() => calls.content)),
    );
  });
  const update = () => Promise.all([readThread(), calls.update()]);
  return { element: scroller(`What ${agent} could see`, content), update };
}
