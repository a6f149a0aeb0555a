import { ask } from "../../components/dialog.js";
import { labelled } from "../../components/form.js";
import { card, definitions } from "../../components/layout.js";
import { empty } from "../../components/states.js";
import { badge, code, time } from "../../components/text.js";
import { get, session } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { capitalized } from "../../lib/format.js";
import { signOnAddress } from "../../lib/sign-on.js";
import { addButton, askToRemove, freshProof, hinted, textInput } from "./fields.js";

const PATH = "/v1/identity-provider";

/** @type {Session["role"][]} */
const ROLES = ["desk", "operator", "admin"];

/**
 * @param {string} text
 * @param {RegExp} separator
 */
function listIn(text, separator) {
  return text
    .split(separator)
    .map((item) => item.trim())
    .filter(Boolean);
}

/** @param {Provider["roles"] | undefined} roles */
function groupFields(roles) {
  // A group's name may hold commas, as one from LDAP does.
  const boxes = ROLES.map((role) => h("textarea", { spellcheck: "false" }, roles?.[role].join("\n")));
  const fields = ROLES.map((role, index) => {
    boxes[index].ariaLabel = `${capitalized(role)} groups`;
    return labelled(`${capitalized(role)} groups`, boxes[index]);
  });
  return {
    element: h("fieldset", "columns", h("legend", {}, "Who gets each role, one group to a line"), fields),
    read: () => Object.fromEntries(ROLES.map((role, index) => [role, listIn(boxes[index].value, /\n/)])),
  };
}

/**
 * @param {Provider | null} stored
 * @param {() => unknown} onDone
 */
function askForProvider(stored, onDone) {
  const address = stored?.redirect_uri ?? signOnAddress(session?.tenant ?? "");
  const redirect = textInput({ type: "url", required: true, value: address });
  const issuer = textInput({ type: "url", required: true, value: stored?.issuer });
  const id = textInput({ required: true, value: stored?.client_id });
  const placeholder = stored?.has_client_secret && "Unchanged";
  const secret = textInput({ type: "password", autocomplete: "new-password", placeholder });
  const scopes = textInput({ value: stored?.scopes.join(" ") ?? "profile email" });
  const claim = textInput({ required: true, value: stored?.groups_claim ?? "groups" });
  const groups = groupFields(stored?.roles);
  const proof = freshProof();
  // The server sends a stored secret to no other provider.
  issuer.oninput = id.oninput = () => {
    secret.required = Boolean(placeholder) && (issuer.value !== stored?.issuer || id.value !== stored?.client_id);
  };
  const settings = () => ({
    issuer: issuer.value.trim(),
    client_id: id.value.trim(),
    client_secret: secret.value.trim() || undefined,
    redirect_uri: redirect.value.trim(),
    scopes: listIn(scopes.value, /\s/),
    groups_claim: claim.value.trim(),
    roles: groups.read(),
  });
  ask({
    title: "Single sign-on",
    body: [
      hinted("Redirect URI", redirect, "Register a web application with your provider, and give it this."),
      hinted("Issuer", issuer, "The provider's address, without `/.well-known/openid-configuration`."),
      h("div", "columns", labelled("Client id", id), labelled("Client secret", secret)),
      h("div", "columns", labelled("Scopes", scopes), labelled("Groups claim", claim)),
      groups.element,
      proof.field,
      stored && h("p", "muted", "Saving signs out everyone who signed in with the provider."),
    ],
    verb: "Save",
    action: () => proof.send("PUT", PATH, settings()).then(onDone),
  });
}

/** @param {Provider} provider */
function summary({ issuer, client_id, redirect_uri, groups_claim, roles, updated_at }) {
  /** @type {[Child, Child][]} */
  const groups = ROLES.map((role) => [
    `${capitalized(role)} groups`,
    h("span", "chips", roles[role].length ? roles[role].map((group) => badge(group, "")) : "None"),
  ]);
  return definitions([
    ["Link for your team", code(redirect_uri)],
    ["Issuer", code(issuer)],
    ["Client id", code(client_id)],
    ["Groups claim", code(groups_claim)],
    ...groups,
    ["Last set", time(updated_at)],
  ]);
}

/** @param {() => unknown} reload */
export async function signOnCard(reload) {
  /** @type {Provider | null} */
  const provider = await get(PATH).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
  const edit = addButton(provider ? "Edit" : "Set up", () => askForProvider(provider, reload));
  if (!provider) {
    const advice = "With an OpenID Connect provider, people sign in as themselves, and their groups give their roles.";
    return card("Single sign-on", empty("Everyone signs in with a key", advice), edit);
  }
  const consequence = "Everyone who signed in with the provider is signed out, and only keys will work.";
  const onclick = () => askToRemove(PATH, "Turn single sign-on off?", consequence, reload, "Turn off");
  const tools = h("div", "actions", h("button", { onclick }, "Turn off"), edit);
  return card("Single sign-on", h("div", "padded", summary(provider)), tools);
}
