import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { connect, createServer as createTcpServer } from "node:net";
import { after, before, test } from "node:test";
import axe from "axe-core";
import { launchBrowser, startBaton, writeProject } from "./support.js";

const SHOP = `
SUPERVISOR: Reception
GOAL: "Send each rider to the right desk"
BEHAVIOR:
  role: router
INTENTS:
  book_repair: "The rider wants to book a repair."
  unlock_locker: "The rider wants to unlock a locker."
  complain: "The rider wants to complain."
ON_START:
  - RESPOND: "Welcome to the shop."
HANDOFF:
  - TO: Work_Shop
    WHEN: intent.category == "book_repair"
  - TO: Lockers
    WHEN: intent.category == "unlock_locker"
ESCALATE:
  triggers:
    - WHEN: intent.category == "complain"
      REASON: "A complaint"

AGENT: Work_Shop
GOAL: "Book a repair"
FLOW:
  slot:
    REASONING: false
    RESPOND: "When can you come?"
      ACTIONS:
        - BUTTON: "<b>Morning</b>" -> am
        - BUTTON: "Evening" -> pm
    ON_ACTION:
      am:
        THEN: part
      pm:
        THEN: part
  part:
    REASONING: false
    RESPOND: "What is broken?"
      ACTIONS:
        - SELECT: "Part" -> part
          options:
            - "Front brake" -> brake
            - "Chain" -> chain
    ON_ACTION:
      part:
        THEN: note
  note:
    REASONING: false
    RESPOND: "Anything to add?"
      ACTIONS:
        - INPUT: "Note" -> note
    ON_ACTION:
      note:
        RESPOND: "Booked."
        THEN: COMPLETE

AGENT: Lockers
GOAL: "Unlock a locker"
GATHER:
  pin:
    PROMPT: "What is your PIN?"
    TYPE: string
    VALIDATE: "^[0-9]{4}$"
    RETRY_PROMPT: "A PIN has four digits."
    SENSITIVE: true
  locker:
    PROMPT: "Which locker?"
    TYPE: number
`;

const FEES = `
AGENT: Fees
GOAL: "Extend a rental"
FLOW:
  extend:
    REASONING: false
    RESPOND: "Extend the rental?"
      ACTIONS:
        - BUTTON: "Yes" -> yes
    ON_ACTION:
      yes:
        THEN: charge
  charge:
    REASONING: false
    RESPOND: "Charge your card?"
      ACTIONS:
        - BUTTON: "Yes" -> yes
    ON_ACTION:
      yes:
        RESPOND: "Charged."
        THEN: COMPLETE
`;

const LAUNDRY = `
AGENT: Laundry
GOAL: "Take an order"
FLOW:
  service:
    REASONING: false
    RESPOND: "Which service?"
      ACTIONS:
        - BUTTON: "Wash" -> wash
        - BUTTON: "Dry cleaning" -> dry
    ON_ACTION:
      wash:
        THEN: size
      dry:
        THEN: size
  size:
    REASONING: false
    GATHER:
      - bag_count:
        prompt: "How many bags?"
        type: integer
    THEN: COMPLETE
`;

const NOTES = `
AGENT: Notes
GOAL: "Take a note"
FLOW:
  ask:
    REASONING: false
    RESPOND: "What shall I note?"
    ON_INPUT:
      - ELSE:
        RESPOND: "**Noted:** {{input}}"
        THEN: COMPLETE
`;

let baton, browser, site, unlistedSite;

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return Object.assign(server, { url: `http://127.0.0.1:${server.address().port}` });
}

/** A page that holds the widget, with the query as its attributes. */
function servePage(request, response) {
  const query = new URL(request.url, baton.url).searchParams;
  const server = query.get("server") ?? baton.url;
  const policy = `default-src 'none'; script-src ${baton.url}; connect-src ${server} ${server.replace("http", "ws")}`;
  response.writeHead(200, {
    "Content-Type": "text/html; charset=utf-8",
    "Content-Security-Policy": `${policy}; require-trusted-types-for 'script'`,
  });
  const attributes = [...query].map(([name, value]) => `${name}="${value}"`).join(" ");
  response.end(`<!doctype html><script src="${baton.url}/baton-chat.js"></script><baton-chat ${attributes}>`);
}

const model = createServer((request, response) => {
  const chunk = (delta, finish_reason) => `data: ${JSON.stringify({ choices: [{ delta, finish_reason }] })}\n\n`;
  request.resume();
  response.writeHead(200, { "Content-Type": "text/event-stream" });
  model.emit("call", {
    write: (content) => response.write(chunk({ content })),
    end: (content) => response.end(`${chunk({ content }, "stop")}data: [DONE]\n\n`),
    callUnknownTool() {
      const call = { index: 0, id: "call_1", type: "function", function: { name: "look_up", arguments: "{}" } };
      response.end(`${chunk({ tool_calls: [call] }, "tool_calls")}data: [DONE]\n\n`);
    },
  });
});

