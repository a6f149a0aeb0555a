import { h } from "../../lib/dom.js";
import { warning } from "../states.js";
import { badge, code, stored } from "../text.js";

/** @param {Outcome} outcome */
function whereItWent({ status, agent }) {
  if (status === "completed") return "The conversation ended.";
  return status === "escalated" ? `${agent} opened another case.` : `The conversation went on with ${agent}.`;
}

/** @param {Outcome} outcome */
function consequences(outcome) {
  const calls = outcome.tool_calls.map(({ tool, success }) =>
    h("li", {}, "Called ", code(tool), " ", success ? badge("succeeded", "good") : badge("failed", "bad")),
  );
  const messages = outcome.messages.map(({ agent, text }) => h("li", {}, `${agent} said: `, h("q", {}, stored(text))));
  return h(
    "section",
    { class: "outcome", "aria-label": "What followed" },
    h("h3", {}, "What followed"),
    outcome.unmatched && warning("The agent has no rule for this decision, so it approved nothing."),
    h("ul", {}, calls, messages, h("li", {}, whereItWent(outcome))),
  );
}

/** @param {WholeEscalation} escalation A resolved one: who decided what, and what the agent then did. */
export function resolution({ decision, resolved_by, outcome }) {
  const who = resolved_by ? `${resolved_by.name} resolved it` : "Resolved";
  const sentence = h("span", {}, `${who} with the decision `, code(stored(decision ?? "none")));
  return [h("p", { class: "callout accent", role: "status" }, sentence), outcome && consequences(outcome)];
}
