/** @import { Unsent } from "./protocol.js" */

/** @typedef {{ seq: number, unsent: Unsent[] }} Unfinished */

/** Keeps for a reload the messages that the server has not acknowledged. */
export class TabStorage {
  /** @param {string} url */
  constructor(url) {
    this.key = `baton-chat ${url}`;
  }

  /** @returns {Unfinished | undefined} */
  load() {
    try {
      return JSON.parse(sessionStorage.getItem(this.key) ?? "null") ?? undefined;
    } catch {
      return undefined;
    }
  }

  /** @param {Unfinished} [unfinished] */
  save(unfinished) {
    try {
      if (unfinished?.unsent.length) sessionStorage.setItem(this.key, JSON.stringify(unfinished));
      else sessionStorage.removeItem(this.key);
    } catch {
      // Storage can be blocked or full, and the chat works without it.
    }
  }
}