/** A TCP proxy to Baton that can lose either direction of its open connections, cut them, and refuse new ones. */
async function startProxy(t) {
  const links = new Set();
  const proxy = Object.assign(new EventEmitter(), {
    refusing: false,
    lose: (direction) => links.forEach((link) => (link.losing = direction)),
    cut: () => links.forEach((link) => link.cut()),
  });
  const server = createTcpServer((client) => {
    if (proxy.refusing) return client.destroy();
    const upstream = connect(new URL(baton.url).port, "127.0.0.1");
    const link = { cut: () => [client, upstream].forEach((socket) => socket.destroy()) };
    links.add(link);
    const forward = (from, to, direction) => {
      from.on("data", (data) => (link.losing === direction ? proxy.emit("lost") : to.write(data)));
      from.on("error", link.cut).on("end", () => to.end());
    };
    forward(client, upstream, "requests");
    forward(upstream, client, "replies");
  });
  t.after(() => server.close() && proxy.cut());
  return Object.assign(proxy, { url: (await listen(server)).url });
}

before(async () => {
  [site, unlistedSite] = [await listen(createServer(servePage)), await listen(createServer(servePage))];
  process.env.BATON_MODEL = "openai/scripted";
  process.env.BATON_MODEL_URL = (await listen(model)).url;
  const project = (name, abl, settings = "") =>
    writeProject({
      "baton.toml": `name = "${name}"\n${settings}\n[frontend]\norigins = ["${site.url}"]`,
      "agents/all.agent.abl": abl,
    });
  baton = await startBaton([
    project("shop", SHOP),
    project("fees", FEES),
    project("laundry", LAUNDRY),
    project("notes", NOTES),
    project("bilingual", SHOP, 'languages = ["en", "de"]'),
    project("talker", 'AGENT: Talker\nGOAL: "Answer questions"'),
  ]);
  browser = await launchBrowser();
});

after(async () => {
  for (const server of [site, unlistedSite, model]) server?.close().closeAllConnections();
  await Promise.all([browser?.close(), baton?.stop()]);
});

async function openChat(t, project, { from = site, proxy, key, route, language } = {}) {
  const { id } = await baton.api("POST", "/v1/conversations", { project, language });
  const path = `/v1/conversations/${id}`;
  const { token } = await baton.api("POST", `${path}/tokens`, {}, key);
  const page = await browser.newPage({ viewport: { width: 320, height: 600 } });
  const faults = [];
  page.setDefaultTimeout(10_000);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
  t.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.clock.install();
  await page.addInitScript(() => {
    window.closings = [];
    addEventListener("baton-closed", ({ detail }) => window.closings.push(detail.reason));
  });
  if (route) await page.routeWebSocket(/./, route);
  const query = new URLSearchParams({ conversation: id, token });
  if (proxy) query.set("server", proxy.url);
  await page.goto(`${from.url}/?${query}`);
  const status = (text) => page.getByRole("status").getByText(text).waitFor();
  if (from === site) await status("Online");

  const stored = async () => (await baton.api("GET", `${path}/messages`, undefined, token)).data.map((m) => m.text);
  const shown = () => page.locator(".text:visible, .note").allTextContents();
  return {
    id,
    path,
    token,
    page,
    status,
    stored,
    shown,
    closings: () => page.evaluate(() => window.closings),
    kept: () => page.evaluate(() => Object.values(sessionStorage).join()),
    sees: (text) => page.getByRole("log").getByText(text, { exact: true }).waitFor(),
    async say(text) {
      await page.locator(".composer :is(textarea, input):visible").fill(text);
      await page.keyboard.press("Enter");
    },
    /** Once every message is acknowledged, the page and the server both hold exactly these. */
    async holds(messages) {
      await page.locator(".pending").first().waitFor({ state: "detached" });
      assert.deepEqual(await page.locator(".text").allTextContents(), messages);
      assert.deepEqual(await stored(), messages);
    },
  };
}

const REPAIR = ["Welcome to the shop.", "I want to book a repair", "When can you come?"];

async function modelCall(cause) {
  const [[call]] = await Promise.all([once(model, "call", { signal: AbortSignal.timeout(10_000) }), cause()]);
  return call;
}

test("holds a conversation with a handoff and each kind of choice, and shows it again after a reload", async (t) => {
  const { page, say, sees, shown } = await openChat(t, "shop");
  await say("I want to book a repair");
  await page.getByRole("button", { name: "Evening", disabled: false }).press("Enter");
  await page.getByRole("combobox", { name: "Part" }).selectOption("Front brake");
  assert.equal(await page.getByRole("button", { name: "Evening" }).count(), 0);
  await page.getByRole("button", { name: "OK: Part" }).click();
  await page.getByRole("textbox", { name: "Note" }).fill("It squeaks");
  await page.keyboard.press("Enter");

  const expected = [
    ...["Welcome to the shop.", "I want to book a repair", "Now with Work Shop", "When can you come?", "Evening"],
    ...["What is broken?", "Front brake", "Anything to add?", "It squeaks", "Booked.", "This conversation has ended"],
  ];
  await sees("This conversation has ended");
  assert.deepEqual(await shown(), expected);
  assert.equal(await page.locator(".title").textContent(), "Work Shop");
  assert.equal(await page.getByRole("textbox").count(), 0);
  await page.reload();
  await sees("This conversation has ended");
  assert.deepEqual(await shown(), expected);
});

