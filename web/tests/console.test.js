import assert from "node:assert/strict";
import { test } from "node:test";
import {
  baton,
  button,
  converse,
  enter,
  heading,
  newKey,
  newPage,
  region,
  sees,
  serveConsole,
  signedIn,
} from "./console-support.js";
import { writeProject } from "./support.js";

const [CARD, EMAIL, PASSPHRASE] = ["4111 1111 1111 1111", "kim@example.org", "marmalade sandwich"];
const SECRET = /4111 ?1111 ?1111|kim(@|%40)example|marmalade/;

/** Hostile text that says where it was put. */
const markup = (place) => `<img src=x onerror=alert(1)><script>alert(2)</script><b>${place}</b>`;

const SHOP = {
  "baton.toml": `name = "shop"\nentry = "Reception"\n[desk]\nreveal = ["passphrase"]`,
  "agents/shop.agent.abl": `
SUPERVISOR: Reception
GOAL: "Send the customer on"
BEHAVIOR:
  role: router
INTENTS:
  refund: "The customer wants a refund."
MEMORY:
  session:
    - branch
ON_START:
  - RESPOND: "Welcome. ${markup("greeting")}"
GATHER:
  item:
    PROMPT: "Which item?"
    TYPE: text
  order_number:
    PROMPT: "Which order?"
HANDOFF:
  - TO: Refunds
    WHEN: intent.category == "refund" AND order_number IS SET
    PASS: [item]
    SUMMARY: "Wants a refund at {{branch}}."
    HISTORY: none

AGENT: Refunds
GOAL: "Refund an order"
MEMORY:
  session:
    - item
FLOW:
  order:
    REASONING: false
    GATHER:
      - order_number:
        prompt: "What is the order number?"
    THEN: identify
  identify:
    REASONING: false
    GATHER:
      - passphrase:
        prompt: "What is your passphrase?"
        sensitive: true
    THEN: offer
  offer:
    REASONING: false
    RESPOND: "What shall I do?"
      ACTIONS:
        - BUTTON: "Ask a person" -> person
    ON_ACTION:
      person:
        THEN: review
  review:
    REASONING: false
    ESCALATE: "Needs approval ${markup("reason")}"
  pay:
    REASONING: false
    RESPOND: "Your refund is on its way."
    THEN: COMPLETE
ESCALATE:
  context_for_human: [item, passphrase]
  on_human_complete:
    - IF decision == "approved": GOTO pay
    - IF always: COMPLETE
`,
};
const WORKSHOP = {
  "baton.toml": `entry = "Counter"`,
  "agents/workshop.agent.abl": `
SUPERVISOR: Counter
GOAL: "Get a quote"
MEMORY:
  session:
    - quote
HANDOFF:
  - TO: Quotes
    WHEN: quote IS NOT SET
    RETURN: true
    ON_RETURN:
      action: continue
      MAP:
        price: quote
COMPLETE:
  - WHEN: quote IS SET
    RESPOND: "That is all."

AGENT: Quotes
GOAL: "Quote for a service"
MEMORY:
  session:
    - price
DELEGATE:
  - TO: Pricer
    PURPOSE: "Price the work"
    RETURNS:
      total: price
FLOW:
  ask:
    REASONING: false
    DO:
      - DELEGATE: Pricer
    THEN: tell
  tell:
    REASONING: false
    RESPOND: "It costs {{price}}."
    THEN: COMPLETE

AGENT: Pricer
GOAL: "Price work"
MEMORY:
  session:
    - total
FLOW:
  add_up:
    REASONING: false
    SET: total = 70
    THEN: COMPLETE
`,
};
const TO_HANDOFF = ["I want a refund", "kettle", "A-1001"];
const TO_DESK = [...TO_HANDOFF, "A-1001", PASSPHRASE, "Ask a person"];

serveConsole(() => [writeProject(SHOP)]);

