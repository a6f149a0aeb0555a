// What the settings' forms share.

import { ask } from "../../components/dialog.js";
import { labelled } from "../../components/form.js";
import { prose } from "../../components/text.js";
import { ApiError, send, sendWithKey, session } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { startSignOn } from "../../lib/sign-on.js";

let hints = 0;

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} hint In which `backticks` mark code.
 */
export function hinted(label, control, hint) {
  const id = `hint-${++hints}`;
  control.setAttribute("aria-describedby", id);
  return h("div", "field", labelled(label, control), h("small", { id }, prose(hint)));
}

/** @param {Record<string, string | number | boolean | null | undefined>} [attributes] */
export function textInput(attributes) {
  return h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 */
export function addButton(label, onclick) {
  return h("button", { class: "primary", onclick }, label);
}

/**
 * @param {string} path
 * @param {string} title
 * @param {string} consequence
 * @param {() => unknown} onDone
 * @param {string} [verb]
 */
export function askToRemove(path, title, consequence, onDone, verb = "Remove") {
  const action = () => send("DELETE", path).then(onDone);
  ask({ title, body: h("p", {}, prose(consequence)), verb, isFinal: true, action });
}

/**
 * A cookie alone cannot give lasting access. Whoever signed in with a key shows it again, and a person may have to
 * sign in again.
 * @returns {{field: Child, send: (method: "POST" | "PUT", path: string, body: Json) => Promise<any>}}
 */
export function freshProof() {
  if (session?.identity.id.startsWith("key_")) {
    const key = textInput({ type: "password", required: true });
    return {
      field: hinted("Your admin key", key, "To confirm that it is you. It is not kept."),
      send: (...request) => sendWithKey(key.value.trim(), ...request),
    };
  }
  const field = h("div", "notice");
  /** @param {unknown} error */
  const offerSignIn = (error) => {
    if (error instanceof ApiError && error.code === "sign_in_too_old") {
      const onclick = () => startSignOn(session?.tenant ?? "").catch((failure) => fill(field, failure.message));
      fill(field, h("button", { type: "button", onclick }, "Sign in again"));
    }
    throw error;
  };
  return { field, send: (...request) => send(...request).catch(offerSignIn) };
}

/**
 * Setting a name again replaces what it held, so a form that adds refuses one that is taken.
 * @param {{name: string}[]} existing
 * @param {string} [value]
 */
export function nameInput(existing, value) {
  const input = textInput({ required: true, maxlength: 200, value });
  input.oninput = () => {
    const isTaken = existing.some(({ name }) => name === input.value.trim());
    input.setCustomValidity(isTaken ? "That name is taken. Change it from its row in the list." : "");
  };
  return input;
}