test("streams a reply, and replaces it with a new attempt and then the message", async (t) => {
  const { page, say, sees, holds } = await openChat(t, "talker");
  const draft = (text) => page.locator(".draft .text", { hasText: text }).waitFor();
  const first = await modelCall(() => say("When do you open?"));
  first.write("This attempt will not be kept at all ");
  await draft(/^This attempt/);
  const second = await modelCall(first.callUnknownTool);
  second.write("We open at nine on weekdays, ");
  await draft(/^We open at nine/);
  second.write("at ten on Saturdays, and ");
  await draft(/^We open at nine on weekdays, at ten/);
  second.end("never on Sundays.");
  const reply = "We open at nine on weekdays, at ten on Saturdays, and never on Sundays.";
  await sees(reply);
  await holds(["When do you open?", reply]);
});

test("resends, in order, messages that never reached the server", async (t) => {
  const proxy = await startProxy(t);
  const { page, say, status, stored } = await openChat(t, "shop", { proxy });
  await say("I want to complain");
  await status("Waiting for a person");
  const before = await stored();
  proxy.lose("requests");
  await Promise.all([once(proxy, "lost"), say("The chain broke")]);
  proxy.refusing = true;
  proxy.cut();
  await status("Reconnecting");
  await say("On the first day");
  assert.deepEqual(await stored(), before);
  proxy.refusing = false;
  await page.locator(".pending").first().waitFor({ state: "detached" });
  const [first, waiting, second, ...others] = (await stored()).slice(before.length);
  assert.deepEqual([first, second, others.length], ["The chain broke", "On the first day", 1]);
  for (const reply of [waiting, ...others]) assert.match(reply, /in the queue/);
});

/** Stops the page's timers, so that however slow the machine is, no time passes between two steps. */
const stopTime = async (page) => page.clock.pauseAt((await page.evaluate(() => Date.now())) + 5_000);

test("a double tap answers one question, even when it lands on the next one's button", async (t) => {
  const { page, sees, stored } = await openChat(t, "fees");
  const yes = page.getByRole("button", { name: "Yes" });
  await yes.click({ trial: true });
  await stopTime(page);
  await yes.evaluate((button) => [button.click(), button.click()]);
  await sees("Charge your card?");
  const { x, y } = await yes.boundingBox();
  await page.clock.runFor(300);
  await page.mouse.click(x + 10, y + 10);
  // A system can be set to take slower clicks as a double click.
  await page.clock.runFor(400);
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  assert.equal(await page.locator(".pending").count(), 0);
  assert.deepEqual(await stored(), ["Extend the rental?", "yes", "Charge your card?"]);
  assert.equal(await page.getByRole("alert").textContent(), "");

  await page.mouse.click(x + 10, y + 10);
  await sees("Charged.");
});

test("a PIN sent twice answers one question, and is neither shown nor kept", async (t) => {
  const proxy = await startProxy(t);
  const { page, say, sees, shown, stored } = await openChat(t, "shop", { proxy });
  await say("I want to unlock a locker");
  await sees("What is your PIN?");
  proxy.lose("replies");
  await Promise.all([once(proxy, "lost"), say("4821")]);
  await say("4821");
  proxy.cut();
  await page.getByRole("alert").getByText("your last message was not sent").waitFor();
  assert.deepEqual((await shown()).slice(-3), ["What is your PIN?", "••••••", "Which locker?"]);
  const typed = await page
    .locator(".composer :is(textarea, input)")
    .evaluateAll((all) => all.map(({ value }) => value));
  assert.deepEqual(typed, ["", ""]);
  assert.equal((await stored()).at(-1), "Which locker?");
});

test("gives back the lines that a reply overtook, and leaves no trace of them after a reload", async (t) => {
  const { page, say, sees, shown, holds } = await openChat(t, "talker");
  const call = await modelCall(() => say("When do you open?"));
  await say("On Sundays");
  await say("In winter");
  call.end("At nine.");
  await holds(["When do you open?", "At nine."]);
  assert.match(await page.getByRole("alert").textContent(), /not sent\. Send it again/);
  assert.equal(await page.getByRole("textbox").inputValue(), "On Sundays\nIn winter");

  await page.clock.runFor(1_000);
  (await modelCall(() => page.keyboard.press("Enter"))).end("At ten.");
  await sees("At ten.");
  await page.reload();
  await sees("At ten.");
  assert.deepEqual(await shown(), ["When do you open?", "At nine.", "On Sundays\nIn winter", "At ten."]);
});

