// The console on conversations with the example projects.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { test } from "node:test";
import { baton, converse, example, heading, region, sees, serveConsole, signedIn } from "./console-support.js";

const EXAMPLES = readdirSync(example(""));
const VERIFY = ["kim@example.org", "482913"];
const TRACK = "where is my parcel, has my order shipped";
const LARGE_REFUND = ["I want a refund", ...VERIFY, "A-2002"];
const refill = (medicine) => ["I need to refill my prescription", medicine, "3 April 1980"];

/** Between them, these reach every agent. */
const CONVERSATIONS = {
  clinic: [refill("Naproxen"), ["when are you open"], ["this is an emergency"], ["I need to see a doctor"]],
  "existing-agents": [
    ["I need to change my flight", "QX7P2L"],
    ["my suitcase is lost", "kim@example.org"],
  ],
  library: [["renew my book", "M-5521"], ["I want to appeal a fine of $4, member M-5521"]],
  shop: [
    ...["where is my order", "cancel my order", "start a return", "I gave the wrong address"].map((request) => [
      request,
      ...VERIFY,
    ]),
    ["I want to talk to a person"],
  ],
  "support-desk": [LARGE_REFUND, [TRACK, ...VERIFY], ["I want to talk to a human"]],
  twilio: [["hello", "This morning"]],
};

serveConsole(() => ["--mocks", ...EXAMPLES.map(example)]);

async function inspect(t, project, texts) {
  const page = await signedIn(t);
  const id = await converse(texts, undefined, project);
  await page.goto(`/console/conversations/${id}`);
  await page.locator(".lanes").waitFor();
  return { page, id };
}

const caseOf = async (id) => (await baton.api("GET", `/v1/escalations?conversation_id=${id}`)).data[0].id;
const steps = (page) => page.locator(".lanes :is(.message p, .crossing-label strong)").allInnerTexts();

const projectName = (folder) => /^name = "(.+)"/m.exec(readFileSync(example(`${folder}/baton.toml`), "utf8"))?.[1];

for (const folder of EXAMPLES) {
  const project = projectName(folder) ?? folder;
  test(`every agent of ${project} can be viewed as`, async (t) => {
    const page = await signedIn(t);
    const viewed = new Set();
    for (const texts of CONVERSATIONS[folder]) {
      await page.goto(`/console/conversations/${await converse(texts, undefined, project)}`);
      await page.locator(".lanes").waitFor();
      for (const agent of (await page.getByLabel("View as").locator("option").allInnerTexts()).slice(1)) {
        await page.getByLabel("View as").selectOption(agent);
        await sees(page, `This is what ${agent} was given`);
        await page.locator(".loading").waitFor({ state: "detached" });
        assert.equal(await page.getByText("could not be loaded").count(), 0, agent);
        viewed.add(agent);
      }
    }
    const { agents } = await baton.api("GET", `/v1/projects/${project}`);
    assert.deepEqual(
      agents.filter((agent) => !viewed.has(agent)),
      [],
    );
  });
}

test("a remote handoff that failed is drawn as failed, before the apology", async (t) => {
  const { page } = await inspect(t, "clinic", refill("Codeine"));
  assert.deepEqual((await steps(page)).slice(-2), [
    "Handoff failed",
    "The pharmacy cannot be reached. Please try again later.",
  ]);
  await page.getByText("Handoff failed", { exact: true }).click();
  await sees(page.locator(".receipt-body"), "The handoff to Pharmacy failed: it could not be reached.");
});

test("a rejected handoff leaves a mark that names the field at fault", async (t) => {
  const { page } = await inspect(t, "library", ["I want to appeal a fine of $4", "M-55215521552155215521-X"]);
  await page.getByText("Handoff rejected", { exact: true }).click();
  await sees(page.locator(".receipt-body"), /Fines_Desk was rejected[^]*member_number/);
});

test("a desk's decision is marked before what followed from it", async (t) => {
  const page = await signedIn(t);
  const id = await converse(LARGE_REFUND, undefined, "support-desk");
  await baton.api("POST", `/v1/escalations/${await caseOf(id)}/resolve`, { decision: "rejected" });
  await page.goto(`/console/conversations/${id}`);
  await sees(page, "was not approved");
  assert.match((await steps(page)).join("|"), /\|Decision: rejected\|I am sorry[^|]*\|Return\|/);
});

test("asking for a value that was in the request is marked, once the customer repeats it", async (t) => {
  const { page, id } = await inspect(t, "support-desk", ["I want a refund for A-1001", ...VERIFY]);
  await baton.api("POST", `/v1/conversations/${id}/messages`, { text: "It is a-1001." });
  await page.getByText("asks again", { exact: true }).click();
  await sees(page, "Refunds asks again for order_number");
});

test("a second request's own questions are not marked as asking again", async (t) => {
  const { page } = await inspect(t, "support-desk", [TRACK, ...VERIFY, "A-1002", "I want a refund", "A-1001"]);
  assert.match((await steps(page)).join("|"), /What is the order number[^]*Which order number is it/);
  assert.equal(await page.getByText("asks again", { exact: true }).count(), 0);
});

test("the trace reads as sentences, and names its events on request", async (t) => {
  const { page, id } = await inspect(t, "support-desk", LARGE_REFUND);
  const trace = await region(page, "Trace").innerText();
  assert.match(trace, /Verifier asked for email\.[^]*Verifier took email from the customer's words\./);
  assert.doesNotMatch(trace, /dsl_|[{}]|undefined/);

  await page.getByLabel("Event names").check();
  await sees(region(page, "Trace"), "dsl_collect");
  await page.goto(`/console/traces?conversation_id=${id}`);
  await sees(page.getByRole("table"), "dsl_collect");
  await page.getByLabel("Event names").uncheck();
  assert.doesNotMatch(await page.getByRole("table").innerText(), /dsl_/);
});

test("the overview shows no cost while no model has prices", async (t) => {
  const page = await signedIn(t);
  await heading(page, "Tokens").waitFor();
  assert.equal(await heading(page, "Cost").count(), 0);
});
