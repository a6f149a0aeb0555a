// A project's files, whole or as changes.

import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { disclosure, scroller } from "./layout.js";
import { badge, code } from "./text.js";

/** @type {Record<DiffLine["status"], ["ins" | "del" | "span", string]>} */
const MARKS = { added: ["ins", "+"], removed: ["del", "−"], same: ["span", ""] };
const TONES = { added: "good", removed: "bad", changed: "accent" };

/** @param {string | number | null} text */
function gutter(text) {
  return h("span", "gutter", text);
}

/**
 * @param {string} path
 * @param {string} text
 */
export function sourceFile(path, text) {
  const lines = text.replace(/\r?\n$/, "").split(/\r?\n/);
  const numbered = () => lines.map((line, index) => h("div", {}, gutter(index + 1), h("span", {}, line)));
  return disclosure("fold file", [code(path), h("small", {}, plural(lines.length, "line"))], () =>
    scroller(path, h("div", "source", numbered())),
  );
}

/** @param {DiffLine} line */
function diffLine({ status, before, after, text }) {
  const [tag, sign] = MARKS[status];
  return h("div", status, gutter(before), gutter(after), h("span", "gutter sign", sign), h(tag, {}, text));
}

/** @param {FileChange} change */
export function fileDiff({ path, status, hunks }) {
  const lines = hunks.map((hunk) => h("div", "source", hunk.map(diffLine)));
  return h(
    "details",
    { class: "fold file", open: true },
    h("summary", {}, code(path), badge(status, TONES[status])),
    h("div", {}, scroller(`Changes to ${path}`, lines)),
  );
}
