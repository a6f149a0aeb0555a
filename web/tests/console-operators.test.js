// Finding conversations, following a figure to its rows, and keeping the reader's place.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  baton,
  button,
  converse,
  enter,
  example,
  heading,
  region,
  sees,
  serveConsole,
  signedIn,
} from "./console-support.js";

const VERIFY = ["kim@example.org", "482913"];
const LARGE_REFUND = ["I want a refund", ...VERIFY, "A-2002"];
const refill = (medicine) => ["I need to refill my prescription", medicine, "3 April 1980"];

serveConsole(() => ["--mocks", ...["clinic", "library", "support-desk"].map(example)]);

const rows = (page) => page.locator("tbody tr");
const say = (id, text) => baton.api("POST", `/v1/conversations/${id}/messages`, { text });
const top = async (locator) => Math.round((await locator.boundingBox()).y);

async function whenLoaded(page) {
  await page.waitForFunction(() => document.querySelector("main .card") && !document.querySelector(".loading"));
}

/** The page asks for nothing by a timer, so whatever it shows from now on was pushed to it. */
async function stopTimers(page) {
  await page.evaluate(() => (window.setTimeout = window.setInterval = () => 0));
}

/** Runs `open`, and waits until the page that it opens is following its stream. */
async function following(page, open) {
  await Promise.all([page.waitForResponse(/\/(events|activity)$/), open()]);
  await whenLoaded(page);
}

test("each figure of the overview opens as many rows as it counts", async (t) => {
  await converse(refill("Naproxen"), undefined, "clinic");
  await converse(refill("Codeine"), undefined, "clinic");
  await converse(["blorp zonk", "hello"], undefined, "clinic");
  await converse(["I want to appeal a fine of $4", "M-55215521552155215521-X"], undefined, "library");
  await converse([...LARGE_REFUND.slice(0, 3), "banana split", "A-2002"], undefined, "support-desk");
  const page = await signedIn(t);
  const expected = {
    "": {
      Conversations: 5,
      Turns: 15,
      "Not understood": 2,
      Errors: 2,
      Handoffs: 4,
      "Failed handoffs": 2,
      Escalations: 1,
    },
    clinic: {
      Conversations: 3,
      Turns: 8,
      "Not understood": 1,
      Errors: 1,
      Handoffs: 1,
      "Failed handoffs": 1,
      Escalations: 0,
    },
  };
  for (const [project, figures] of Object.entries(expected)) {
    await page.goto(`/console?project=${project}`);
    for (const [title, count] of Object.entries(figures)) {
      await region(page, title)
        .getByRole("link", { name: String(count), exact: true })
        .click();
      await whenLoaded(page);
      assert.equal(await rows(page).count(), count, `${title} of ${project || "all"}`);
      await page.goBack();
    }
  }

  await page.getByRole("link", { name: "Welcome → Pharmacy" }).click();
  await whenLoaded(page);
  assert.deepEqual(await rows(page).locator(".sentence").allInnerTexts(), ["Welcome began a handoff to Pharmacy."]);
  await page.goto("/console/conversations");
  await whenLoaded(page);
  const turns = await rows(page).locator("td:nth-child(6)").allInnerTexts();
  assert.equal(
    turns.reduce((sum, own) => sum + Number(own), 0),
    expected[""].Turns,
  );
});

test("a failed remote handoff is filtered as failed, and its turn says why", async (t) => {
  await converse(refill("Codeine"), "no-pharmacy", "clinic");
  const page = await signedIn(t);
  await page.goto("/console/traces?user_id=no-pharmacy&outcome=success");
  await sees(page, "No event matches");
  await page.goto("/console/traces?user_id=no-pharmacy&type=handoff&outcome=error");
  await sees(rows(page), "Welcome began a handoff to Pharmacy, which failed.");
  await page.goto("/console/traces/turns?user_id=no-pharmacy&outcome=error");
  await sees(rows(page), "The handoff to Pharmacy failed: it could not be reached.");
});

test("a message that was not understood is listed, and opens its conversation at that turn", async (t) => {
  await converse([...Array(12).fill("hello"), "<b>purple</b> monkey", "hello"], "puzzled", "clinic");
  const page = await signedIn(t);
  await page.goto("/console/traces/turns?user_id=puzzled&outcome=not_understood");
  await sees(rows(page), "<b>purple</b> monkey");
  await rows(page).getByRole("link").click();
  const marked = page.locator(".lanes [aria-current]").first();
  assert.match(await marked.innerText(), /<b>purple/);
  assert.ok((await top(marked)) < page.viewportSize().height);
});

