import { get, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { place } from "../lib/place.js";
import { actionForm } from "./form.js";

const PAGE_SIZE = 50;

/**
 * Reads the start of a list, and one page further each time that `more` is used. Every read begins at the top, so
 * `read` also refreshes the items that are already shown.
 * @template T
 * @param {string} path
 * @param {Query} query
 * @param {(items: T[]) => void} show
 * @param {AbortSignal} [signal] Stops a search that has found nothing yet.
 */
export function pager(path, query, show, signal) {
  const [name, { lengths }] = [withQuery(path, query), place];
  // A search gives what it has found so far. So a read ends once it has `least` items, though it asks for whole pages.
  let least = lengths.get(name) ?? 1;
  let reads = 0;
  async function read() {
    const [wanted, own] = [least, ++reads];
    const room = Math.ceil(wanted / PAGE_SIZE) * PAGE_SIZE;
    /** @type {List<T>} */
    let list = { data: [], next_cursor: null };
    do {
      const limit = Math.min(1000, room - list.data.length);
      const page = await get(path, { ...query, limit, cursor: list.next_cursor });
      list = { ...page, data: list.data.concat(page.data) };
    } while (list.next_cursor && list.data.length < wanted && !signal?.aborted);
    if (own < reads) return;
    least = Math.max(1, list.data.length);
    lengths.set(name, least);
    more.hidden = !list.next_cursor;
    show(list.data);
  }
  const more = moreButton(() => {
    least += 1;
    return read();
  });
  return { read, more };
}

/** @param {() => Promise<void>} readMore */
function moreButton(readMore) {
  return actionForm("more", readMore, h("button", {}, "Show more"));
}

/**
 * A list and its "more" button. The stylesheet shows `whenEmpty` in their place while the list has no items.
 * @param {HTMLElement} list
 * @param {HTMLElement} more
 * @param {HTMLElement} whenEmpty
 */
export function listing(list, more, whenEmpty) {
  return h("div", "listing", list, more, whenEmpty);
}
