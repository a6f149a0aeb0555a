import { fill, h } from "../lib/dom.js";
import { explain } from "./states.js";

/**
 * @param {string} label
 * @param {Child[]} control
 */
export function labelled(label, ...control) {
  return h("label", "field", h("span", {}, label), control);
}

/**
 * Offers values for a text input, which still takes any other.
 * @param {HTMLInputElement} input
 * @param {string[] | Promise<string[]>} values
 */
export function suggest(input, values) {
  const list = h("datalist", { id: `${input.name}-suggestions` });
  input.setAttribute("list", list.id);
  Promise.resolve(values).then((values) =>
    fill(
      list,
      values.map((value) => h("option", { value })),
    ),
  );
  return list;
}

/**
 * A form that runs one `action` at a time, and shows why it failed.
 * @param {string} className
 * @param {() => Promise<unknown>} action
 * @param {Child[]} children
 */
export function actionForm(className, action, ...children) {
  const problem = h("p", { class: "problem", role: "alert" });
  const form = h("form", className, children, problem);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    fill(problem);
    await action().catch((error) => fill(problem, explain(error)));
    form.ariaBusy = null;
  });
  return form;
}

/**
 * A line to write a message in. What was written stays if it could not be sent, unless it was masked.
 * @param {string} label
 * @param {(text: string) => Promise<unknown>} deliver
 */
export function composer(label, deliver) {
  const input = h("input", { "aria-label": label, placeholder: label, required: true, autocomplete: "off" });
  const submit = async () => {
    const text = input.value;
    const isMasked = input.type === "password";
    input.value = "";
    await deliver(text).catch((error) => {
      if (!isMasked) input.value ||= text;
      throw error;
    });
  };
  return { input, form: actionForm("inline-form", submit, input, h("button", "primary", "Send")) };
}
