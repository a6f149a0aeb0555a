import { h } from "../lib/dom.js";
import { asText } from "../lib/format.js";
import { icon } from "./icon.js";
import { definitions } from "./layout.js";

/** @type {Intl.DateTimeFormatOptions} */
const TIME_PARTS = {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
};
const TIME = new Intl.DateTimeFormat(undefined, TIME_PARTS);
const TIME_WITH_YEAR = new Intl.DateTimeFormat(undefined, { ...TIME_PARTS, year: "numeric" });

const TONES = {
  good: ["active", "current", "resolved"],
  warn: ["escalated", "open", "warning", "high"],
  bad: ["error", "critical"],
  accent: ["claimed", "notice"],
};

/**
 * @param {string} label
 * @param {string} [tone] Unless given, that of the status which the label names.
 */
export function badge(label, tone = Object.entries(TONES).find(([, labels]) => labels.includes(label))?.[0]) {
  return h("span", `badge ${tone ?? ""}`, label);
}

/** @param {string} at */
export function time(at) {
  const date = new Date(at);
  const format = date.getFullYear() === new Date().getFullYear() ? TIME : TIME_WITH_YEAR;
  return h("time", { datetime: at, title: at }, format.format(date));
}

/** @param {Child} content */
export function code(content) {
  return h("code", {}, content);
}

/** @param {string} text In which `backticks` mark code. */
export function prose(text = "") {
  return text.split("`").map((part, index) => (index % 2 ? code(part) : part));
}

/** @param {unknown} value Shown with a chip in place of each token. */
export function stored(value) {
  /** @param {string} label */
  const chip = (label) => h("span", { class: "token", title: "A protected value" }, icon("lock"), label);
  return asText(value)
    .split(/\[\[pii:_?([\w.-]+):\d+\]\]/)
    .map((part, index) => (index % 2 ? chip(part) : part));
}

/**
 * A value of any shape, with no JSON punctuation.
 * @param {unknown} value
 * @param {(key: string) => Child} [label]
 * @returns {Child}
 */
export function readable(value, label) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "object") return stored(value);
  if (!value || !Object.keys(value).length) return "–";
  if (!Array.isArray(value)) return valueList(value, label);
  if (value.some((item) => item && typeof item === "object"))
    return h(
      "ol",
      "items",
      value.map((item) => h("li", {}, readable(item, label))),
    );
  return value.map((item, index) => [index > 0 && ", ", readable(item)]);
}

/**
 * @param {Json} values
 * @param {(key: string) => Child} [label]
 */
export function valueList(values, label = code) {
  return definitions(Object.entries(values).map(([key, value]) => [label(key), readable(value, label)]));
}
