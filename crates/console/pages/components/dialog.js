import { h } from "../lib/dom.js";
import { actionForm } from "./form.js";

/**
 * Shows `content` above the page until it is closed, or the page is left.
 * @param {string} title
 * @param {(close: () => void) => Child} content
 */
function modal(title, content) {
  const dialog = h("dialog", { class: "card", "aria-label": title });
  dialog.onclose = () => {
    dialog.remove();
    // The button that opened it may have gone with its row.
    if (document.activeElement === document.body) document.querySelector("main")?.focus({ preventScroll: true });
  };
  const body = content(() => dialog.close());
  dialog.append(h("div", "stack", h("h2", {}, title), body));
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * @param {string} title
 * @param {Child[]} content
 */
export function tell(title, ...content) {
  modal(title, (close) => [content, h("div", "actions", h("button", { class: "primary", onclick: close }, "Done"))]);
}

/**
 * Asks before acting. If the action fails, the dialog says why and keeps what was typed.
 * @param {object} question
 * @param {string} question.title
 * @param {Child} question.body
 * @param {string} question.verb The label of the button that acts.
 * @param {boolean} [question.isFinal] It cannot be undone.
 * @param {() => Promise<unknown>} question.action
 */
export function ask({ title, body, verb, isFinal, action }) {
  modal(title, (close) => {
    const cancel = h("button", { type: "button", onclick: close }, "Cancel");
    const act = h("button", isFinal ? "danger" : "primary", verb);
    return actionForm("stack", () => action().then(close), body, h("div", "actions", cancel, act));
  });
}

/**
 * A button in a table's row. A screen reader hears which row.
 * @param {string} verb
 * @param {string} subject
 * @param {() => unknown} onclick
 */
export function rowButton(verb, subject, onclick) {
  return h("button", { class: "small", "aria-label": `${verb} ${subject}`, onclick }, verb);
}
