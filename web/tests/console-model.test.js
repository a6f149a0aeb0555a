// The console on conversations in which a model takes part.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { after, test } from "node:test";
import { converse, enter, example, region, sees, serveConsole, signedIn } from "./console-support.js";
import { writeProject } from "./support.js";

const ANSWER = "We are open from 8 to 18. <b>Welcome</b>";
const BRANCH = {
  "baton.toml": `name = "branch"\nentry = "Front"`,
  "agents/branch.agent.abl": `
SUPERVISOR: Front
GOAL: "Send the customer on"
HANDOFF:
  - TO: Helper
    WHEN: true
    HISTORY: none
    TRANSCRIPT: on_request

AGENT: Helper
GOAL: "Help the customer"
`,
};

/** What the model does with the customer's words, if the tool is on offer. It answers once it has a result. */
const SCRIPT = [
  [/open|Mondays/, "handoff_to_Advice", {}],
  [/open|Mondays/, "branch_details", { branch: "Harbour Road" }],
  [/help/, "fetch_transcript", {}],
  [/Naproxen/, "_extract_entities", { medicine: "Naproxen" }],
];
const SLOW_START =
  "I will write to jo@example.org as soon as I can, and until then there is nothing at all that you need to do. ";
let finishSlowAnswer;

/** Sends the start of an answer, and the rest on `finishSlowAnswer`. */
function answerSlowly(response) {
  const event = (content, finish_reason) =>
    `data: ${JSON.stringify({ choices: [{ index: 0, delta: { content }, finish_reason }] })}\n\n`;
  response.writeHead(200, { "Content-Type": "text/event-stream" });
  response.write(event(SLOW_START));
  finishSlowAnswer = () => response.end(`${event("Goodbye for now.", "stop")}data: [DONE]\n\n`);
}

const model = createServer(async (request, response) => {
  const { messages, tools = [] } = await json(request);
  const last = messages.at(-1);
  if (/slowly/.test(last.content)) return answerSlowly(response);
  const [, name, values] =
    SCRIPT.find(([words, name]) => words.test(last.content) && tools.some((tool) => tool.function.name === name)) ?? [];
  const isCalling = name && last.role !== "tool";
  const call = { index: 0, id: "call_1", type: "function", function: { name, arguments: JSON.stringify(values) } };
  const choice = isCalling
    ? { delta: { tool_calls: [call] }, finish_reason: "tool_calls" }
    : { delta: { content: ANSWER }, finish_reason: "stop" };
  const chunk = { choices: [{ index: 0, ...choice }], usage: { prompt_tokens: 1000, completion_tokens: 100 } };
  response.writeHead(200, { "Content-Type": "text/event-stream" });
  response.end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
});
after(() => model.close());

serveConsole(async () => {
  await once(model.listen(0, "127.0.0.1"), "listening");
  return [
    "--mocks",
    "--model=openai/scripted",
    `--model-url=http://127.0.0.1:${model.address().port}`,
    "--model-prices=input=3,output=15",
    example("clinic"),
    example("library"),
    writeProject(BRANCH),
  ];
});

test("viewing as an agent shows its tool results, and each model call's request and reply", async (t) => {
  const page = await signedIn(t);
  const id = await converse(["when are you open", "And on Mondays?"], undefined, "clinic");
  await page.goto(`/console/conversations/${id}?as=Advice`);
  const tool = await page.locator(".message.tool").first().innerText();
  assert.match(tool, /branch_details[^]*branch\s+Harbour Road[^]*parking\s+behind the building/);
  assert.doesNotMatch(tool, /[{}]/);

  const calls = page.locator(".model-call");
  await sees(calls, "Called branch_details");
  await calls.last().locator("summary").first().click();
  assert.match(
    await region(page, "Request").innerText(),
    /Give no medical advice[^]*And on Mondays\?[^]*behind the building/,
  );
  assert.ok((await region(page, "Reply").innerText()).includes(ANSWER));
  assert.equal(await page.locator("main b").count(), 0);

  await page.getByLabel("View as").selectOption("Welcome");
  await sees(page, "This is what Welcome was given");
  await page.locator(".loading").waitFor({ state: "detached" });
  assert.equal(await region(page, "Transcript").getByText("branch_details").count(), 0);
});

test("an agent that fetched a transcript can be viewed as", async (t) => {
  const page = await signedIn(t);
  await page.goto(
    `/console/conversations/${await converse(["My kettle leaks", "Can you help?"], undefined, "branch")}?as=Helper`,
  );
  await sees(page, "Transcript from Front");
  await page.locator(".model-call summary").last().click();
  await sees(region(page, "Request").locator(".message.tool"), "My kettle leaks");
});

test("a receipt shows the classification that chose its route, and not that of a later answer", async (t) => {
  const page = await signedIn(t);
  const id = await converse(
    ["I need a repeat prescription", "it is the one called Naproxen, I think", "3 April 1980"],
    undefined,
    "clinic",
  );
  await page.goto(`/console/conversations/${id}`);
  await sees(region(page, "Trace"), "Welcome guessed the intent");
  await page.getByText("Handoff", { exact: true }).click();
  await sees(region(page, "Why this route"), /Intent: prescription \(9\d%\)/);
});

test("the overview shows what the model cost", async (t) => {
  await converse(["Hello"], undefined, "branch");
  const page = await signedIn(t);
  await page.goto("/console?project=branch");
  const calls = Number(await region(page, "Model calls").locator(".headline").innerText());
  assert.ok(calls > 0);
  assert.equal(
    Number(await region(page, "Cost").locator(".headline").innerText()),
    Number((calls * 0.0045).toFixed(4)),
  );
  await region(page, "Cost").getByRole("link").click();
  await sees(page, "using 1,100 tokens that cost 0.0045");
  assert.equal(await page.locator("tbody tr").count(), calls);
});

test("the playground shows a reply while it is being written, with tokens for protected values", async (t) => {
  const page = await signedIn(t);
  const id = await converse(["Hello"], undefined, "branch");
  await Promise.all([page.waitForResponse(/\/events$/), page.goto(`/console/playground?conversation=${id}`)]);
  await enter(page, "Message", "Answer slowly to jo@example.org");
  await sees(region(page, "Chat"), "I will write to email as soon as I can");
  assert.doesNotMatch(await page.content(), /jo@example/);

  finishSlowAnswer();
  await sees(page.getByRole("log"), "Goodbye for now.");
  assert.equal(await page.getByText("I will write to").count(), 1);
});
