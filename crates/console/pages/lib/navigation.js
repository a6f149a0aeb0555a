import { withQuery } from "./api.js";
import { h } from "./dom.js";
import { changePlace, restorePlace } from "./place.js";

const ROOT = "/console";

/** @returns {Record<string, string>} */
export function currentQuery() {
  return Object.fromEntries(new URLSearchParams(location.search));
}

/**
 * Records a change that the page has made to itself, so that the address can be shared and Back undoes it.
 * @param {Query} query
 */
export function recordQuery(query) {
  history.pushState(null, "", withQuery(location.pathname, { ...currentQuery(), ...query }));
  changePlace();
}

/** @param {string} path Under the console's root. As `recordQuery`, it loads nothing. */
export function recordPath(path) {
  history.pushState(null, "", ROOT + path);
  changePlace();
}

/** @param {string} path Under the console's root. */
export function navigate(path) {
  history.pushState(null, "", ROOT + path);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** @param {() => void} listener */
export function onNavigate(listener) {
  addEventListener("popstate", () => {
    changePlace();
    listener();
    restorePlace();
  });
}

/**
 * @param {string} path Under the console's root.
 * @param {Child} content
 * @param {Record<string, string | false>} [attributes]
 * @param {(path: string) => void} [follow] What a plain click does.
 */
export function link(path, content, attributes = {}, follow = navigate) {
  /** @param {MouseEvent} event */
  const onclick = (event) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    follow(path);
  };
  return h("a", { ...attributes, href: ROOT + path, onclick }, content);
}

/** @param {string} name It may hold a dot or a slash, so it goes in the query. */
export function projectLink(name) {
  return link(withQuery("/projects", { name }), name);
}