test("a line that is sent just as a question appears does not answer it", async (t) => {
  const { page, path, sees, stored } = await openChat(t, "fees");
  await sees("Extend the rental?");
  await stopTime(page);
  await page.getByRole("textbox").fill("Yes");
  await baton.api("POST", `${path}/messages`, { text: "Yes" });
  await sees("Charge your card?");
  for (let press = 0; press < 2; press++) {
    await page.keyboard.press("Enter");
    await page.getByRole("alert").getByText("not sent").waitFor();
  }
  assert.equal((await stored()).at(-1), "Charge your card?");
  assert.equal(await page.getByRole("textbox").inputValue(), "Yes");
});

test("learns that a message was not taken when the refusal is lost with the connection", async (t) => {
  const proxy = await startProxy(t);
  const { page, path, say, sees, holds } = await openChat(t, "shop", { proxy });
  await sees(REPAIR[0]);
  proxy.lose("replies");
  await Promise.all([once(proxy, "lost"), baton.api("POST", `${path}/messages`, { text: REPAIR[1] })]);
  await Promise.all([once(proxy, "lost"), say("I want to complain")]);
  proxy.cut();
  await holds(REPAIR);
  assert.equal(await page.getByRole("textbox").inputValue(), "I want to complain");
});

test("doubles nothing when the connection drops while the model is replying", async (t) => {
  const proxy = await startProxy(t);
  const { page, say, sees, holds } = await openChat(t, "talker", { proxy });
  const call = await modelCall(() => say("When do you open?"));
  const resent = page.waitForEvent("websocket").then((socket) => socket.waitForEvent("framesent"));
  proxy.cut();
  await resent;
  call.end("At nine.");
  await sees("At nine.");
  await holds(["When do you open?", "At nine."]);
});

test("draws the chat again, and says why, when the server has lost the last event that it showed", async (t) => {
  const sockets = [];
  const route = (socket) => {
    const isFirst = sockets.push(socket) === 1;
    const fromALostFuture = (frame) => frame.replace(/"cursor":"(\d+)\.\d+"/, '"cursor":"$1.7"');
    socket.connectToServer().onMessage((frame) => socket.send(isFirst ? fromALostFuture(frame) : frame));
  };
  const { page, say, sees, holds } = await openChat(t, "shop", { route });
  await sees(REPAIR[0]);
  await sockets[0].close();
  await page.getByRole("alert").getByText("The latest messages were lost").waitFor();
  await sees(REPAIR[0]);
  await say(REPAIR[1]);
  await sees(REPAIR[2]);
  await holds(REPAIR);
});

const recoveries = {
  "the connection closes": (page, proxy) => proxy.cut(),
  "the connection stays silent": (page) => page.clock.runFor(15_000),
  "the browser comes online": (page) => page.evaluate(() => dispatchEvent(new Event("online"))),
};
for (const [cause, recover] of Object.entries(recoveries)) {
  test(`gets a lost reply exactly once when ${cause}`, async (t) => {
    const proxy = await startProxy(t);
    const { page, say, sees, shown, stored, holds } = await openChat(t, "shop", { proxy });
    await sees(REPAIR[0]);
    proxy.lose("replies");
    await Promise.all([once(proxy, "lost"), say(REPAIR[1])]);
    assert.deepEqual(await stored(), REPAIR);
    assert.ok(!(await shown()).includes(REPAIR[2]));
    await recover(page, proxy);
    await sees(REPAIR[2]);
    await holds(REPAIR);
  });
}

test("masks sensitive answers as they are typed and sent, and after a reload", async (t) => {
  const proxy = await startProxy(t);
  const { page, say, sees } = await openChat(t, "shop", { proxy });
  const answers = () => page.locator(".user .text:visible").allTextContents();
  await say("I want to unlock a locker");
  await page.locator("input[type=password]:focus").waitFor();
  await say("48");
  await sees("A PIN has four digits.");
  await page.locator("input[type=password]:focus").waitFor();

  const expected = ["I want to unlock a locker", "••••••", "••••••"];
  proxy.lose("replies");
  await say("4821");
  assert.deepEqual(await answers(), expected);
  await page.reload();
  await sees("Which locker?");
  assert.deepEqual(await answers(), expected);
  assert.equal(await page.locator("input[type=password]").isVisible(), false);
});

test("shows a person joining, and everyone's markup as text that fits 320 px", async (t) => {
  const markup = `<img src=x onerror=alert(1)><script>alert(2)</script>${"w".repeat(80)}`;
  const { id, page, say, sees, status } = await openChat(t, "shop");
  await say("I want to complain");
  await status("Waiting for a person");
  await say(`user ${markup}`);
  await sees(`user ${markup}`);
  const [escalation] = (await baton.api("GET", `/v1/escalations?conversation_id=${id}`)).data;
  await baton.api("POST", `/v1/escalations/${escalation.id}/claim`, { name: "<i>Desk</i>" });
  await baton.api("POST", `/v1/escalations/${escalation.id}/messages`, { text: `person ${markup}` });
  await sees("<i>Desk</i> joined");
  await sees(`person ${markup}`);
  assert.equal(await page.locator("baton-chat").locator("img, script, i").count(), 0);
  for (const box of await page.locator("html, .scroller").all()) {
    assert.equal(await box.evaluate(({ scrollWidth, clientWidth }) => scrollWidth - clientWidth), 0);
  }

  const other = await openChat(t, "shop");
  await other.say("I want to book a repair");
  await other.page.getByRole("button", { name: "<b>Morning</b>" }).waitFor();
});

