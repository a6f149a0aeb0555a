// Two support agents work one queue.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  baton,
  button,
  converse,
  enter,
  example,
  heading,
  newPage,
  region,
  sees,
  serveConsole,
  signedIn,
} from "./console-support.js";
import { writeProject } from "./support.js";

const LARGE_REFUND = ["I want a refund", "kim@example.org", "482913", "A-2002"];
const PHONE = "+1 415 555 0100";

const claims = (name, settings = "") => ({
  "baton.toml": `name = "${name}"\n${settings}`,
  "mocks.yaml": "tools:\n  pay: {reference: P-1}",
  "agents/claims.agent.abl": `
AGENT: Claims
GOAL: "Take a claim"
TOOLS:
  pay(amount: number) -> {reference: string}
    description: "Pay a claim"
    confirm: never
FLOW:
  ask:
    REASONING: false
    GATHER:
      - amount:
        type: number
    THEN: settle
  settle:
    REASONING: false
    CALL: pay(amount)
    RESPOND: "Paid."
    THEN: COMPLETE
ESCALATE:
  triggers:
    - WHEN: amount >= 1000
      REASON: "A very large claim"
      PRIORITY: critical
    - WHEN: amount > 0
      REASON: "A small claim"
      PRIORITY: low
  context_for_human: [amount]
  on_human_complete:
    - IF decision == "paid_in_full": GOTO settle
`,
});

serveConsole(() => [
  "--mocks",
  example("support-desk"),
  writeProject(claims("claims")),
  writeProject(claims("backlog")),
  writeProject(claims("locked", "[desk]\nread_protected = false")),
]);

/** Signs in with a new key that has the role `desk`, at `path`. */
async function supportAgent(t, name, path = "/desk", options = {}) {
  const { key } = await baton.api("POST", "/v1/keys", { role: "desk", name });
  const page = await newPage(t, options);
  await page.goto(`/console${path}#key=${key}`);
  await heading(page, "Desk").waitFor();
  return Object.assign(page, { key });
}

async function newCase(texts = LARGE_REFUND, project = "support-desk", customer = undefined) {
  const conversation = await converse(texts, customer, project);
  const [{ id }] = (await baton.api("GET", `/v1/escalations?conversation_id=${conversation}`)).data;
  const messages = `/v1/conversations/${conversation}/messages`;
  return {
    id,
    conversation,
    path: `/desk/${id}`,
    customerSays: (text) => baton.api("POST", messages, { text }),
    transcript: async () => (await baton.api("GET", messages)).data.map(({ text }) => text),
  };
}

const replyBox = (page) => page.getByLabel(/^Reply as/);
const thread = (page) => page.getByRole("log");
const entries = (page, stage) => region(page, stage).getByRole("link");

async function claim(page) {
  await button(page, "Claim").click();
  await replyBox(page).waitFor();
}

/** A support agent who holds a new refund case. */
async function holding(t, options) {
  const refund = await newCase();
  const page = await supportAgent(t, "Day shift", refund.path, options);
  await claim(page);
  return { page, refund };
}

async function decide(page, label, words) {
  await page.getByRole("radio", { name: label }).check();
  if (words) await page.getByLabel("In your own words").fill(words);
  await button(page, "Resolve").click();
}

async function audited(id) {
  const { data } = await baton.api("GET", `/v1/audit?subject=${id}`);
  return data.map(({ action, actor_name }) => `${action.replace("escalation.", "")} by ${actor_name}`);
}

/** Waits until the page has polled the case twice more. */
async function polled(page) {
  for (let round = 0; round < 2; round++) await page.waitForResponse(/\/messages\?/);
}

