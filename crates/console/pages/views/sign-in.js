import { actionForm, labelled } from "../components/form.js";
import { brand } from "../components/shell.js";
import { explain, warning } from "../components/states.js";
import { prose } from "../components/text.js";
import { ApiError, signIn } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { link } from "../lib/navigation.js";
import { lastTenant, signOnTenant, startSignOn } from "../lib/sign-on.js";

/** @type {Record<string, string>} */
const REFUSALS = {
  unauthorized: "That key is unknown, or has been revoked.",
  forbidden: "That is a chat key. The console needs a desk, operator or admin key.",
  not_found: "No tenant of that name has single sign-on. Check the name, or use a key.",
  tenant_suspended: "This tenant is suspended. Ask whoever runs this server to resume it.",
};

/** @param {unknown} error */
export function refusalInWords(error) {
  return (error instanceof ApiError && REFUSALS[error.code ?? ""]) || explain(error);
}

/** @param {ApiError} error */
function reworded(error) {
  throw new ApiError(error.status, refusalInWords(error));
}

/** @param {boolean} isUsual */
function keyForm(isUsual) {
  // With no name, the key cannot end up in an address.
  const key = h("input", { type: "password", required: true, autocomplete: "off" });
  return actionForm(
    "stack",
    () => signIn(key.value.trim()).catch(reworded),
    labelled("API key", key),
    h("button", isUsual ? "primary" : "", "Sign in"),
    h("small", {}, prose("Use a desk, operator or admin key. `baton dev` prints a link that signs you in.")),
  );
}

/** @param {string | null} known */
function signOnForm(known) {
  const tenant = h("input", { value: known, required: true, autocapitalize: "off", spellcheck: "false" });
  return actionForm(
    "stack",
    () => startSignOn(tenant.value.trim()).catch(reworded),
    labelled("Tenant", tenant),
    h("button", known ? "primary" : "", "Continue with single sign-on"),
  );
}

/** @param {string} [notice] Why no one is signed in. */
export function signInPage(notice) {
  document.title = "Sign in · Baton";
  const tenant = signOnTenant() ?? lastTenant();
  const [first, second] = tenant ? [signOnForm(tenant), keyForm(false)] : [keyForm(true), signOnForm(null)];
  queueMicrotask(() => first.querySelector("input")?.focus());
  const alert = notice && h("div", { role: "status" }, warning(prose(notice)));
  const panel = h("div", "card stack", h("h1", {}, "Sign in"), alert, first, h("p", "divider", "or"), second);
  return h("main", "sign-in", brand(), panel, link("/api", "Read the API docs"));
}
