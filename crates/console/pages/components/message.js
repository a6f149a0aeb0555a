import { h } from "../lib/dom.js";
import { definitions } from "./layout.js";
import { badge, code, readable, stored } from "./text.js";

/** @type {(role: string, speaker: Child, content: Child, crossed?: boolean) => HTMLElement} */
const bubble = (role, speaker, content, crossed) =>
  h("div", `message ${role}`, h("span", "speaker", speaker, crossed && badge("crossed", "accent")), content);

/**
 * @param {string} agent
 * @param {string} tool
 * @param {{arguments: unknown, result?: unknown}} call
 * @param {boolean} [crossed]
 */
export function toolBubble(agent, tool, call, crossed) {
  /** @type {[Child, Child][]} */
  const parts = [["Arguments", readable(call.arguments)]];
  if ("result" in call) parts.push(["Result", readable(call.result)]);
  return bubble("tool", [`${agent} called `, code(tool)], definitions(parts), crossed);
}

/** @param {string} text That of a tool's message: a call and its result as JSON, or else a note to the model. */
function parseCall(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

/** @param {Message} message */
export function messageBubble({ role, agent, text, crossed }) {
  const call = role === "tool" && parseCall(text);
  if (call?.tool) return toolBubble(agent, call.tool, call, crossed);
  const speaker = { user: "Customer", human: `${agent}, at the desk`, tool: `Note to ${agent}'s model` }[role] ?? agent;
  return bubble(role, speaker, h("p", {}, stored(text)), crossed);
}
