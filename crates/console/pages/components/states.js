// What a part of a page shows while it has nothing, is loading, or has failed.

import { ApiError } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { capitalized } from "../lib/format.js";
import { icon } from "./icon.js";

/**
 * @param {string} title
 * @param {Child} [advice]
 */
export function empty(title, advice) {
  return h("div", "state", h("strong", {}, title), h("p", {}, advice));
}

/** @param {Child} content */
export function warning(content) {
  return h("p", "callout", icon("warning"), h("span", {}, content));
}

/** @param {unknown} error Its message, as a sentence. */
export function explain(error) {
  if (!(error instanceof ApiError)) console.error(error);
  const message = error instanceof Error ? error.message : String(error);
  return capitalized(message).replace(/\.?$/, ".");
}

/**
 * @param {unknown} error
 * @param {() => unknown} retry
 */
export function failure(error, retry) {
  const status = error instanceof ApiError ? error.status : 0;
  if (status === 403) return empty("This is for admins", "Sign out, and sign in as an admin to see it.");
  if (status === 404) return empty("Not found", "The address may be wrong, or what it named may have been erased.");
  return h(
    "div",
    { class: "state", role: "alert" },
    h("strong", {}, "This could not be loaded"),
    h("p", {}, explain(error)),
    h("button", { onclick: retry }, "Try again"),
  );
}

/** @typedef {(signal: AbortSignal) => Promise<Child>} Loader */

/**
 * A part of a page that loads. A new load aborts the one before, so a slow answer never replaces a newer one.
 * @param {AbortSignal} pageSignal
 */
export function region(pageSignal) {
  const element = h("div", "region");
  let current = new AbortController();
  /** @param {Loader} loader */
  async function load(loader) {
    current.abort();
    current = new AbortController();
    const signal = AbortSignal.any([pageSignal, current.signal]);
    element.addEventListener("gone", () => load(loader), { signal });
    fill(element, h("div", { class: "state loading", role: "status" }, "Loading…"));
    const content = await loader(signal).catch((error) => failure(error, () => load(loader)));
    if (!signal.aborted) fill(element, content);
  }
  return { element, load };
}

/**
 * A region that loads once.
 * @param {AbortSignal} signal
 * @param {Loader} loader
 */
export function loaded(signal, loader) {
  const { element, load } = region(signal);
  load(loader);
  return element;
}