test("a conversation is found by its words or its short id, and its row has a preview", async (t) => {
  const id = await converse(["hello", "The Teapot from jo@example.org arrived cracked"], "potter", "library");
  const page = await signedIn(t);
  await page.goto("/console/conversations?user_id=potter");
  await sees(rows(page), "hello");
  const shortId = await rows(page).getByRole("link").innerText();

  await page.getByRole("link", { name: "Conversations", exact: true }).click();
  for (const [query, preview] of [
    ["crack teapot", "The Teapot from email arrived cracked"],
    [shortId, "hello"],
    [id, "hello"],
  ]) {
    await enter(page, "Search", query);
    await whenLoaded(page);
    assert.deepEqual(await rows(page).locator(".said").allInnerTexts(), [preview], query);
    assert.equal(await rows(page).getByRole("link").getAttribute("title"), id);
  }
  await enter(page, "Search", "jo@example.org");
  await sees(page, "protected values cannot be found");
});

test("a search goes on past pages on which it found nothing yet", async (t) => {
  await converse(["My gramophone is silent"], undefined, "library");
  const page = await signedIn(t);
  const isFirstPage = (url) =>
    url.pathname === "/v1/conversations" && url.searchParams.has("q") && !url.searchParams.has("cursor");
  await page.route(isFirstPage, (route) => route.fulfill({ json: { data: [], next_cursor: String(2n ** 63n - 1n) } }));
  await page.goto("/console/conversations?q=gramophone");
  await sees(rows(page), "My gramophone is silent");
});

test("Back returns to the same row of a long list, though newer ones have come", async (t) => {
  for (let count = 0; count < 70; count += 10)
    await Promise.all(Array.from({ length: 10 }, () => converse([], "reader", "library")));
  const page = await signedIn(t);
  await page.goto("/console/conversations?user_id=reader");
  await button(page, "Show more").click();
  const row = page.getByTitle(await rows(page).nth(60).getByRole("link").getAttribute("title"));
  await row.evaluate((link) => link.scrollIntoView({ block: "center" }));
  const before = await top(row);
  await row.click();
  await heading(page, "Transcript").waitFor();
  await Promise.all([1, 2, 3].map(() => converse([], "reader", "library")));

  await page.goBack();
  await row.and(page.locator(":focus")).waitFor();
  assert.equal(await top(row), before);
  assert.equal(await rows(page).count(), 73);
});

test("a conversation is pushed its new turns, which leave the reader's place alone, as Back does", async (t) => {
  const id = await converse(["I want a refund for A-1001", ...VERIFY], undefined, "support-desk");
  const page = await signedIn(t, { viewport: { width: 1280, height: 640 } });
  await following(page, () => page.goto(`/console/conversations/${id}`));
  await page.getByText("Handoff", { exact: true }).last().click();
  const receipt = region(page, "What crossed").last();
  await receipt.waitFor();
  const transcript = page.getByRole("group", { name: "Messages and handoffs" });
  await page.waitForFunction((box) => box.scrollTop > 0, await transcript.elementHandle());
  const offset = () => transcript.evaluate((box) => box.scrollTop);
  const before = await offset();

  await stopTimers(page);
  // This answer marks the open receipt, which is then drawn again.
  await say(id, "It is a-1001.");
  await sees(page, "Refunds asks again for order_number");
  assert.equal(await offset(), before);

  await page.getByRole("link", { name: "Filter" }).click();
  await heading(page, "Traces").waitFor();
  await page.goBack();
  await sees(page, "Refunds asks again for order_number");
  assert.equal(await offset(), before);
});

test("viewing as an agent takes in a new turn without starting over", async (t) => {
  const id = await converse(Array(8).fill("hello"), undefined, "clinic");
  const page = await signedIn(t);
  await following(page, () => page.goto(`/console/conversations/${id}?as=Welcome`));
  const view = page.getByRole("group", { name: "What Welcome could see" });
  await view.evaluate((box) => box.scrollTo(0, 300));
  await say(id, "good morning");
  await sees(view, "good morning");
  assert.equal(await view.evaluate((box) => box.scrollTop), 300);
});

test("a followed list is pushed new rows, and holds still while it is being read", async (t) => {
  await converse(LARGE_REFUND, "watched", "support-desk");
  const page = await signedIn(t);
  await following(page, () => page.goto("/console/traces?user_id=watched&live=1"));
  await stopTimers(page);
  await converse(["hello"], "watched", "library");
  await sees(rows(page).first(), "small talk");

  const row = page.getByText("Verifier asked for email.");
  await row.scrollIntoViewIfNeeded();
  const before = await top(row);
  await converse(["blorp zonk"], "watched", "library");
  await button(page, "Paused. Show the newest").waitFor();
  assert.equal(await top(row), before);
  await button(page, "Paused. Show the newest").click();
  await sees(rows(page).first(), "did not understand the message");
});

test("a conversation says when its updates have stalled, and catches up", async (t) => {
  const id = await converse(["hello"], undefined, "library");
  const page = await signedIn(t, { refusals: [503] });
  await following(page, () => page.goto(`/console/conversations/${id}`));
  await page.route(`**/v1/conversations/${id}`, (route) =>
    route.fulfill({ status: 503, json: { detail: "it is down" } }),
  );
  await say(id, "good evening");
  await sees(page, "Live updates have stalled");
  await page.unrouteAll();
  await sees(region(page, "Transcript"), "good evening");
});
