import { fill, h } from "../lib/dom.js";
import { explain } from "./states.js";
import { prose } from "./text.js";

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
    await action().catch((error) => fill(problem, prose(explain(error))));
    form.ariaBusy = null;
  });
  return form;
}

/**
 * What was written stays if it could not be sent, unless it was masked.
 * @param {HTMLInputElement | HTMLTextAreaElement} control
 * @param {(text: string) => Promise<unknown>} deliver
 */
function messageForm(control, deliver) {
  /** @param {string} text */
  const write = (text) => {
    control.value = text;
    control.dispatchEvent(new Event("input"));
  };
  const submit = async () => {
    const text = control.value;
    const isMasked = control.type === "password";
    write("");
    await deliver(text).catch((error) => {
      if (!isMasked) write(control.value || text);
      throw error;
    });
  };
  return actionForm("inline-form", submit, control, h("button", "primary", "Send"));
}

/**
 * A line to write a message in.
 * @param {string} label
 * @param {(text: string) => Promise<unknown>} deliver
 */
export function composer(label, deliver) {
  const input = h("input", { "aria-label": label, placeholder: label, required: true, autocomplete: "off" });
  return { input, form: messageForm(input, deliver) };
}
