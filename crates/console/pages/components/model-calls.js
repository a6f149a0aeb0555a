import { getAll } from "../lib/api.js";
import { h, reconciler } from "../lib/dom.js";
import { duration, plural } from "../lib/format.js";
import { keptOpen } from "../lib/place.js";
import { disclosure } from "./layout.js";
import { messageBubble, toolBubble } from "./message.js";
import { warning } from "./states.js";
import { badge, code, valueList } from "./text.js";

/** @param {ModelCall} call */
function requestPart({ agent, request, exact }) {
  if (!request) return h("p", "muted", "The request cannot be made again.");
  const { system, messages, tools } = request;
  return [
    !exact && warning("This request was made again, and may be worded differently from the one that was sent."),
    h("pre", {}, system),
    tools.length > 0 &&
      h(
        "p",
        "chips",
        h("span", "muted", "Tools on offer:"),
        tools.map(({ name }) => code(name)),
      ),
    h(
      "div",
      "chat",
      messages.map((message) =>
        "text" in message ? messageBubble({ ...message, agent }) : toolBubble(agent, message.name, message),
      ),
    ),
  ];
}

/** @param {ModelCall} call */
function replyPart({ agent, reply }) {
  if (!reply) return h("p", "muted", "The reply has been erased.");
  const { text, calls = [], error } = reply;
  return [
    h(
      "div",
      "chat",
      text && messageBubble({ role: "assistant", agent, text }),
      calls.map((call) => toolBubble(agent, call.name, call)),
    ),
    error && valueList(Object.fromEntries(Object.entries(error).filter(([, value]) => value !== null))),
  ];
}

/** @param {ModelCall & {index: number}} call */
function modelCall(call) {
  const { turn, reply, trace } = call;
  const called = reply?.calls?.map(({ name }) => name).join(", ");
  const tokens = (trace?.inputTokens ?? 0) + (trace?.outputTokens ?? 0);
  const figures = trace ? [trace.model, duration(trace.durationMs ?? 0), tokens && plural(tokens, "token")] : [];
  const summary = [
    h("strong", {}, `Turn ${turn}`),
    reply?.error ? badge("failed", "bad") : reply && h("span", {}, called ? `Called ${called}` : "Answered"),
    h("small", {}, figures.filter(Boolean).join(" · ")),
  ];
  /** @type {(title: string, content: Child) => HTMLElement} */
  const part = (title, content) => h("section", { "aria-label": title }, h("h4", {}, title), content);
  const details = disclosure("fold model-call", summary, () => [
    part("Request", requestPart(call)),
    part("Reply", replyPart(call)),
  ]);
  return keptOpen(details, `model call ${call.index}`);
}

/**
 * What an agent's model was told in each call, and what it answered.
 * @param {string} conversation
 * @param {string} agent
 */
export function modelCalls(conversation, agent) {
  const list = h("div", "card items-or-note");
  const show = reconciler(list, modelCall);
  async function update() {
    /** @type {ModelCall[]} */
    const calls = await getAll(`/v1/conversations/${conversation}/model-calls`);
    show(calls.map((call, index) => ({ ...call, index })).filter((call) => call.agent === agent));
  }
  return { content: [list, h("p", "muted", "It called no model.")], update };
}
