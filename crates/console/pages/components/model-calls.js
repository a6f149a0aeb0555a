import { getAll } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { duration, plural } from "../lib/format.js";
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

/** @param {ModelCall} call */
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
  return disclosure("fold model-call", summary, () => [
    part("Request", requestPart(call)),
    part("Reply", replyPart(call)),
  ]);
}

/**
 * What an agent's model was told in each call, and what it answered.
 * @param {string} conversation
 * @param {string} agent
 */
export async function modelCalls(conversation, agent) {
  /** @type {ModelCall[]} */
  const calls = await getAll(`/v1/conversations/${conversation}/model-calls`);
  const own = calls.filter((call) => call.agent === agent);
  return own.length ? h("div", "card", own.map(modelCall)) : h("p", "muted", "It called no model.");
}