test("a colleague sees who has the case, and takes it over only on purpose", async (t) => {
  const { page: day, refund } = await holding(t);
  const night = await supportAgent(t, "Night shift", refund.path);
  await sees(region(night, "Case"), "Day shift has this case.");
  await sees(region(night, "With colleagues").locator("[aria-current]"), "Day shift");
  assert.equal(await replyBox(night).count(), 0);
  assert.equal(await button(night, "Resolve").or(button(night, "Take over")).count(), 0);
  await enter(day, "Reply as Day shift", "I am looking into it.");
  await sees(thread(night), "I am looking into it.");

  await replyBox(day).fill("half written");
  await button(night, "Take over…").click();
  await button(night, "Take over").click();
  await sees(day, "Night shift has this case.");
  assert.equal(await replyBox(day).count(), 0);
  await enter(night, "Reply as Night shift", "I will finish this.");
  await sees(thread(night), "I will finish this.");
  await decide(night, "Approved");
  await sees(day, "Night shift resolved it with the decision approved");
  assert.deepEqual(
    (await audited(refund.id)).filter((entry) => !entry.startsWith("read")),
    [
      "claimed by Day shift",
      "replied by Day shift",
      "taken_over by Night shift",
      "replied by Night shift",
      "resolved by Night shift",
    ],
  );
});

test("the slower of two claims gets no reply box, and a case can be given back", async (t) => {
  const { path } = await newCase();
  const day = await supportAgent(t, "Day shift", path);
  const night = await supportAgent(t, "Night shift", path, { refusals: [409] });
  await night.route("**/claim", (route) => claim(day).then(() => route.continue()), { times: 1 });
  const refusal = night.waitForResponse("**/claim");
  await button(night, "Claim").click();
  assert.equal((await refusal).status(), 409);
  await sees(night, "Day shift has this case.");
  assert.equal(await replyBox(night).count(), 0);

  await button(day, "Return to the queue").click();
  await claim(night);
});

test("the role desk opens cases and nothing else", async (t) => {
  const { conversation, path } = await newCase();
  const page = await supportAgent(t, "Day shift", `/conversations/${conversation}`);
  assert.equal(page.url(), `${baton.url}/console/desk`);
  assert.deepEqual(await page.getByRole("navigation").getByRole("link").allInnerTexts(), ["Desk", "API"]);
  await page.goto(`/console${path}`);
  await claim(page);
  // The example's policy keeps what was said to Reception from the desk.
  assert.doesNotMatch(await page.locator("main").innerText(), /Inspect|I want a refund/);
  for (const refused of [`/v1/conversations/${conversation}/messages`, "/v1/traces"])
    assert.equal((await page.request.get(refused)).status(), 403);

  const operator = await signedIn(t);
  await operator.goto(`/console${path}`);
  await operator.getByRole("link", { name: "Inspect" }).waitFor();
});

test("only the holder reads a phone number, each time on the record, and no one reads a card", async (t) => {
  const refund = await newCase();
  await refund.customerSays(`Call me on ${PHONE}. I paid with 4111 1111 1111 1111.`);
  const day = await supportAgent(t, "Day shift", refund.path);
  const night = await supportAgent(t, "Night shift", refund.path);
  await sees(thread(day), "Call me on phone.");
  await claim(day);
  await sees(thread(day), `Call me on ${PHONE}. I paid with card.`);
  await sees(night, "Day shift has this case.");
  assert.doesNotMatch(await night.content(), /555 0100|4111/);

  const before = await audited(refund.id);
  assert.ok(before.includes("read by Day shift") && !before.includes("read by Night shift"), String(before));
  await polled(day);
  assert.deepEqual(await audited(refund.id), before);
  await refund.customerSays("Or write to kim.work@example.org");
  await sees(thread(day), "kim.work@example.org");
  assert.deepEqual(await audited(refund.id), [...before, "read by Day shift"]);

  await button(day, "Return to the queue").click();
  await button(day, "Claim").waitFor();
  assert.doesNotMatch(await day.content(), /555 0100|kim\.work/);
});

test("a project that turns reading off keeps the lock, and says so", async (t) => {
  const { path, customerSays } = await newCase(["40"], "locked");
  await customerSays(`Call me on ${PHONE}.`);
  const page = await supportAgent(t, "Day shift", path);
  await claim(page);
  await sees(thread(page), "Call me on phone.");
  await sees(page, "This project keeps names and contact details locked.");
});