test("sends nothing that is too long or still being composed", async (t) => {
  const { page, say, sees, holds } = await openChat(t, "shop");
  const input = page.getByRole("textbox");
  await say("x".repeat(32_001));
  await page.getByRole("alert").getByText("too long").waitFor();
  assert.equal((await input.inputValue()).length, 32_001);
  await input.fill("にほん");
  await input.dispatchEvent("keydown", { key: "Enter", isComposing: true });
  await say(REPAIR[1]);
  await sees(REPAIR[2]);
  await holds(REPAIR);
});

test("says when the server is too busy for a message, and sends it again", async (t) => {
  let refuses = true;
  const route = (socket) => {
    const server = socket.connectToServer();
    socket.onMessage((frame) => {
      const refusal = { type: "error", code: "requests_per_second_exceeded", message: "", id: JSON.parse(frame).id };
      return refuses ? socket.send(JSON.stringify(refusal)) : server.send(frame);
    });
  };
  const { page, say, sees, holds } = await openChat(t, "shop", { route });
  await say(REPAIR[1]);
  await page.getByRole("alert").getByText("busy").waitFor();
  refuses = false;
  await sees(REPAIR[2]);
  await holds(REPAIR);
  assert.equal(await page.getByRole("alert").textContent(), "");
});

test("asks the page for a token when its own stops working, and then sends what waited", async (t) => {
  const maker = await baton.api("POST", "/v1/keys", { name: "short-lived", role: "chat" });
  const { page, path, say, sees, shown, closings } = await openChat(t, "shop", { key: maker.key });
  const chat = page.locator("baton-chat");
  const expiry = () =>
    chat.evaluate((element) => new Promise((done) => element.addEventListener("baton-token-expired", () => done())));
  const setToken = (value) => chat.evaluate((element, value) => element.setAttribute("token", value), value);
  await Promise.all([expiry(), baton.api("DELETE", `/v1/keys/${maker.id}`)]);
  // This time the handshake is refused, where before the open socket was told.
  await Promise.all([expiry(), setToken(await chat.getAttribute("token"))]);
  await say(REPAIR[1]);
  await page.clock.runFor(5_000);
  await page.getByRole("alert").getByText("expired").waitFor();
  await page.getByText("Not sent", { exact: true }).waitFor();
  await page.getByRole("button", { name: "Start again" }).waitFor();
  assert.equal(await page.getByRole("textbox").count(), 0);
  assert.deepEqual(await closings(), ["expired"]);

  await setToken((await baton.api("POST", `${path}/tokens`, {})).token);
  await page.getByRole("textbox").waitFor();
  await sees(REPAIR[2]);
  assert.deepEqual(await shown(), REPAIR.toSpliced(2, 0, "Now with Work Shop"));
  assert.equal(await page.getByRole("alert").textContent(), "");
});

test("a listed origin can fetch and open a socket, and an unlisted one can do neither", async (t) => {
  async function attempt(from) {
    const { page, path, token, stored } = await openChat(t, "shop", { from });
    const outcomes = await page.evaluate(
      async ([url, token, text]) => {
        const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
        const posted = await fetch(`${url}/messages`, { method: "POST", headers, body: JSON.stringify({ text }) }).then(
          (response) => response.ok,
          () => false,
        );
        const socket = new WebSocket(`${url.replace("http", "ws")}/ws`, ["baton", token]);
        return [posted, await new Promise((done) => (socket.onopen = socket.onerror = ({ type }) => done(type)))];
      },
      [baton.url + path, token, REPAIR[1]],
    );
    const direct = await fetch(baton.url + path, { headers: { Authorization: `Bearer ${token}`, Origin: from.url } });
    return [...outcomes, (await direct.json()).code, await stored()];
  }
  assert.deepEqual(await attempt(site), [true, "open", undefined, REPAIR]);
  assert.deepEqual(await attempt(unlistedSite), [false, "error", "origin_not_allowed", REPAIR.slice(0, 1)]);
});

test("its token opens no trace and no other conversation", async (t) => {
  const { id, token, page, sees, shown } = await openChat(t, "shop");
  const other = await baton.api("POST", "/v1/conversations", { project: "shop" });
  await assert.rejects(baton.api("GET", `/v1/traces?conversation_id=${id}`, undefined, token), { status: 403 });
  await assert.rejects(baton.api("GET", `/v1/conversations/${other.id}/messages`, undefined, token), { status: 404 });
  await sees(REPAIR[0]);
  await page.locator("baton-chat").evaluate((chat, id) => chat.setAttribute("conversation", id), other.id);
  await page.getByRole("alert").getByText("not available").waitFor();
  assert.deepEqual(await shown(), []);
});

