// Playwright drives only its own build of Firefox, so this uses Puppeteer, which drives the one that users have.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import puppeteer from "puppeteer-core";
import { startBaton, writeProject } from "./support.js";

const LOCKERS = `
AGENT: Lockers
GOAL: "Unlock a locker"
FLOW:
  size:
    REASONING: false
    RESPOND: "**Which** locker?"
      ACTIONS:
        - BUTTON: "Small" -> small
    ON_ACTION:
      small:
        THEN: code
  code:
    REASONING: false
    GATHER:
      - pin:
        prompt: "What is your PIN?"
        type: string
        sensitive: true
    THEN: done
  done:
    REASONING: false
    RESPOND: "It is open. See [the map](https://shop.example/map)."
    THEN: COMPLETE
`;

test("the widget holds a conversation in Firefox", { timeout: 180_000 }, async (t) => {
  let html = "";
  const site = createServer((_, response) => response.writeHead(200, { "Content-Type": "text/html" }).end(html));
  await once(site.listen(0, "127.0.0.1"), "listening");
  t.after(() => site.close().closeAllConnections());
  const origin = `http://127.0.0.1:${site.address().port}`;
  const settings = `name = "lockers"\n[frontend]\norigins = ["${origin}"]`;
  const baton = await startBaton([writeProject({ "baton.toml": settings, "agents/all.agent.abl": LOCKERS })]);
  t.after(() => baton.stop());
  const { id } = await baton.api("POST", "/v1/conversations", { project: "lockers" });
  const { token } = await baton.api("POST", `/v1/conversations/${id}/tokens`, {});
  html = `<!doctype html><script src="${baton.url}/baton-chat.js"></script><baton-chat conversation="${id}" token="${token}">`;

  const executablePath = process.env.FIREFOX ?? "/usr/bin/firefox-esr";
  const browser = await puppeteer.launch({ browser: "firefox", executablePath, timeout: 120_000 });
  t.after(() => browser.close());
  const page = await browser.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  const part = (selector) =>
    page.waitForFunction(
      (selector) => document.querySelector("baton-chat")?.shadowRoot?.querySelector(selector),
      { polling: 50 },
      selector,
    );
  const shown = () => page.$$eval("baton-chat >>> .text", (all) => all.map(({ textContent }) => textContent));

  await page.goto(origin);
  await (await part(".actions button:enabled")).click();
  await (await part(".composer input[type=password]:not([hidden])")).type("4821");
  await page.keyboard.press("Enter");
  await part(".next-step:not([hidden])");
  const expected = ["Which locker?", "Small", "What is your PIN?", "••••••", "It is open. See the map."];
  assert.deepEqual(await shown(), expected);

  await page.reload();
  await part(".next-step:not([hidden])");
  assert.deepEqual(await shown(), expected);
  await part('.rich a[href="https://shop.example/map"]');
  assert.deepEqual(faults, []);
});
