import { ask, rowButton, tell } from "../../components/dialog.js";
import { labelled } from "../../components/form.js";
import { card, table } from "../../components/layout.js";
import { empty, explain, warning } from "../../components/states.js";
import { badge, code, prose } from "../../components/text.js";
import { getAll, send } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { money } from "../../lib/format.js";
import { addButton, askToRemove, hinted, nameInput, textInput } from "./fields.js";

/** @type {[keyof NonNullable<Model["prices"]>, string][]} */
const PRICES = [
  ["input", "Input"],
  ["output", "Output"],
  ["cached", "Cached input"],
  ["cache_write", "Cache write"],
];

/** @param {string} name */
function pathOf(name) {
  return `/v1/models/${encodeURIComponent(name)}`;
}

/** @param {Model["prices"] | undefined} prices */
function priceFields(prices) {
  const inputs = PRICES.map(([key]) => textInput({ type: "number", min: 0, step: "any", value: prices?.[key] }));
  const fields = PRICES.map(([, label], index) => labelled(label, inputs[index]));
  const element = h("fieldset", "columns", h("legend", {}, "Prices for a million tokens, to show cost"), fields);
  element.oninput = () => {
    const hasAny = inputs.some((input) => input.value);
    for (const input of inputs.slice(0, 2)) input.required = hasAny;
  };
  const read = () => {
    const given = PRICES.flatMap(([key], index) => (inputs[index].value ? [[key, inputs[index].valueAsNumber]] : []));
    return given.length ? Object.fromEntries(given) : null;
  };
  return { element, read };
}

/**
 * @param {Model[]} models
 * @param {() => unknown} onDone
 * @param {Model} [edited]
 */
function askForModel(models, onDone, edited) {
  const name = nameInput(models, edited?.name ?? (models.length ? "" : "default"));
  const model = textInput({ required: true, value: edited?.model });
  const url = textInput({ type: "url", value: edited?.url });
  const key = textInput({ type: "password", required: edited?.has_api_key, autocomplete: "new-password" });
  const prices = priceFields(edited?.prices);
  const providers = "openai, openai-responses, anthropic, gemini, azure, bedrock or vertex";
  const settings = () => ({
    model: model.value.trim(),
    url: url.value.trim() || null,
    api_key: key.value.trim() || null,
    prices: prices.read(),
  });
  ask({
    title: edited ? `Edit ${edited.name}` : "Add a model",
    body: [
      !edited && hinted("Name", name, "What agents call it. The one named `default` replaces the server's."),
      hinted("Model", model, `As \`provider/name\`, where the provider is ${providers}.`),
      hinted("URL", url, "Only if it is not the provider's own."),
      hinted("API key", key, edited?.has_api_key ? "Each change needs it again." : "It cannot be read back."),
      prices.element,
    ],
    verb: "Save",
    action: () => send("PUT", pathOf(name.value.trim()), settings()).then(onDone),
  });
}

/** @param {string} name */
async function testModel(name) {
  const report = h("div", { class: "stack", role: "status" }, h("p", "muted", "Calling the model…"));
  tell(`Test of ${name}`, report);
  /** @param {{ok: boolean, text: string}} finding */
  const line = ({ ok, text }) => h("p", {}, badge(ok ? "ok" : "failed", ok ? "good" : "bad"), " ", prose(text));
  const lines = await send("POST", `${pathOf(name)}/test`).then(
    ({ findings }) => findings.map(line),
    (error) => warning(explain(error)),
  );
  fill(report, lines);
}

/** @param {() => unknown} reload */
export async function modelsCard(reload) {
  /** @type {Model[]} */
  const models = await getAll("/v1/models");
  const rows = models.map((listed) => {
    const { name, model, url, has_api_key, prices } = listed;
    const consequence =
      name === "default"
        ? "Agents will use the server's model. If it has none, those that need one cannot answer."
        : "Agents that name it cannot answer until it is added again.";
    return [
      h("strong", {}, name),
      [code(model), url && h("p", "muted", url)],
      has_api_key ? "Set" : "None",
      prices ? `${money(prices.input ?? 0)} in, ${money(prices.output ?? 0)} out` : "–",
      h(
        "div",
        "actions",
        rowButton("Test", name, () => testModel(name)),
        rowButton("Edit", name, () => askForModel(models, reload, listed)),
        rowButton("Remove", name, () => askToRemove(pathOf(name), `Remove ${name}?`, consequence, reload)),
      ),
    ];
  });
  const list = rows.length
    ? table(["Name", "Model", "Key", "A million tokens", "Actions"], rows)
    : empty("No models of your own", "Agents use the server's model, if it has one.");
  const add = addButton("Add a model", () => askForModel(models, reload));
  return card("Models", list, add);
}