test("a choice can still be tapped after typing something that does not answer it", async (t) => {
  const { page, say, sees, shown, holds, stored } = await openChat(t, "shop");
  await say(REPAIR[1]);
  await sees(REPAIR[2]);
  // The third miss brings a button for a person, and not the question's own.
  for (const miss of ["blorp", "zzz", "qwfp"]) {
    await page.clock.runFor(1_000);
    await say(miss);
    await sees(miss);
    await page.locator(".pending").waitFor({ state: "detached" });
  }
  await holds(await stored());
  await page.reload();
  await sees("qwfp");
  await page.getByRole("button", { name: /person/ }).waitFor();
  await page.getByRole("button", { name: "Evening" }).click();
  await sees("What is broken?");
  assert.deepEqual((await shown()).slice(-2), ["Evening", "What is broken?"]);
  assert.deepEqual(await page.getByRole("log").getByRole("button").allTextContents(), ["OK"]);
});

test("a choice that was answered by typing cannot be answered again", async (t) => {
  const byLabel = await openChat(t, "laundry");
  await byLabel.sees("Which service?");
  await byLabel.say("dry cleaning");
  await byLabel.sees("How many bags?");
  assert.equal(await byLabel.page.getByRole("log").getByRole("button", { includeHidden: true }).count(), 0);

  const { page, say, sees, stored } = await openChat(t, "laundry");
  await sees("Which service?");
  await say("the second one");
  await sees("How many bags?");
  await page.locator(".pending").waitFor({ state: "detached" });
  assert.equal(await page.getByRole("log").getByRole("button", { includeHidden: true }).count(), 0);
  assert.deepEqual(await stored(), ["Which service?", "the second one", "How many bags?"]);
});

test("a reload during a reply shows the customer's message and the text so far", async (t) => {
  const { page, say, sees, shown, holds, kept } = await openChat(t, "talker");
  (await modelCall(() => say("Hello there, who are you?"))).end("The shop.");
  await sees("The shop.");
  const call = await modelCall(() => say("When do you open?"));
  call.write("We open at nine on weekdays, ");
  await page.locator(".draft .text", { hasText: "We open at nine" }).waitFor();
  const [address, asked] = [page.url(), (await shown()).slice(0, 3)];
  await page.goto("about:blank");
  call.write("at ten on Saturdays, and ");
  await page.goto(address);
  // This one has nothing in its tab's storage.
  const other = await browser.newPage();
  t.after(() => other.close());
  await other.goto(address);
  const bothShow = async (draft) => {
    for (const tab of [page, other]) {
      await tab.locator(".draft .text", { hasText: draft }).waitFor();
      assert.deepEqual((await tab.locator(".text:visible").allTextContents()).slice(0, -1), asked);
    }
  };
  await bothShow(/^We open at nine on weekdays, at ten/);
  assert.equal(await page.getByText("Not sent").count(), 0);
  call.write("never on Sundays or on ");
  await bothShow(/^We open at nine on weekdays, at ten on Saturdays, and never/);
  call.end("holidays.");
  const reply = "We open at nine on weekdays, at ten on Saturdays, and never on Sundays or on holidays.";
  await sees(reply);
  await holds([...asked, reply]);
  await other.locator(".draft").waitFor({ state: "detached" });
  assert.deepEqual(await other.locator(".text").allTextContents(), [...asked, reply]);
  assert.equal(await kept(), "");
});

test("an unsent message says so and survives a reload, unless it is sensitive", async (t) => {
  const proxy = await startProxy(t);
  const { page, say, sees, status, stored, kept } = await openChat(t, "shop", { proxy });
  async function sayOffline(text) {
    proxy.refusing = true;
    proxy.cut();
    await status("Reconnecting");
    await say(text);
    await page.getByText("Not sent yet").waitFor();
  }
  await sees(REPAIR[0]);
  await sayOffline("I want to unlock a locker");
  await page.reload();
  await page.locator(".pending", { hasText: "unlock a locker" }).getByText("Not sent yet").waitFor();
  proxy.refusing = false;
  await sees("What is your PIN?");

  await sayOffline("4821");
  assert.equal(await kept(), "");
  await page.reload();
  proxy.refusing = false;
  await sees("What is your PIN?");
  assert.equal(await page.locator(".pending").count(), 0);
  assert.deepEqual(await stored(), [REPAIR[0], "I want to unlock a locker", "What is your PIN?"]);
});

test("keeps a quiet connection, and notices a dead one within 30 seconds", async (t) => {
  const proxy = await startProxy(t);
  const { page, sees, status, holds } = await openChat(t, "shop", { proxy });
  const [socket] = await Promise.all([page.waitForEvent("websocket"), page.reload()]);
  await sees(REPAIR[0]);
  await stopTime(page);
  for (let round = 0; round < 3; round++) {
    await Promise.all([socket.waitForEvent("framereceived"), page.clock.runFor(15_000)]);
  }
  assert.equal(socket.isClosed(), false);
  assert.equal(await page.getByRole("alert").textContent(), "");
  await holds([REPAIR[0]]);

  proxy.lose("replies");
  proxy.refusing = true;
  await page.clock.runFor(30_000);
  await status("Reconnecting");
});

