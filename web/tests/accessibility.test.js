// Runs axe over every page of the console and over the widget, in both themes and on a phone.
// With SCREENSHOTS set to a folder, it also saves a picture of each.

import axe from "axe-core";
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { after, test } from "node:test";
import { baton, button, converse, enter, example, newPage, sees, serveConsole, signedIn } from "./console-support.js";
import { startProvider } from "./identity-provider.js";
import { writeProject } from "./support.js";

const LOOKS = {
  light: { colorScheme: "light", viewport: { width: 1360, height: 860 } },
  "dark phone": { colorScheme: "dark", viewport: { width: 390, height: 800 } },
};

const BOOKING = `AGENT: Booking
GOAL: "Book a repair"
FLOW:
  slot:
    REASONING: false
    RESPOND: "When can you come? See **our hours** at [the shop](https://example.com/hours)."
      ACTIONS:
        - BUTTON: "Morning" -> morning
        - SELECT: "Day" -> day
          options:
            - "Monday" -> monday
        - INPUT: "Note" -> note
    ON_ACTION:
      morning:
        THEN: pin
      day:
        THEN: pin
      note:
        THEN: pin
  pin:
    REASONING: false
    GATHER:
      - pin:
        prompt: "What is your PIN?"
        sensitive: true
    THEN: COMPLETE
`;

const site = createServer((request, response) => {
  const { id, token } = Object.fromEntries(new URL(request.url, baton.url).searchParams);
  response.writeHead(200, { "Content-Type": "text/html" }).end(`<!doctype html>
    <html lang="en"><title>Shop</title><link rel="icon" href="data:,"><meta name="color-scheme" content="light dark">
    <main><h1>Shop</h1><baton-chat server="${baton.url}" conversation="${id}" token="${token}"></baton-chat></main>
    <script src="${baton.url}/baton-chat.js"></script>`);
});
const siteUrl = () => `http://127.0.0.1:${site.address().port}`;
after(() => site.close().closeAllConnections());

serveConsole(async () => {
  await once(site.listen(0, "127.0.0.1"), "listening");
  const settings = `name = "booking"\n[frontend]\norigins = ["${siteUrl()}"]`;
  const booking = writeProject({ "baton.toml": settings, "agents/booking.agent.abl": BOOKING });
  return ["--mocks", example("support-desk"), example("clinic"), example("library"), booking];
});

/** Gives the pages something to show, and returns the ids of a conversation and of its case. */
async function populate() {
  const id = await converse(["I want a refund", "kim@example.org", "482913", "A-2002"], "u-1", "support-desk");
  await converse(["I want to talk to a human"], "u-2", "support-desk");
  await converse(["renew my book", "M-5521"], "u-3", "library");
  const [escalation] = (await baton.api("GET", `/v1/escalations?conversation_id=${id}`)).data;
  await baton.api("POST", `/v1/escalations/${escalation.id}/claim`, { name: "Support" });

  const { files } = await baton.api("GET", "/v1/projects/library/versions/1");
  const widened = Object.entries(files).map(([path, text]) => [path, text.replace(/HISTORY: \w+/, "HISTORY: full")]);
  await baton.api("POST", "/v1/projects/library/versions", { files: Object.fromEntries(widened) });
  await baton.api("POST", "/v1/keys", { role: "chat", name: "Website" });
  await baton.api("PUT", "/v1/secrets/orders_token", { value: "any" });
  const model = { model: "openai/mini", url: siteUrl(), api_key: "any", prices: { input: 0.25, output: 2 } };
  await baton.api("PUT", "/v1/models/fast", model);
  const { settings, stop } = await startProvider(`${baton.url}/console/sso/dev`, {});
  const roles = { desk: ["support", "contractors"], admin: ["platform"] };
  await baton.api("PUT", "/v1/identity-provider", { ...settings, roles }).finally(stop);
  return { id, escalation: escalation.id };
}
let populated;

/** Each page's address, and the button that opens a dialog on it. */
const stops = ({ id, escalation }) => ({
  overview: ["/"],
  conversations: ["/conversations"],
  conversation: [`/conversations/${id}`],
  "view as": [`/conversations/${id}?as=Reception`],
  traces: [`/traces?conversation_id=${id}`],
  search: ["/conversations?q=refund"],
  turns: ["/traces/turns"],
  playground: [`/playground?conversation=${id}`],
  "new playground": ["/playground"],
  desk: ["/desk"],
  case: [`/desk/${escalation}`],
  projects: ["/projects"],
  project: ["/projects?name=clinic"],
  versions: ["/projects?name=library", "Retire v1"],
  comparison: ["/projects?name=library&version=2&since=1"],
  keys: ["/settings", "Make a key"],
  secrets: ["/settings/secrets", "Add a secret"],
  models: ["/settings/models", "Edit fast"],
  "sign-on": ["/settings/sign-on", "Edit"],
  audit: ["/audit"],
  api: ["/api?q=traces"],
  missing: ["/nowhere"],
});

