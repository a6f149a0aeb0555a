import assert from "node:assert/strict";
import { after, before } from "node:test";
import { fileURLToPath } from "node:url";
import { launchBrowser, startBaton } from "./support.js";

export let baton;
let browser;

/** Runs a server and a browser for the tests of one file. `getArguments` gives those of `baton dev`. */
export function serveConsole(getArguments) {
  before(async () => {
    browser = await launchBrowser();
    baton = await startBaton(await getArguments());
  });
  after(() => Promise.all([browser?.close(), baton?.stop()]));
}

export const example = (name) => fileURLToPath(new URL(`../../examples/${name}`, import.meta.url));

/**
 * A page with no cookies. The test fails if it throws, logs an error, breaks the content security policy, opens a
 * dialog, or calls another server. The browser logs each refused request, so `refusals` lists the expected statuses.
 * `visits` lists other servers that it may go to.
 */
export async function newPage(t, { refusals = [], visits = [], ...options } = {}) {
  const context = await browser.newContext({ baseURL: baton.url, ...options });
  context.setDefaultTimeout(15_000);
  const faults = [];
  const isExpected = (text) => refusals.some((status) => text.includes(`status of ${status}`));
  context.on("console", (entry) => entry.type() === "error" && !isExpected(entry.text()) && faults.push(entry.text()));
  context.on("weberror", (thrown) => faults.push(thrown.error().message));
  context.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
  const isKnown = (url) => [baton.url, ...visits].some((server) => url.startsWith(server));
  context.on("request", (request) => isKnown(request.url()) || faults.push(request.url()));
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  return context.newPage();
}

export async function signedIn(t, { key = baton.key, ...options } = {}) {
  const page = await newPage(t, options);
  await page.goto(`/console#key=${encodeURIComponent(key)}`);
  await heading(page, "Overview").waitFor();
  return page;
}

export const heading = (page, name) => page.getByRole("heading", { name, exact: true });
export const region = (page, name) => page.getByRole("region", { name, exact: true });
export const button = (page, name) => page.getByRole("button", { name, exact: true });
export const sees = (scope, text) => scope.getByText(text).first().waitFor();
export const newKey = (role) => baton.api("POST", "/v1/keys", { role });

export async function enter(page, label, text) {
  await page.locator("[aria-busy]").waitFor({ state: "detached" });
  await page.getByLabel(label, { exact: true }).fill(text);
  await page.keyboard.press("Enter");
}

export async function converse(texts, user_id, project = "shop") {
  const { id } = await baton.api("POST", "/v1/conversations", { project, user_id });
  for (const text of texts) await baton.api("POST", `/v1/conversations/${id}/messages`, { text });
  return id;
}