test("an ended chat tells the page, and offers a next step that a double tap does not take", async (t) => {
  const { page, path, sees, closings } = await openChat(t, "fees");
  await sees("Extend the rental?");
  await stopTime(page);
  for (let answer = 0; answer < 2; answer++) await baton.api("POST", `${path}/messages`, { text: "Yes" });
  await sees("This conversation has ended");
  assert.deepEqual(await closings(), ["ended"]);
  const restart = page.getByRole("button", { name: "Start again" });
  assert.equal(await restart.isDisabled(), true);

  const { id } = await baton.api("POST", "/v1/conversations", { project: "shop" });
  const { token } = await baton.api("POST", `/v1/conversations/${id}/tokens`, {});
  await page.locator("baton-chat").evaluate(
    (chat, attributes) =>
      chat.addEventListener("baton-restart", (event) => {
        event.preventDefault();
        for (const [name, value] of attributes) chat.setAttribute(name, value);
      }),
    Object.entries({ conversation: id, token }),
  );
  await page.clock.resume();
  await restart.click();
  await sees(REPAIR[0]);
  await page.getByRole("textbox").waitFor();
  assert.deepEqual(await closings(), ["ended"]);
});

test("an erased chat leaves the screen and the tab, and tells the page", async (t) => {
  const { page, path, say, shown, closings, kept } = await openChat(t, "talker");
  await modelCall(() => say("When do you open?"));
  await baton.api("DELETE", path);
  await page.getByRole("button", { name: "Start again" }).waitFor();
  assert.deepEqual([await shown(), await kept(), await closings()], [[], "", ["erased"]]);
  assert.equal(await page.getByRole("textbox").count(), 0);
});

test("a page whose origin is not listed learns that the chat is unavailable", async (t) => {
  const { page, closings } = await openChat(t, "shop", { from: unlistedSite });
  await page.getByRole("alert").getByText("not available").waitFor();
  assert.deepEqual(await closings(), ["unavailable"]);
});

test("a masked answer can be shown while it is typed, and the next is masked again", async (t) => {
  const { page, say, sees, shown } = await openChat(t, "shop");
  const input = page.getByLabel("Private answer");
  await say("I want to unlock a locker");
  await sees("What is your PIN?");
  await page.clock.runFor(1_000);
  await page.keyboard.type("4");
  await page.getByRole("button", { name: "Show" }).click();
  await page.keyboard.type("8");
  assert.deepEqual([await input.getAttribute("type"), await input.inputValue()], ["text", "48"]);
  await page.keyboard.press("Enter");
  await sees("A PIN has four digits.");
  assert.equal((await shown()).at(-2), "••••••");
  assert.equal(await input.getAttribute("type"), "password");
});

test("its labels are in the language of the element, or else of the page", async (t) => {
  const { page, say, sees, status } = await openChat(t, "shop");
  await say(REPAIR[1]);
  await sees("Now with Work Shop");
  const notes = {
    es: "Ahora con",
    de: "Jetzt mit",
    fr: "Maintenant avec",
    it: "Ora con",
    "pt-BR": "Agora com",
    ja: "Now with",
  };
  const chat = page.locator("baton-chat");
  for (const [language, note] of Object.entries(notes)) {
    await chat.evaluate((chat, language) => (chat.lang = language), language);
    await sees(`${note} Work Shop`);
  }
  await chat.evaluate((chat) => {
    document.documentElement.lang = "nl";
    chat.removeAttribute("lang");
  });
  await sees("Nu met Work Shop");
  await status("Online");
  await page.getByRole("button", { name: "Versturen" }).waitFor();
  await page.getByRole("textbox", { name: "Bericht" }).waitFor();
});

test("its labels follow the conversation's language, and what is being typed stays", async (t) => {
  const stated = await openChat(t, "talker", { language: "de-AT" });
  await stated.page.getByRole("textbox", { name: "Nachricht" }).fill("Guten");
  await baton.api("PATCH", stated.path, { language: "nl" });
  assert.equal(await stated.page.getByRole("textbox", { name: "Bericht" }).inputValue(), "Guten");

  const { page, say, sees } = await openChat(t, "bilingual");
  await say(REPAIR[1]);
  await sees("Now with Work Shop");
  await page.clock.runFor(1_000);
  await say("Ich weiß noch nicht, wann ich mit dem Fahrrad zu Ihnen kommen kann");
  await sees("Jetzt mit Work Shop");
  await page.reload();
  await sees("Jetzt mit Work Shop");
  assert.equal(await page.locator(".composer").getAttribute("lang"), "de");
});

const MARKDOWN = `## Opening hours
We are **open** *daily*. See [the map](https://shop.example/map) or https://shop.example/hours.

1. Bring your \`order number\`
2. Ring twice

| Day | Hours |
|---|---|
| Monday | 9 to 5 |

[Run](javascript:alert(1)) <img src=x onerror=alert(2)> ![Logo](https://shop.example/logo.png)`;

