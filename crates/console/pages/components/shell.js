import { session, signOut } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { link } from "../lib/navigation.js";
import { actionForm } from "./form.js";
import { icon } from "./icon.js";

/** @type {[path: string, label: string, icon: import("./icon.js").IconName][]} */
const SECTIONS = [
  ["/", "Overview", "overview"],
  ["/conversations", "Conversations", "conversations"],
  ["/traces", "Traces", "traces"],
  ["/desk", "Desk", "desk"],
  ["/projects", "Projects", "projects"],
  ["/playground", "Playground", "playground"],
  ["/settings", "Settings", "settings"],
  ["/audit", "Audit log", "audit"],
  ["/api", "API", "api"],
];

const FOR_ADMINS = ["/projects", "/settings", "/audit"];

const { dataset } = document.documentElement;
dataset.theme = localStorage.getItem("baton-theme") ?? "";

/** The system's theme holds until this is first used. */
function switchTheme() {
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("baton-theme", dataset.theme);
}

/** @param {string} section Its path. The role `desk` has no page but the desk and the API's docs. */
export function mayOpen(section) {
  return session?.role !== "desk" || ["/desk", "/api"].includes(section);
}

/** @returns {HTMLElement} */
export function brand() {
  return h("div", "brand", h("img", { src: "/console/logo.svg", alt: "" }), "Baton");
}

/**
 * @param {string} section The path of the section that is open.
 * @param {HTMLElement} main
 */
export function shell(section, main) {
  /** @param {string} path */
  const isOffered = (path) => mayOpen(path) && (session?.role === "admin" || !FOR_ADMINS.includes(path));
  const links = SECTIONS.filter(([path]) => isOffered(path)).map(([path, label, name]) =>
    link(path, [icon(name), label], { "aria-current": path === section && "page" }),
  );
  /** @param {string} label */
  const tool = (label) => ({ class: "quiet", "aria-label": label, title: label });
  const account = h(
    "div",
    "account",
    session
      ? h("p", {}, h("strong", {}, session.identity.name), h("small", {}, `${session.role} · ${session.tenant}`))
      : h("p", {}, link("/", "Sign in")),
    h("button", { ...tool("Switch theme"), onclick: switchTheme }, icon("theme")),
    session && actionForm("sign-out", signOut, h("button", tool("Sign out"), icon("leave"))),
  );
  return h(
    "div",
    "shell",
    h("button", { class: "skip", onclick: () => main.focus() }, "Skip to the content"),
    h("header", "sidebar", brand(), h("nav", { "aria-label": "Sections" }, links), account),
    main,
  );
}