/** Visits every page that can show an escalated conversation, with all its disclosures open. */
async function* tour(page, id) {
  const [escalation] = (await baton.api("GET", `/v1/escalations?conversation_id=${id}`)).data;
  const pages = {
    overview: "/",
    conversations: "/conversations",
    conversation: `/conversations/${id}`,
    view: `/conversations/${id}?as=Refunds`,
    traces: `/traces?conversation_id=${id}`,
    playground: `/playground?conversation=${id}`,
    desk: `/desk/${escalation.id}`,
    projects: "/projects",
    project: "/projects?name=shop",
    api: "/api?q=traces",
  };
  for (const [name, path] of Object.entries(pages)) {
    await page.goto(`/console${path}`);
    await page.waitForFunction(() => document.querySelector("main .card") && !document.querySelector(".loading"));
    await page.locator("details").evaluateAll((all) => {
      const open = (details) =>
        new Promise((done) => Object.assign(details, { open: true }).addEventListener("toggle", done));
      return Promise.all(all.map(open));
    });
    yield [name, await page.locator("main").innerText()];
  }
}

test("the printed link signs in, and the key is kept nowhere", async (t) => {
  const page = await newPage(t, { refusals: [401] });
  await page.goto(baton.output().match(/http\S+#key=\S+/)[0]);
  await heading(page, "Overview").waitFor();
  assert.equal(page.url(), `${baton.url}/console`);
  assert.ok(!JSON.stringify(await page.context().storageState()).includes(baton.key));
  await page.goBack();
  assert.equal(page.url(), "about:blank");

  await page.goto("/console/traces");
  await heading(page, "Traces").waitFor();
  await button(page, "Sign out").click();
  await heading(page, "Sign in").waitFor();
  await page.reload();
  await heading(page, "Sign in").waitFor();
});

test("the form refuses a bad key and a chat key, and an operator gets no further than the API allows", async (t) => {
  const page = await newPage(t, { refusals: [401, 403] });
  await page.goto("/console/projects#key=wrong");
  await sees(page, "The link did not sign you in");
  await enter(page, "API key", "not-a-key");
  await sees(page.getByRole("alert"), "That key is unknown");
  await enter(page, "API key", (await newKey("chat")).key);
  await sees(page.getByRole("alert"), "That is a chat key");
  await enter(page, "API key", (await newKey("operator")).key);
  await sees(page, "This is for admins");
});

test("revoking the key returns its console to the sign-in form", async (t) => {
  const { id, key } = await newKey("operator");
  const page = await signedIn(t, { key, refusals: [401] });
  await page.getByRole("link", { name: "Desk" }).click();
  await heading(page, "Waiting").waitFor();
  await baton.api("DELETE", `/v1/keys/${id}`);
  await heading(page, "Sign in").waitFor();
});

test("the API docs need no key", async (t) => {
  const page = await newPage(t, { refusals: [401] });
  await page.goto("/console/api");
  await page.getByText("Start a conversation", { exact: true }).click();
  await sees(page, "An IANA zone name.");
});

test("an operator holds a conversation with a handoff in the playground", async (t) => {
  const page = await signedIn(t, await newKey("operator"));
  await page.getByRole("link", { name: "Playground" }).click();
  await enter(page, "Project", "shop");
  await sees(page, "Welcome.");
  for (const text of TO_HANDOFF) await enter(page, "Message", text);
  await sees(region(page, "Chat"), "What is the order number?");
  await sees(region(page, "Trace"), "Reception began a handoff to Refunds.");

  const inputType = () => page.getByLabel("Message", { exact: true }).getAttribute("type");
  await enter(page, "Message", "A-1001");
  await sees(page, "What is your passphrase?");
  assert.equal(await inputType(), "password");
  await enter(page, "Message", PASSPHRASE);
  await button(page, "Ask a person").click();
  await sees(region(page, "Chat"), /^escalated$/);
  assert.equal(await inputType(), "text");
});

test("the playground answers only the question that it shows", async (t) => {
  const id = await converse(TO_DESK.slice(0, 4));
  const page = await signedIn(t, { refusals: [409] });
  await page.goto(`/console/playground?conversation=${id}`);
  await sees(page, "What is your passphrase?");
  await page.route(
    (url) => url.pathname.endsWith("/messages") && !url.search,
    async (route) => {
      await baton.api("POST", `/v1/conversations/${id}/messages`, { text: PASSPHRASE });
      await route.continue();
    },
  );
  await enter(page, "Message", PASSPHRASE);
  await sees(page.getByRole("alert"), "written before the reply");
  await sees(page, "What shall I do?");
  assert.equal(await page.getByLabel("Message", { exact: true }).inputValue(), "");
});

test("two clicks tell why a summary had a gap and why an agent asked again", async (t) => {
  await converse(TO_HANDOFF, "asked-twice");
  const page = await signedIn(t);
  await page.goto("/console/conversations?user_id=asked-twice");
  await page.getByRole("link", { name: "conv_" }).click();
  await page.getByText("asks again", { exact: true }).click();

  await sees(page, "The summary has a gap: branch was blank");
  await sees(page, "Refunds asks again for order_number");
  assert.match(await region(page, "Why this route").innerText(), /classifier[^]*intent\.category == "refund"/);
  assert.match(await region(page, "What crossed").innerText(), /Wants a refund at[^]*item\s+kettle/);
  assert.match(
    await region(page, "What was withheld").innerText(),
    /order_number\s+It is the customer's answer[^]*6 messages/,
  );
});

test("each agent has a lane, and viewing as one hides what it could not see", async (t) => {
  const page = await signedIn(t);
  await page.goto(`/console/conversations/${await converse(TO_HANDOFF)}`);
  const transcript = region(page, "Transcript");
  const [first, second] = await Promise.all(
    ["Which order?", "What is the order number?"].map((text) => transcript.getByText(text).boundingBox()),
  );
  assert.ok(first.x + first.width < second.x);
  assert.match(await transcript.innerText(), /A-1001\s+Handoff[^]*What is the order number/);

  await transcript.getByText("Handoff", { exact: true }).click();
  await page.getByRole("link", { name: "View as Refunds" }).click();
  await heading(page, "Its thread").waitFor();
  assert.match(await transcript.innerText(), /kettle[^]*What is the order number/);
  assert.doesNotMatch(await transcript.innerText(), /Welcome|I want a refund|A-1001/);

  await page.getByLabel("View as").selectOption("Everyone");
  await sees(transcript, "A-1001");
});

test("a receipt shows what crossed beside its context", async (t) => {
  const page = await signedIn(t);
  const extra = {
    carried: [{ key: "amount", in: "queue" }],
    queue: "over_900",
    metadata: { region: "north" },
    userInfo: { tier: "gold" },
    memory: ["user.tier"],
  };
  await page.route("**/v1/traces?*", async (route) => {
    const json = await (await route.fetch()).json();
    for (const { type, data } of json.data) if (type === "escalation") Object.assign(data, extra);
    await route.fulfill({ json });
  });
  await page.goto(`/console/conversations/${await converse(TO_DESK)}`);
  await page.getByText("Escalation", { exact: true }).click();
  assert.match(
    await region(page, "What crossed").last().innerText(),
    /Queue: over_900[^]*region\s+north[^]*tier\s+gold\s+amount went into queue\.\s+Memory that it could write: user\.tier/,
  );
  await page.unrouteAll({ behavior: "wait" });
});

test("viewing as an agent lists the messages that it was given outside a crossing", async (t) => {
  const page = await signedIn(t);
  await page.route("**/view", async (route) => {
    const json = await (await route.fetch()).json();
    json.messages.push({ turn: 4, role: "tool", agent: "Refunds", text: "The customer declined.", crossed: false });
    json.received.push(
      { type: "transcript_fetched", turn: 3, data: { from: "Reception", to: "Refunds", messages: [[0, 1]] } },
      { type: "resume_intent", turn: 4, data: { to: "Refunds", messages: null } },
    );
    await route.fulfill({ json });
  });
  await page.goto(`/console/conversations/${await converse(TO_HANDOFF)}?as=Refunds`);
  await heading(page, "Its thread").waitFor();
  assert.deepEqual(await page.locator(".given h4").allTextContents(), [
    "Handoff from Reception, in turn 3",
    "Transcript from Reception, in turn 3",
    "A request to take up, in turn 4",
  ]);
  await sees(page.locator(".message.tool"), "The customer declined.");
});

test("a turn's replies and crossings are shown in the order that they happened", async (t) => {
  await baton.api("POST", "/v1/projects/workshop/versions", { files: WORKSHOP });
  const page = await signedIn(t);
  await page.goto(`/console/conversations/${await converse(["Quote me"], undefined, "workshop")}`);
  await sees(page, "That is all.");
  const steps = await page.locator(".lanes :is(.message p, .crossing-label strong)").allInnerTexts();
  assert.deepEqual(steps, ["Quote me", "Handoff", "Delegation", "Return", "It costs 70.", "Return", "That is all."]);
});

test("traces are followed live, with their filters in the address", async (t) => {
  const page = await signedIn(t);
  await page.getByRole("link", { name: "Traces" }).click();
  await enter(page, "Type", "handoff");
  await enter(page, "User id", "followed");
  await page.getByLabel("Follow live").check();
  assert.equal(new URL(page.url()).search, "?type=handoff&user_id=followed&live=1");
  await page.reload();
  await sees(page, "No event matches");

  const rows = page.locator("tbody tr");
  for (const index of [0, 1]) {
    await converse(TO_HANDOFF, "someone-else");
    await converse(TO_HANDOFF, "followed");
    await rows.nth(index).waitFor();
    assert.equal(await rows.count(), index + 1);
  }
  await rows.first().getByRole("link").click();
  await region(page, "What crossed").waitFor();
});

test("a long list is paged, and follows new conversations", async (t) => {
  await Promise.all(Array.from({ length: 51 }, () => converse([], "regular")));
  const page = await signedIn(t);
  const rows = page.locator("tbody tr");
  await page.goto("/console/conversations?user_id=regular&live=1");
  await button(page, "Show more").waitFor();
  assert.equal(await rows.count(), 50);
  await button(page, "Show more").click();
  await button(page, "Show more").waitFor({ state: "hidden" });
  assert.equal(await rows.count(), 51);
  await page.getByLabel("Follow live").scrollIntoViewIfNeeded();
  const newest = await converse([], "regular");
  await rows.first().getByTitle(newest).waitFor();
});

test("the overview and the graph count a project's traffic", async (t) => {
  const files = { ...SHOP, "baton.toml": `entry = "Reception"` };
  await baton.api("POST", "/v1/projects/counted.v2/versions", { files });
  await converse(TO_HANDOFF, undefined, "counted.v2");
  const page = await signedIn(t);
  await page.goto("/console?project=counted.v2&period=1h");
  await page.getByRole("img", { name: "Handoffs peaked at 1," }).waitFor();
  await sees(region(page, "Handoffs by route"), "Reception → Refunds");

  await page.getByRole("link", { name: "Projects" }).click();
  await page.getByRole("link", { name: "counted.v2" }).click();
  await page.getByRole("img", { name: "Reception to Refunds, handoff: 1" }).waitFor();
  await region(page, "Data flow").getByText("Refunds", { exact: true }).click();
  await sees(region(page, "Data flow"), "item, from Reception");
  await sees(region(page, "Versions"), "current");
});

test("a page says when it cannot load or has stalled, and recovers", async (t) => {
  const page = await signedIn(t, { refusals: [503] });
  const breakLists = () =>
    page.route("**/v1/escalations/counts", (route) => route.fulfill({ status: 503, json: { detail: "it is down" } }));
  await breakLists();
  await page.getByRole("link", { name: "Desk" }).click();
  await sees(page.getByRole("alert"), "It is down.");
  await page.unrouteAll();
  await button(page, "Try again").click();
  await heading(page, "Waiting").waitFor();

  await breakLists();
  await sees(page, "Live updates have stalled");
  await page.unrouteAll();
  await page.getByText("Live updates have stalled").waitFor({ state: "detached" });
});

test("markup appears as text on every page, and none is wider than a phone", async (t) => {
  const id = await converse(
    ["I want a refund", markup("field"), ...TO_DESK.slice(2), markup("message")],
    markup("user"),
  );
  const expected = {
    conversations: ["user"],
    conversation: ["user", "greeting", "field", "message", "reason"],
    view: ["field", "reason"],
    traces: ["field", "reason"],
    playground: ["greeting", "field", "message"],
    desk: ["field", "message", "reason"],
  };
  const page = await signedIn(t, { viewport: { width: 390, height: 800 } });
  for await (const [name, text] of tour(page, id)) {
    for (const place of expected[name] ?? []) assert.ok(text.includes(markup(place)), `${name} lacks the ${place}`);
    assert.equal(await page.locator("main :is(img, script, b)").count(), 0, name);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390, name);
  }
});

test("a protected value is on no page and in no response", async (t) => {
  const page = await signedIn(t);
  const responses = [];
  // A stream has no end to wait for, so its events are noted one by one.
  const devtools = await page.context().newCDPSession(page);
  devtools.on("Network.eventSourceMessageReceived", ({ data }) => responses.push(data));
  await devtools.send("Network.enable");
  await page.route(/\/v1\/(?!.*(events|activity)$)/, async (route) => {
    const response = await route.fetch();
    responses.push(`${route.request().url()} ${await response.text()}`);
    await route.fulfill({ response });
  });
  await page.goto("/console/playground?project=shop");
  await button(page, "New conversation").click();
  await sees(page, "Welcome.");
  const texts = [
    `I want a refund to ${CARD}`,
    `the kettle sent to ${EMAIL}`,
    ...TO_DESK.slice(2),
    `Write to ${EMAIL} about ${CARD}`,
  ];
  for (const text of texts) await enter(page, "Message", text);
  await sees(page.getByRole("log"), "Write to email about card");
  assert.doesNotMatch(await page.content(), SECRET);

  const id = new URL(page.url()).searchParams.get("conversation");
  const [escalation] = (await baton.api("GET", `/v1/escalations?conversation_id=${id}`)).data;
  // The project reveals it to the desk's API, and a console that has not claimed the case must not get it.
  assert.equal((await baton.api("GET", `/v1/escalations/${escalation.id}`)).context.passphrase, PASSPHRASE);
  for await (const [name] of tour(page, id)) {
    assert.doesNotMatch(await page.content(), SECRET, name);
  }
  await page.unrouteAll({ behavior: "wait" });
  for (const label of ["card", "email", "passphrase"])
    assert.match(responses.join(), new RegExp(`\\[\\[pii:${label}:`));
  assert.deepEqual(
    responses.filter((response) => SECRET.test(response)),
    [],
  );
});

test("signing out in one tab ends the other, even after a second sign-in", async (t) => {
  const first = await signedIn(t, { refusals: [401] });
  const second = await first.context().newPage();
  await second.goto(`/console#key=${baton.key}`);
  await heading(second, "Overview").waitFor();
  await button(first, "Sign out").click();
  await heading(first, "Sign in").waitFor();
  await heading(second, "Sign in").waitFor();
  await second.reload();
  await heading(second, "Sign in").waitFor();
});

test("a suspended tenant is told so, in an open page, on a reload and at sign-in", async (t) => {
  const key = `${baton.key}-late`;
  await baton.tenant("create", "late", "--key", key);
  const page = await signedIn(t, { key, refusals: [403] });
  await page.getByRole("link", { name: "Desk" }).click();
  await heading(page, "Waiting").waitFor();
  await baton.tenant("suspend", "late");
  await sees(page, "This tenant is suspended. Ask");
  await page.reload();
  await sees(page, "This tenant is suspended. Ask");
  await enter(page, "API key", key);
  await sees(page.getByRole("alert"), "This tenant is suspended. Ask");
});
