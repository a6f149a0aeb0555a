import { svg } from "../lib/dom.js";

const PATHS = {
  overview: "M5 20v-8M12 20V4M19 20V9",
  conversations: "M4 5h16v11H10l-4 4v-4H4z",
  traces: "M4 6h9M8 12h12M6 18h8",
  projects: "M3 9h6v6H3zM15 3h6v6h-6zM15 15h6v6h-6zM9 12h3M15 6h-3v12h3",
  playground: "M7 4l13 8-13 8z",
  desk: "M3 13l3-8h12l3 8v6H3zM3 13h5l1 3h6l1-3h5",
  settings: "M4 7h9M17 7h3M4 17h3M11 17h9M15 5a2 2 0 1 0 .01 0M9 15a2 2 0 1 0 .01 0",
  audit: "M6 3h12v18H6zM9 8h6M9 12h6M9 16h3",
  api: "M8 7l-5 5 5 5M16 7l5 5-5 5",
  lock: "M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3",
  eye: "M2 12q10-13 20 0q-10 13-20 0M12 10a2 2 0 1 0 .01 0",
  warning: "M12 4l9 16H3zM12 10v4M12 17v.1",
  theme: "M20 14A8.5 8.5 0 1 1 10 4a7 7 0 0 0 10 10",
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
};

/** @typedef {keyof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
}