test("the agent's decisions are offered, and what followed stays on the case", async (t) => {
  const { page, refund } = await holding(t);
  assert.deepEqual(await page.locator(".decisions label:visible").allInnerTexts(), ["Approved", "Something else"]);
  await decide(page, "Approved");
  await region(page, "What followed").waitFor();
  await page.reload();
  assert.match(await region(page, "What followed").innerText(), /Shall I refund \$620[^]*went on with Refunds/);
  await refund.customerSays("yes");
  assert.match((await refund.transcript()).join("\n"), /I have refunded/);
});

test("an approval that is typed with a capital still pays, and other words are shown to refuse", async (t) => {
  for (const [words, followed] of [
    ["Approved", "Shall I refund"],
    ["too late", "was not approved"],
  ]) {
    const { page } = await holding(t);
    await decide(page, "Something else", words);
    await sees(region(page, "What followed"), followed);
  }
});

test("what followed names each tool that ran, or says that no rule took the decision", async (t) => {
  for (const [decision, words, followed] of [
    ["Paid in full", "", /Called pay succeeded\s+Claims said: Paid\.[^]*The conversation ended/],
    ["Something else", "payed", /The agent has no rule for this decision/],
  ]) {
    const page = await supportAgent(t, "Day shift", (await newCase(["40"], "claims")).path);
    await claim(page);
    await decide(page, decision, words);
    assert.match(await region(page, "What followed").innerText(), followed);
  }
});

test("the newest message stays in view while a long reply is written", async (t) => {
  const { page, refund } = await holding(t);
  for (const text of ["Hello?", "Anyone?", "Still waiting"]) await refund.customerSays(text);
  await sees(thread(page), "Still waiting");
  await replyBox(page).fill("one\ntwo\nthree\nfour\nfive\nsix");
  await refund.customerSays("One more thing");
  await sees(thread(page), "One more thing");
  const last = await thread(page).locator(".message").last().boundingBox();
  assert.ok(last.y + last.height < (await replyBox(page).boundingBox()).y);
});

test("a critical case is at the top of a long queue, which is counted and filtered", async (t) => {
  await newCase();
  for (let number = 1; number <= 55; number++) await converse(["40"], `patient-${number}`, "backlog");
  await converse(["5000"], "in-a-hurry", "backlog");
  const [day, night] = [await supportAgent(t, "Day shift"), await supportAgent(t, "Night shift")];
  await sees(entries(day, "Waiting").first(), "in-a-hurry");

  for (const page of [day, night]) await page.getByLabel("Project").selectOption("backlog");
  await sees(day, "56 waiting · 0 yours · 0 with colleagues");
  const [first, second, third] = await entries(day, "Waiting").allInnerTexts();
  assert.match(first, /in-a-hurry\s+critical\s+A very large claim\s+backlog\s+Due in 24 h/);
  assert.match(second + third, /patient-1\s[^]*patient-2\s/);

  await button(day, "Show more").click();
  await entries(day, "Waiting").filter({ hasText: "patient-55" }).click();
  await sees(region(day, "Case"), "patient-55");
  assert.equal(await entries(day, "Waiting").count(), 56);
  await claim(day);
  await sees(day, "55 waiting · 1 yours · 0 with colleagues");
  await sees(night, "55 waiting · 0 yours · 1 with colleagues");
  assert.equal(await region(night, "Waiting").locator(".tally").innerText(), "55");

  for (const page of [day, night]) await page.getByLabel("Show").selectOption("Mine");
  await sees(night, "You hold no case.");
  await day.reload();
  await sees(entries(day, "Mine"), "patient-55");
  assert.equal(await region(day, "Queue").getByRole("link").count(), 1);
});

test("a customer's replies are unread until their holder opens the case", async (t) => {
  const { page: day, refund } = await holding(t);
  await day.goto("/console/desk");
  const night = await supportAgent(t, "Night shift", refund.path);
  await refund.customerSays("Any news?");
  await refund.customerSays("Hello?");
  await sees(thread(night), "Hello?");
  await polled(night);
  await sees(entries(day, "Mine"), "2 unread");
  await entries(day, "Mine").click();
  await region(day, "Mine").getByText("unread").waitFor({ state: "detached" });
});

