/** @import { Action } from "./protocol.js" */
/** @import { Translator } from "./translator.js" */
import { RevealToggle } from "./composer.js";
import { element } from "./dom.js";

/** @typedef {{ action: Action, control: HTMLElement, typedPast: boolean }} Offer */

/** The offer of a person comes on top of a question's own controls, and does not replace them. */
const PERSON_ACTION = "_person";

/** The controls that can still be used. Each stays under its question until the server closes it. */
export class Offers {
  /** @type {Offer[]} */
  #offers = [];
  #translator;
  #onAnswer;

  /** @param {Translator} translator @param {(text: string, action: Action) => void} onAnswer */
  constructor(translator, onAnswer) {
    this.#translator = translator;
    this.#onAnswer = onAnswer;
  }

  /** Draws a reply's controls at the end of `log`. @param {Element} log @param {Action[]} actions @param {boolean} isSensitive */
  add(log, actions, isSensitive) {
    const isNewQuestion = actions.some(({ id }) => id !== PERSON_ACTION);
    this.#remove(({ action, typedPast }) => isNewQuestion || (typedPast && action.id === PERSON_ACTION));
    if (!actions.length) return;
    const offers = actions.map((action) => ({ action, control: this.#control(action, isSensitive), typedPast: false }));
    const group = element("div", { class: "actions", role: "group" }, ...offers.map(({ control }) => control));
    log.append(this.#translator.name(group, (labels) => labels.choices));
    this.#offers.push(...offers);
  }

  /** The customer has said something since these controls appeared. */
  noteMessage() {
    for (const offer of this.#offers) offer.typedPast = true;
  }

  /** Leaves those that have come since the customer's last message. */
  closeEarlier() {
    this.#remove(({ typedPast }) => typedPast);
  }

  /** The transcript holds a choice's value, but the customer saw its label. @param {string} text */
  labelOf(text) {
    const choices = this.#offers.flatMap(({ action: { type, id, label, value = id, options = [] } }) =>
      type === "button" ? [{ value, label }] : options,
    );
    return choices.find(({ value }) => value === text)?.label ?? text;
  }

  /** @param {{ isHidden: boolean, isTooNew: boolean }} state */
  render({ isHidden, isTooNew }) {
    for (const { control } of this.#offers) {
      control.parentElement?.toggleAttribute("hidden", isHidden);
      // A stray tap on a form does no harm, since its field is still empty.
      if (control instanceof HTMLButtonElement) control.disabled = isTooNew;
    }
  }

  /** @param {(offer: Offer) => boolean} isOver */
  #remove(isOver) {
    for (const { control } of this.#offers.filter(isOver)) control.remove();
    this.#offers = this.#offers.filter((offer) => !isOver(offer));
  }

  /** @param {Action} action @param {boolean} isSensitive */
  #control(action, isSensitive) {
    if (action.type === "button") {
      const button = element("button", { type: "button" }, action.label);
      button.addEventListener("click", ({ detail: clicks }) => {
        if (clicks < 2) this.#onAnswer(action.value ?? action.id, action);
      });
      return button;
    }
    const field =
      action.type === "select" ? this.#select(action) : element("input", { required: "", autocomplete: "off" });
    const confirm = element("button");
    this.#translator.keep(confirm, ({ ok }) => {
      confirm.textContent = ok;
      confirm.ariaLabel = `${ok}: ${action.label}`;
    });
    const form = element("form", {}, element("label", {}, action.label, field), confirm);
    if (isSensitive && field instanceof HTMLInputElement)
      confirm.before(new RevealToggle(field, this.#translator).button);
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#onAnswer(field.value.trim(), action);
    });
    return form;
  }

  /** @param {Action} action */
  #select({ options = [] }) {
    const prompt = this.#translator.text(new Option("", ""), (labels) => labels.choose);
    return element("select", { required: "" }, prompt, ...options.map(({ label, value }) => new Option(label, value)));
  }
}
