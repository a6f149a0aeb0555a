/** @import { Translator } from "./translator.js" */
import { element } from "./dom.js";

/** The button that uncovers what is being typed in a password field. */
export class RevealToggle {
  button = element("button", { type: "button", class: "reveal" });
  #input;
  #translator;

  /** @param {HTMLInputElement} input @param {Translator} translator */
  constructor(input, translator) {
    this.#input = input;
    this.#translator = translator;
    // Uncovered text must not reach a spelling service or the keyboard's dictionary.
    for (const name of ["autocomplete", "autocorrect", "autocapitalize"]) input.setAttribute(name, "off");
    input.spellcheck = false;
    // The field keeps the focus, so a phone's keyboard stays open.
    this.button.addEventListener("mousedown", (event) => event.preventDefault());
    this.button.addEventListener("click", () => this.reveal(input.type === "password"));
    this.reveal(false);
  }

  /** @param {boolean} isRevealed */
  reveal(isRevealed) {
    this.#input.type = isRevealed ? "text" : "password";
    this.#translator.text(this.button, (labels) => (isRevealed ? labels.hide : labels.show));
  }
}

/** The box that the customer types in. It is masked at a sensitive question. */
export class Composer {
  form = element("form", { class: "composer" });
  isSensitive = false;
  #plainInput = element("textarea", { rows: "1", dir: "auto" });
  #secretInput = element("input");
  #revealToggle;
  #isTyping = false;

  /**
   * @param {Translator} translator
   * @param {{ onSend: (text: string) => boolean, onFirstKey: () => void }} listeners `onSend` says if it took the text.
   */
  constructor(translator, { onSend, onFirstKey }) {
    const [plain, secret] = [this.#plainInput, this.#secretInput];
    translator.keep(plain, (labels) => (plain.ariaLabel = plain.placeholder = labels.message));
    translator.keep(secret, (labels) => (secret.ariaLabel = secret.placeholder = labels.privateAnswer));
    this.#revealToggle = new RevealToggle(secret, translator);
    const sendButton = translator.name(element("button", { class: "send" }), (labels) => labels.send);
    this.form.append(plain, secret, this.#revealToggle.button, sendButton);
    this.form.addEventListener("submit", (event) => {
      event.preventDefault();
      if (onSend(this.input.value.trim())) this.clear();
    });
    this.form.addEventListener("input", () => {
      if (!this.#isTyping) onFirstKey();
      this.#isTyping = this.input.value !== "";
    });
    plain.addEventListener("keydown", (event) => {
      // Safari ends a composition before its Enter arrives, and marks that key only with code 229.
      if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
      event.preventDefault();
      this.form.requestSubmit();
    });
  }

  get input() {
    return this.isSensitive ? this.#secretInput : this.#plainInput;
  }

  clear() {
    this.#plainInput.value = this.#secretInput.value = "";
    this.#revealToggle.reveal(false);
    this.#isTyping = false;
  }

  /** For a message that was refused, unless the customer has begun another. @param {string} text @param {boolean} isMasked */
  refill(text, isMasked) {
    (isMasked ? this.#secretInput : this.#plainInput).value ||= text;
  }

  /** For a message that was overtaken. Several can come back, one after another. @param {string} text */
  append(text) {
    this.input.value = [this.input.value, text].filter(Boolean).join(this.isSensitive ? " " : "\n");
    // Masked text cannot be read, so typing replaces it.
    if (this.isSensitive) this.input.select();
    this.#isTyping = false;
  }

  /** @param {Element | null} focused */
  render(focused) {
    const unused = this.isSensitive ? this.#plainInput : this.#secretInput;
    if (!unused.hidden) {
      // What was typed ahead of a sensitive question is hidden, and a half-typed secret is never uncovered.
      this.input.value = this.isSensitive ? unused.value : "";
      unused.value = "";
      this.#revealToggle.reveal(false);
    }
    unused.hidden = true;
    this.input.hidden = false;
    this.#revealToggle.button.hidden = !this.isSensitive;
    if (focused === unused) this.input.focus();
  }
}
