import { h, reconciler } from "../lib/dom.js";
import { table } from "./layout.js";
import { ACTIVITY, live } from "./live.js";
import { listing, pager } from "./pager.js";

/**
 * Follows a list live, except while the reader has scrolled into it or opened a row: new rows would push theirs away.
 * @param {HTMLElement} list
 * @param {() => Promise<void>} read
 * @param {AbortSignal} signal
 */
function following(list, read, signal) {
  const isReading = () => (scrollY > 0 && list.getBoundingClientRect().top < 0) || list.querySelector("details[open]");
  const showNewest = () => {
    list.querySelectorAll("details").forEach((details) => (details.open = false));
    scrollTo(0, 0);
    refresh();
  };
  const paused = h("button", { class: "paused", hidden: true, onclick: showNewest }, "Paused. Show the newest");
  const update = async () => {
    paused.hidden = !isReading();
    if (paused.hidden) await read();
  };
  const { notice, refresh } = live(signal, update, ACTIVITY);
  const resume = () => !paused.hidden && !isReading() && refresh();
  addEventListener("scroll", resume, { signal });
  list.addEventListener("toggle", resume, true);
  return [notice, paused];
}

/**
 * One of the API's lists as a table, the newest first.
 * @template T
 * @param {{path: string, headings: string[], draw: (item: T) => Element, none: HTMLElement}} kind
 * @param {Record<string, string>} filters With `live`, it is followed.
 * @param {AbortSignal} signal
 */
export async function pagedTable({ path, headings, draw, none }, { live: follows, ...query }, signal) {
  const body = h("tbody");
  const { read, more } = pager(path, { ...query, order: "desc" }, reconciler(body, draw), signal);
  await read();
  const list = h("div", "card", listing(table(headings, body), more, none));
  return [follows && following(list, read, signal), list];
}