test("draws a reply's Markdown, with links that open and nothing that runs or loads", async (t) => {
  const { page, say } = await openChat(t, "talker");
  (await modelCall(() => say("When do you open?"))).end(MARKDOWN);
  const reply = page.locator(".rich");
  await reply.waitFor();
  const texts = (selector) => reply.locator(selector).allTextContents();
  assert.deepEqual(await texts(".heading, strong, em, code"), ["Opening hours", "open", "daily", "order number"]);
  assert.deepEqual(await texts("ol li, th, td"), [
    "Bring your order number",
    "Ring twice",
    "Day",
    "Hours",
    "Monday",
    "9 to 5",
  ]);
  assert.deepEqual(
    await reply.getByRole("link").evaluateAll((links) => links.map(({ href }) => href)),
    ["map", "hours", "logo.png"].map((path) => `https://shop.example/${path}`),
  );
  assert.match(await reply.textContent(), /Run \(javascript:alert\(1\)\) <img src=x/);
  assert.equal(await reply.locator("img").count(), 0);

  // An IP address is a protected value, which never goes into a link.
  const help = `http://localhost:${site.address().port}/help`;
  (await modelCall(async () => page.clock.runFor(1_000).then(() => say("And help?")))).end(`[Help](${help})`);
  const [opened] = await Promise.all([page.waitForEvent("popup"), page.getByRole("link", { name: "Help" }).click()]);
  await opened.waitForURL(help);
  assert.equal(await opened.evaluate(() => window.opener), null);
});

test("a customer's words stay text, in their own message and in a reply that prints them", async (t) => {
  const { page, say, sees } = await openChat(t, "notes");
  const typed = "buy *all* of [these](https://shop.example/x)";
  await sees("What shall I note?");
  await page.clock.runFor(1_000);
  await say(typed);
  await sees(typed);
  await sees(`Noted: ${typed}`);
  assert.deepEqual(await page.getByRole("log").locator("strong, em, a").allTextContents(), ["Noted:"]);
});

test("an accessibility checker finds nothing in any of its states", async (t) => {
  async function check(page) {
    // The checker needs real timers, and buttons that have come alive.
    await page.clock.runFor(1_000);
    await page.evaluate(axe.source);
    for (const colorScheme of ["light", "dark"]) {
      await page.emulateMedia({ colorScheme });
      const { violations } = await page.evaluate(() => window.axe.run("baton-chat"));
      assert.deepEqual(
        violations.map(({ id, nodes }) => [id, nodes[0].html]),
        [],
      );
    }
  }
  const repair = await openChat(t, "shop");
  for (const [answer, question] of [REPAIR.slice(1), ["Evening", "What is broken?"], ["Chain", "Anything to add?"]]) {
    await repair.say(answer);
    await repair.sees(question);
    await check(repair.page);
  }
  await repair.say("It squeaks");
  await repair.sees("This conversation has ended");
  await check(repair.page);

  const locker = await openChat(t, "shop");
  await locker.say("I want to unlock a locker");
  await locker.sees("What is your PIN?");
  await check(locker.page);

  const talker = await openChat(t, "talker");
  (await modelCall(() => talker.say("When do you open?"))).end(MARKDOWN);
  await talker.page.locator(".rich").waitFor();
  await check(talker.page);
});

/** Runs in the page: the lowest WCAG contrast between these elements' text and what is behind it. */
function lowestContrast(elements) {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d");
  function luminance(...layers) {
    for (const colour of layers) {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
    }
    const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) => linear(byte / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  }
  const ratios = elements.map((element) => {
    const { color, backgroundColor } = getComputedStyle(element);
    const ratio =
      luminance(color) / luminance(getComputedStyle(element.getRootNode().host).backgroundColor, backgroundColor);
    return Math.max(ratio, 1 / ratio);
  });
  return Math.min(...ratios);
}

test("a partial theme is readable in light and dark mode", async (t) => {
  const { page, say, sees } = await openChat(t, "shop");
  await say(REPAIR[1]);
  await sees(REPAIR[2]);
  const singles = ["accent", "on-accent", "background", "text"].flatMap((name) =>
    ["#0b3b37", "#ffe680"].map((colour) => ({ [name]: colour })),
  );
  const themes = [{}, ...singles, { accent: "#0b6b57", background: "#fffdf8" }, { accent: "#e4002b", text: "#222" }];
  const texts = page.locator(".text, .note, .status, .title, .avatar, .actions button, .send, textarea");
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    for (const theme of themes) {
      const css = Object.entries(theme)
        .map(([name, colour]) => `--baton-${name}: ${colour};`)
        .join("");
      await page.locator("baton-chat").evaluate((chat, css) => (chat.style.cssText = css), css);
      const contrast = await texts.evaluateAll(lowestContrast);
      assert.ok(contrast >= 4.5, `${colorScheme} ${css} has a contrast of ${contrast}`);
    }
  }
});
