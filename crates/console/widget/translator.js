/** @import { Labels } from "./labels.js" */
import { setText } from "./dom.js";
import { LABELS } from "./labels.js";

/** @typedef {(labels: Labels) => string} Wording */

/** Keeps the widget's own words in one language, which can change in the middle of a conversation. */
export class Translator {
  language = "en";
  /** @type {Map<Element, (labels: Labels) => void>} */
  #writers = new Map();

  get labels() {
    return LABELS[this.language];
  }

  /** Takes the first language that there are labels in. @param {(string | null | undefined)[]} tags */
  choose(tags) {
    const languages = tags.map((tag) => tag?.toLowerCase().split(/[-_]/)[0] ?? "");
    const language = languages.find((language) => Object.hasOwn(LABELS, language)) ?? "en";
    if (language === this.language) return;
    this.language = language;
    for (const write of this.#writers.values()) write(this.labels);
  }

  /**
   * Calls `write` now, and whenever the language changes. A later call for the same element takes its place.
   * @template {Element} E
   * @param {E} target
   * @param {(labels: Labels) => void} write
   */
  keep(target, write) {
    this.#writers.set(target, write);
    write(this.labels);
    return target;
  }

  /** @template {Element} E @param {E} target @param {Wording} wording */
  text(target, wording) {
    return this.keep(target, (labels) => setText(target, wording(labels)));
  }

  /** Gives the element its accessible name. @template {Element} E @param {E} target @param {Wording} wording */
  name(target, wording) {
    return this.keep(target, (labels) => target.setAttribute("aria-label", wording(labels)));
  }
}
