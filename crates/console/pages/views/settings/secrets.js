import { ask, rowButton } from "../../components/dialog.js";
import { card, table } from "../../components/layout.js";
import { empty } from "../../components/states.js";
import { code, prose, time } from "../../components/text.js";
import { getAll, send } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { addButton, askToRemove, hinted, nameInput, textInput } from "./fields.js";

/** @param {string} name */
function pathOf(name) {
  return `/v1/secrets/${encodeURIComponent(name)}`;
}

/**
 * @param {Secret[]} secrets
 * @param {() => unknown} onDone
 * @param {string} [replaced]
 */
function askForSecret(secrets, onDone, replaced) {
  const name = nameInput(secrets, replaced);
  const value = textInput({ type: "password", required: true, autocomplete: "new-password" });
  ask({
    title: replaced ? `Replace ${replaced}` : "Add a secret",
    body: [
      !replaced && hinted("Name", name, "As `baton.toml` or a tool names it."),
      hinted("Value", value, "It is sealed, and cannot be read back."),
    ],
    verb: "Save",
    action: () => send("PUT", pathOf(name.value.trim()), { value: value.value }).then(onDone),
  });
}

/** @param {() => unknown} reload */
export async function secretsCard(reload) {
  /** @type {Secret[]} */
  const secrets = await getAll("/v1/secrets");
  const consequence = "Each tool, remote agent and webhook that names it will fail until it is set again.";
  const rows = secrets.map(({ name, updated_at }) => [
    code(name),
    time(updated_at),
    h(
      "div",
      "actions",
      rowButton("Replace", name, () => askForSecret(secrets, reload, name)),
      rowButton("Remove", name, () => askToRemove(pathOf(name), `Remove ${name}?`, consequence, reload)),
    ),
  ]);
  const list = rows.length
    ? table(["Name", "Last set", "Actions"], rows)
    : empty("No secrets yet", prose("Tools, remote agents and webhooks name theirs in `baton.toml`."));
  const add = addButton("Add a secret", () => askForSecret(secrets, reload));
  return card("Secrets", list, add);
}