/** Collects axe's serious findings, and any page that is wider than the screen. Lesser findings are printed. */
function checker(t, page, look) {
  const found = [];
  async function check(name) {
    await page.waitForFunction(() => !document.querySelector(".loading"));
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name} ${look}.png` });
    // Lists repeat themselves, so a few of their disclosures stand for all.
    await page.locator("details:not([open])").evaluateAll((all) => {
      const open = (details) =>
        new Promise((done) => Object.assign(details, { open: true }).addEventListener("toggle", done));
      return Promise.all(all.filter((details) => details.matches(":nth-of-type(-n + 3)")).map(open));
    });
    if (await page.evaluate(() => !window.axe)) await page.evaluate(axe.source);
    const { violations } = await page.evaluate(() => window.axe.run({ preload: false, resultTypes: ["violations"] }));
    for (const { id, impact, nodes } of violations) {
      const finding = `${name}: ${id} (${impact}) at ${nodes[0].html.slice(0, 160)}`;
      if (["serious", "critical"].includes(impact)) found.push(`${finding}: ${nodes[0].failureSummary}`);
      else t.diagnostic(finding);
    }
    if (await page.evaluate(() => document.documentElement.scrollWidth > innerWidth)) found.push(`${name} is too wide`);
  }
  return { found, check };
}

test("each section of the console has a page that is checked", () => {
  const source = readFileSync(new URL("../../crates/console/pages/main.js", import.meta.url), "utf8");
  const sections = new Set([...source.matchAll(/^ {2}"(\/\w*)/gm)].map(([, section]) => section));
  const checked = Object.values(stops({})).map(([path]) => path.match(/^\/\w*/)[0]);
  assert.deepEqual(new Set(checked), sections.add("/nowhere"));
});

for (const [look, options] of Object.entries(LOOKS)) {
  test(`the console is accessible: ${look}`, async (t) => {
    const ids = await (populated ??= populate());
    const page = await signedIn(t, { ...options, refusals: [401] });
    const { found, check } = checker(t, page, look);
    for (const [name, [path, opener]] of Object.entries(stops(ids))) {
      await page.goto(`/console${path}`);
      await page.locator("main").waitFor();
      await check(name);
      if (!opener) continue;
      await button(page, opener).click();
      await page.getByRole("dialog").waitFor();
      await check(`${name} dialog`);
    }
    await button(page, "Sign out").click();
    await enter(page, "API key", "mistyped");
    await sees(page, "That key is unknown");
    await check("sign-in");
    assert.deepEqual(found, []);
  });

  test(`each stage of a case is accessible: ${look}`, async (t) => {
    const texts = ["I want a refund", "kim@example.org", "482913", "A-2002", "Call me on +1 415 555 0100"];
    const id = await converse(texts, "u-4", "support-desk");
    const [escalation] = (await baton.api("GET", `/v1/escalations?conversation_id=${id}`)).data;
    const { key } = await baton.api("POST", "/v1/keys", { role: "desk", name: "Day shift" });
    const page = await newPage(t, options);
    const { found, check } = checker(t, page, look);
    await page.goto(`/console/desk/${escalation.id}#key=${key}`);
    await button(page, "Claim").waitFor();
    await check("open case");
    await baton.api("POST", `/v1/escalations/${escalation.id}/claim`, {});
    await button(page, "Take over…").click();
    await check("colleague's case");
    await button(page, "Take over").click();
    await page.getByRole("radio", { name: "Approved" }).check();
    await check("own case");
    await button(page, "Resolve").click();
    await sees(page, "What followed");
    await check("resolved case");
    assert.deepEqual(found, []);
  });

  test(`the widget is accessible: ${look}`, async (t) => {
    const id = await converse([], undefined, "booking");
    const { token } = await baton.api("POST", `/v1/conversations/${id}/tokens`, {});
    const page = await newPage(t, { ...options, visits: [siteUrl()] });
    const { found, check } = checker(t, page, look);
    const answer = (body) => baton.api("POST", `/v1/conversations/${id}/messages`, body);
    await page.goto(`${siteUrl()}/?${new URLSearchParams({ id, token })}`);
    await button(page, "Morning").click({ trial: true });
    await check("widget controls");
    await answer({ action: { id: "morning" } });
    await sees(page, "What is your PIN?");
    await check("widget masked answer");
    await answer({ text: "4821" });
    await button(page, "Start again").waitFor();
    await check("widget ended");
    assert.deepEqual(found, []);
  });
}
