import { pageHeader } from "./components/layout.js";
import { mayOpen, shell } from "./components/shell.js";
import { failure } from "./components/states.js";
import { isSuspension, restoreSession, session, signIn } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { currentQuery, link, onNavigate } from "./lib/navigation.js";
import { finishSignOn, signOnTenant } from "./lib/sign-on.js";
import { apiPage } from "./views/api.js";
import { auditPage } from "./views/audit.js";
import { conversationPage } from "./views/conversation.js";
import { conversationsPage } from "./views/conversations.js";
import { deskPage } from "./views/desk.js";
import { overviewPage } from "./views/overview.js";
import { playgroundPage } from "./views/playground.js";
import { projectPage } from "./views/project.js";
import { projectsPage } from "./views/projects.js";
import { settingsPage } from "./views/settings.js";
import { refusalInWords, signInPage } from "./views/sign-in.js";
import { tracesPage } from "./views/traces.js";
import { turnsPage } from "./views/turns.js";
import { versionPage } from "./views/version.js";

/** @type {Record<string, (visit: Visit) => Child>} */
const PAGES = {
  "/": overviewPage,
  "/conversations": conversationsPage,
  "/conversations/:id": conversationPage,
  "/traces": tracesPage,
  "/traces/:id": (visit) => (visit.id === "turns" ? turnsPage(visit) : missingPage()),
  "/projects": (visit) => {
    const { name, version } = currentQuery();
    if (!name) return projectsPage(visit);
    return version ? versionPage(visit) : projectPage(visit);
  },
  "/playground": playgroundPage,
  "/desk": deskPage,
  "/desk/:id": deskPage,
  "/settings": settingsPage,
  "/settings/:id": settingsPage,
  "/audit": auditPage,
  "/api": apiPage,
};

let visit = new AbortController();

/** @returns {Child} */
function missingPage() {
  return pageHeader("There is no such page", link("/", "Go to the overview"));
}

/**
 * @param {string} [notice] Why no one is signed in.
 * @returns {void}
 */
function render(notice) {
  visit.abort();
  visit = new AbortController();
  const [section = "", id = ""] = location.pathname.split("/").filter(Boolean).slice(1);
  if (section === "sso" && session?.tenant === signOnTenant() && !notice) {
    history.replaceState(history.state, "", "/console");
    return render();
  }
  if (section === "sso" || (!session && section !== "api")) return fill(document.body, signInPage(notice));
  if (!mayOpen(`/${section}`)) {
    history.replaceState(history.state, "", "/console/desk");
    return render();
  }

  const page = PAGES[`/${section}${id && "/:id"}`] ?? missingPage;
  const main = h("main", { id: "main", tabindex: -1 }, page({ signal: visit.signal, id }));
  fill(document.body, shell(`/${section}`, main));
  document.title = `${main.querySelector("h1")?.textContent ?? "Not found"} · Baton`;
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
}

/** @returns {string | null} The key of a sign-in link, which is wiped from the address and the history. */
function takeLinkedKey() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (key !== null) history.replaceState(history.state, "", location.pathname + location.search);
  return key;
}

/** Shows the page at the address, after signing in if the address holds a key or a provider's answer. */
function open() {
  const key = takeLinkedKey();
  if (key) signIn(key).catch((error) => render(`The link did not sign you in. ${refusalInWords(error)}`));
  else if (signOnTenant() && currentQuery().state) finishSignOn().catch((error) => render(refusalInWords(error)));
  else render();
}

/** @param {unknown} refusal What ended the session, unless someone signed out. */
function renderAfter(refusal) {
  if (isSuspension(refusal)) render(refusalInWords(refusal));
  else render(refusal ? "Your session has ended. Sign in again." : undefined);
}

/** @returns {Promise<void>} */
async function start() {
  const isLinked = location.hash.startsWith("#key=") || Boolean(signOnTenant() && currentQuery().state);
  const refusal = isLinked ? undefined : await restoreSession().catch((error) => error);
  if (refusal && !isSuspension(refusal)) return fill(document.body, failure(refusal, start));
  onNavigate(open);
  addEventListener("sessionchange", (event) => renderAfter(event instanceof CustomEvent && event.detail));
  if (refusal) renderAfter(refusal);
  else open();
}

start();
