// What a person can do with a case: claim it, take it over, or as its holder reply, decide and give it back.

import { ApiError, send, session } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { draftOf } from "../../lib/drafts.js";
import { capitalized, inWords } from "../../lib/format.js";
import { actionForm, labelled } from "../form.js";
import { holderName, isMine } from "./labels.js";
import { drafted, replyBox } from "./reply-box.js";

/** @typedef {(method: "POST" | "DELETE", action: string, body?: Json) => Promise<void>} Act */

/**
 * @param {Act} act
 * @param {boolean} takesOver
 */
function claimForm(act, takesOver) {
  const storageKey = `baton-desk-name ${session?.identity.id}`;
  const name = h("input", { required: true, value: localStorage.getItem(storageKey) ?? session?.identity.name });
  const claim = async () => {
    await act("POST", "claim", { name: name.value, take_over: takesOver });
    localStorage.setItem(storageKey, name.value);
  };
  const field = labelled("Your name, which the customer sees", name);
  return actionForm("inline-form", claim, field, h("button", "primary", takesOver ? "Take over" : "Claim"));
}

/**
 * Taking a colleague's case takes two steps, so that no stray click or key does it.
 * @param {Escalation} escalation
 * @param {Act} act
 */
function takeOver(escalation, act) {
  const holder = holderName(escalation);
  const confirmation = h(
    "div",
    { class: "confirmation", hidden: true },
    h("p", "muted", `${holder} will no longer be able to reply or decide. The change is recorded.`),
    claimForm(act, true),
  );
  const toggle = h("button", { "aria-expanded": "false" }, "Take over…");
  toggle.onclick = () => {
    confirmation.hidden = !confirmation.hidden;
    toggle.ariaExpanded = String(!confirmation.hidden);
    toggle.textContent = confirmation.hidden ? "Take over…" : "Cancel";
  };
  const notice = h("p", { class: "callout accent", role: "status" }, `${holder} has this case.`);
  return [h("div", "inline-form", notice, toggle), confirmation];
}

/**
 * The decisions that the agent tests for, and a line for any other.
 * @param {Escalation} escalation
 */
function decisionField({ id, decisions }) {
  const words = drafted(h("input", { autocomplete: "off", maxlength: 200 }), draftOf(id, "decision"));
  if (!decisions.length) {
    Object.assign(words, { required: true, placeholder: "Such as solved" });
    return { element: labelled("Decision", words), read: () => words.value.trim() };
  }
  /** @param {string} value */
  const radio = (value) => h("input", { type: "radio", name: "decision", required: true, value });
  const [choices, other] = [decisions.map(radio), radio("")];
  const otherField = labelled("The decision, in your own words", words);
  const update = () => {
    otherField.hidden = !other.checked;
    words.required = other.checked;
  };
  other.checked = Boolean(words.value);
  update();
  const element = h(
    "fieldset",
    { class: "decisions", onchange: update },
    h("legend", {}, "Decision"),
    choices.map((choice) => h("label", {}, choice, capitalized(inWords(choice.value)))),
    h("label", {}, other, "Something else"),
    otherField,
  );
  return { element, read: () => choices.find(({ checked }) => checked)?.value ?? words.value.trim() };
}

/**
 * @param {Escalation} escalation
 * @param {Act} act
 */
function decisionForm(escalation, act) {
  const { element, read } = decisionField(escalation);
  const resolve = async () => {
    const hasUnsentReply = draftOf(escalation.id, "reply").read().trim();
    if (hasUnsentReply) throw new ApiError(0, "Your reply has not been sent. Send it or delete it first.");
    await act("POST", "resolve", { decision: read() });
  };
  return actionForm("inline-form", resolve, element, h("button", {}, "Resolve"));
}

/**
 * @param {Escalation} escalation An unresolved one.
 * @param {() => Promise<unknown>} refresh
 */
export function controls(escalation, refresh) {
  /** @type {Act} */
  const act = (method, action, body) =>
    send(method, `/v1/escalations/${escalation.id}/${action}`, body).finally(refresh);
  if (escalation.status === "open") return claimForm(act, false);
  if (!isMine(escalation)) return takeOver(escalation, act);
  const release = actionForm("", () => act("DELETE", "claim"), h("button", "quiet", "Return to the queue"));
  return [replyBox(escalation, refresh), h("div", "closing", decisionForm(escalation, act), release)];
}
