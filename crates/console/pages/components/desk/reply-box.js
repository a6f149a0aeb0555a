import { ApiError, get, send } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { casesWithDrafts, draftOf, forgetDrafts } from "../../lib/drafts.js";
import { actionForm } from "../form.js";
import { explain } from "../states.js";

/**
 * Fills a control with its draft, and keeps the draft as it is typed in.
 * @template {HTMLInputElement | HTMLTextAreaElement} Control
 * @param {Control} control
 * @param {Draft} draft
 */
export function drafted(control, draft) {
  control.value = draft.read();
  control.addEventListener("input", () => draft.write(control.value));
  return control;
}

/** Drops the drafts of cases that were resolved or erased while they were not on the screen. */
export function forgetClosedDrafts() {
  for (const id of casesWithDrafts()) {
    get(`/v1/escalations/${id}`, { reveal: "false" }).then(
      ({ status }) => status === "resolved" && forgetDrafts(id),
      (error) => error.status === 404 && forgetDrafts(id),
    );
  }
}

/**
 * Sends a reply. Until the server has answered, the same text keeps its idempotency key, through a reload too.
 * @param {string} id The case.
 * @param {string} text
 * @param {Draft} attempt
 */
async function sendOnce(id, text, attempt) {
  const earlier = JSON.parse(attempt.read() || "{}");
  const key = earlier.text === text ? earlier.key : crypto.getRandomValues(new Uint32Array(4)).join("-");
  attempt.write(JSON.stringify({ text, key }));
  try {
    await send("POST", `/v1/escalations/${id}/messages`, { text }, { "Idempotency-Key": key });
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    // The server remembers a turn that failed under its key, and would only fail it again.
    if (error.code === "turn_failed") attempt.write("");
    if (error.status && error.status < 500) throw error;
    throw new ApiError(error.status, `${explain(error)} Send it again: the customer will get it only once.`);
  }
  attempt.write("");
}

/**
 * A box for a reply of several lines. The text stays in it until the server has it.
 * @param {Escalation} escalation
 * @param {() => Promise<unknown>} refresh
 */
export function replyBox({ id, claimed_by }, refresh) {
  const label = `Reply as ${claimed_by}`;
  const placeholder = `${label}. Enter sends, and Shift+Enter starts a new line`;
  const attempt = draftOf(id, "attempt");
  const box = drafted(h("textarea", { "aria-label": label, placeholder, required: true }), draftOf(id, "reply"));
  // Words that are typed afresh are a new reply, even if they are the same.
  box.addEventListener("input", () => box.value || attempt.write(""));
  box.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    box.form?.requestSubmit();
  };
  async function submit() {
    const text = box.value;
    await sendOnce(id, text, attempt);
    if (box.value.startsWith(text)) box.value = box.value.slice(text.length);
    box.dispatchEvent(new Event("input"));
    refresh();
  }
  return actionForm("inline-form", submit, box, h("button", "primary", "Send"));
}