test("a reply of several lines is kept as a draft until it is sent", async (t) => {
  const { page, refund } = await holding(t);
  await replyBox(page).fill("Hello,");
  await replyBox(page).press("Shift+Enter");
  await replyBox(page).pressSequentially("I am on it.");
  await refund.customerSays("Thank you");
  await sees(thread(page), "Thank you");
  await entries(page, "Waiting").first().click();
  await button(page, "Claim").waitFor();
  await page.goBack();
  await page.reload();
  assert.equal(await replyBox(page).inputValue(), "Hello,\nI am on it.");
  await decide(page, "Approved");
  await sees(page, "Your reply has not been sent");

  await replyBox(page).press("Enter");
  await sees(thread(page), "I am on it.");
  assert.equal((await refund.transcript()).at(-1), "Hello,\nI am on it.");
  await page.reload();
  assert.equal(await replyBox(page).inputValue(), "");
});

test("a reply whose answer was lost arrives once, and the same words can be sent again on purpose", async (t) => {
  const { page, refund } = await holding(t, { refusals: [502] });
  const loseAnswer = (route) => route.fetch().then(() => route.fulfill({ status: 502, body: "" }));
  const copies = async () => (await refund.transcript()).filter((text) => text === "On its way.").length;
  const send = async () => {
    await replyBox(page).press("Enter");
    await page.waitForFunction(() => !document.querySelector("textarea").value);
  };
  await page.route("**/messages", loseAnswer, { times: 1 });
  await enter(page, "Reply as Day shift", "On its way.");
  await sees(page, "Send it again");
  await page.reload();
  await send();
  assert.equal(await copies(), 1);
  await replyBox(page).fill("On its way.");
  await send();
  assert.equal(await copies(), 2);
});

test("signing out forgets the drafts", async (t) => {
  const { page } = await holding(t, { refusals: [401] });
  await replyBox(page).fill("half written");
  await button(page, "Sign out").click();
  await enter(page, "API key", page.key);
  assert.equal(await replyBox(page).inputValue(), "");
});

test("a case's context reads as labels and values", async (t) => {
  const { page } = await holding(t);
  const brief = await page.locator(".brief").innerText();
  assert.match(brief, /Order number\s+A-2002[^]*Found\s+yes[^]*Days since delivery\s+\d/);
  assert.doesNotMatch(brief, /[{}"]/);
});

test("an erased case leaves every screen, with its draft", async (t) => {
  const { conversation, path } = await newCase(LARGE_REFUND, "support-desk", "to-be-forgotten");
  const day = await supportAgent(t, "Day shift", path, { refusals: [404] });
  await claim(day);
  await replyBox(day).fill("half written");
  const night = await supportAgent(t, "Night shift");
  await sees(night, "to-be-forgotten");
  const inspector = await signedIn(t, { refusals: [404] });
  await inspector.goto(`/console/conversations/${conversation}`);
  await sees(inspector, "A-2002");

  await baton.api("DELETE", `/v1/conversations/${conversation}`);
  await sees(day, "This case is gone");
  await sees(inspector, "Not found");
  for (const page of [day, night, inspector]) {
    await page.getByText("to-be-forgotten").waitFor({ state: "detached" });
    assert.doesNotMatch(await page.locator("main").innerText(), /A-2002|stalled/);
  }
  assert.doesNotMatch(await day.evaluate(() => JSON.stringify({ ...sessionStorage })), /half written/);
});

test("the draft of a case that is erased off the screen goes too", async (t) => {
  const { page, refund } = await holding(t, { refusals: [404] });
  await replyBox(page).fill("half written");
  await page.getByRole("link", { name: "API" }).click();
  await baton.api("DELETE", `/v1/conversations/${refund.conversation}`);
  await page.getByRole("link", { name: "Desk", exact: true }).click();
  await page.waitForFunction(() => !JSON.stringify({ ...sessionStorage }).includes("half written"));
});
