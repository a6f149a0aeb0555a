import { ask, rowButton, tell } from "../../components/dialog.js";
import { actionForm, labelled } from "../../components/form.js";
import { card, table } from "../../components/layout.js";
import { badge, code, time } from "../../components/text.js";
import { getAll, session } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { addButton, askToRemove, freshProof, hinted, textInput } from "./fields.js";

const ROLES = {
  chat: "holds conversations, for a backend",
  desk: "answers cases, and nothing else",
  operator: "also reads conversations and traces",
  admin: "may do everything",
};

/** @param {ApiKey & {key: string}} made */
function showKey({ name, key }) {
  const box = textInput({ class: "mono", value: key, readonly: true });
  const copy = h("button", {}, "Copy");
  const copyKey = async () => {
    box.select();
    // A page that is served without TLS has no clipboard.
    await navigator.clipboard?.writeText(key);
    fill(copy, navigator.clipboard ? "Copied" : "Now press Ctrl+C");
  };
  tell(
    `The key “${name}”`,
    h("p", {}, "Copy it now. Only its hash is stored, so it cannot be shown again."),
    actionForm("inline-form", copyKey, labelled("New key", box), copy),
  );
}

/** @param {() => unknown} onDone */
function askForKey(onDone) {
  const name = textInput({ required: true, maxlength: 200 });
  const options = Object.entries(ROLES).map(([value, use]) => h("option", { value }, `${value}: ${use}`));
  const role = h("select", { "aria-label": "Role" }, options);
  const proof = freshProof();
  ask({
    title: "Make a key",
    body: [
      hinted("Name", name, "Who or what it is for. Cases and the audit log show it."),
      labelled("Role", role),
      proof.field,
    ],
    verb: "Make key",
    async action() {
      showKey(await proof.send("POST", "/v1/keys", { name: name.value.trim(), role: role.value }));
      onDone();
    },
  });
}

/**
 * @param {ApiKey} key
 * @param {ApiKey[]} keys
 */
function consequenceOfRevoking({ id, role }, keys) {
  const isLastAdmin = role === "admin" && keys.filter((key) => key.role === "admin").length === 1;
  return [
    "It stops working within seconds, with every token and session that was made from it.",
    id === session?.identity.id && "You are signed in with it, and will be signed out.",
    isLastAdmin && "It is this tenant's only admin key.",
  ]
    .filter(Boolean)
    .join(" ");
}

/** @param {() => unknown} reload */
export async function keysCard(reload) {
  /** @type {ApiKey[]} */
  const keys = await getAll("/v1/keys", { order: "desc" });
  const rows = keys.map((key) => {
    const revoke = () =>
      askToRemove(`/v1/keys/${key.id}`, `Revoke “${key.name}”?`, consequenceOfRevoking(key, keys), reload, "Revoke");
    return [
      [h("strong", {}, key.name), " ", key.id === session?.identity.id && badge("you", "accent")],
      badge(key.role),
      code(key.id),
      time(key.created_at),
      h("div", "actions", rowButton("Revoke", key.name, revoke)),
    ];
  });
  const add = addButton("Make a key", () => askForKey(reload));
  return card("Keys", table(["Name", "Role", "Id", "Made", "Actions"], rows), add);
}
