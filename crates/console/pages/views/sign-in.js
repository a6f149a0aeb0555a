import { actionForm, labelled } from "../components/form.js";
import { brand } from "../components/shell.js";
import { explain, warning } from "../components/states.js";
import { prose } from "../components/text.js";
import { ApiError, isSuspension, signIn } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { link } from "../lib/navigation.js";

/** @type {Record<number, string>} */
const REFUSALS = {
  401: "That key is unknown, or has been revoked.",
  403: "That is a chat key. The console needs a desk, operator or admin key.",
};

/** @param {unknown} error */
export function refusalInWords(error) {
  if (isSuspension(error)) return "This tenant is suspended. Ask whoever runs this server to resume it.";
  return (error instanceof ApiError && REFUSALS[error.status]) || explain(error);
}

/** @param {string} [notice] Why no one is signed in. */
export function signInPage(notice) {
  document.title = "Sign in · Baton";
  // With no name, the key cannot end up in an address.
  const key = h("input", { type: "password", required: true, autocomplete: "off" });
  queueMicrotask(() => key.focus());
  const form = actionForm(
    "card",
    () => signIn(key.value.trim()).catch((error) => Promise.reject(new ApiError(error.status, refusalInWords(error)))),
    h("h1", {}, "Sign in"),
    h("p", "muted", prose("Use a desk, operator or admin key. `baton dev` prints a link that signs you in.")),
    notice && warning(notice),
    labelled("API key", key),
    h("button", "primary", "Sign in"),
  );
  return h("main", "sign-in", brand(), form, link("/api", "Read the API docs"));
}
