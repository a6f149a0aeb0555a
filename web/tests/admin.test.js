// What only admins do in the console.

import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { baton, button, converse, enter, heading, region, sees, serveConsole, signedIn } from "./console-support.js";
import { writeProject } from "./support.js";

const returns = (passed, greeting) => ({
  "baton.toml": `entry = "Front"`,
  "agents/returns.agent.abl": `AGENT: Front
GOAL: "Take the details"
ON_START:
  - RESPOND: "${greeting}"
GATHER:
  order_number:
    PROMPT: "Which order?"
  risk_score:
    PROMPT: "Which score?"
    TYPE: number
HANDOFF:
  - TO: Back
    WHEN: order_number IS SET AND risk_score IS SET
    PASS: [${passed}]
    HISTORY: none

AGENT: Back
GOAL: "Take a note"
GATHER:
  note:
    PROMPT: "Any note?"
`,
});

const STOCK = `AGENT: Stock
GOAL: "Say what is in stock"
TOOLS:
  look_up(item: string) -> { count: number }
    description: "Counts an item"
    side_effects: false
`;
const stock = writeProject({ "baton.toml": `name = "stock"`, "agents/stock.agent.abl": STOCK });

serveConsole(() => [stock]);

async function deployTwice(project) {
  for (const files of [returns("order_number", "Hello."), returns("order_number, risk_score", "<b>Hi</b>.")]) {
    await baton.api("POST", `/v1/projects/${project}/versions`, { files });
    await converse([], undefined, project);
  }
}

async function open(t, path, refusals = []) {
  const page = await signedIn(t, { refusals });
  await page.goto(`/console/${path}`);
  return page;
}

const dialog = (page) => page.getByRole("dialog");
const row = (page, name) => page.getByRole("row", { name });

test("a version shows its files, and what changed in them and in where data can flow", async (t) => {
  await deployTwice("compared");
  const page = await open(t, "projects?name=compared");
  await page.getByRole("link", { name: "Compare with v1" }).click();
  const changes = region(page, "Changes from v1 to v2");
  await changes.waitFor();
  const lines = async (tag) => (await changes.locator(tag).allInnerTexts()).map((line) => line.trim());
  assert.deepEqual(await lines("del"), [`- RESPOND: "Hello."`, "PASS: [order_number]"]);
  assert.deepEqual(await lines("ins"), [`- RESPOND: "<b>Hi</b>."`, "PASS: [order_number, risk_score]"]);
  await sees(region(page, "Data that can flow in v2, and not in v1"), "risk_score");

  await page.goto("/console/projects?name=compared&version=1");
  await region(page, "Files").getByText("agents/returns.agent.abl").click();
  await sees(region(page, "Files"), `RESPOND: "Hello."`);
  await page.getByLabel("Compare with").selectOption("2");
  await sees(region(page, "Data that can flow in v2, and not in v1"), "risk_score");
});

test("an admin rolls a project back, and retires the bad version to the desk", async (t) => {
  await deployTwice("mended");
  const [onSecond] = (await baton.api("GET", "/v1/conversations?project=mended&version=2")).data;
  const page = await open(t, "projects?name=mended");
  await button(page, "Roll back to v1").click();
  await button(dialog(page), "Cancel").click();
  assert.equal((await baton.api("GET", "/v1/projects/mended")).version, 2);
  await button(page, "Roll back to v1").click();
  await button(dialog(page), "Roll back").click();
  await row(page, /^v1 current/).waitFor();
  assert.equal((await baton.api("POST", "/v1/conversations", { project: "mended" })).messages[0].text, "Hello.");

  await button(page, "Retire v2").click();
  await sees(dialog(page), "It has 1 active conversation.");
  await page.getByLabel("Give them to the desk").check();
  await button(dialog(page), "Retire").click();
  await row(page, /^v2 retired/).waitFor();
  assert.equal(await region(page, "Versions").getByRole("button").count(), 0);
  const reply = await baton.api("POST", `/v1/conversations/${onSecond.id}/messages`, { text: "A-1" });
  assert.equal(reply.status, "escalated");
});

test("a project's page shows an unbound tool, a missing model and a failed save, until each is mended", async (t) => {
  const page = await open(t, "projects?name=stock");
  const problems = region(page, "Diagnostics");
  await sees(problems, "The tool look_up needs a url under [tools.look_up]");
  await sees(problems, "The agent Stock cannot answer without a model");

  const save = (path, text) => writeFileSync(join(stock, path), text);
  save("agents/stock.agent.abl", `${STOCK}HANDOFF:\n  - TO: Nobody\n    WHEN: true\n`);
  await sees(problems, "The last save was not deployed, so v1 is still running.");
  await sees(problems, "agents/stock.agent.abl:8");
  save("agents/stock.agent.abl", STOCK);
  await problems.getByText("failed save").waitFor({ state: "detached" });

  save("baton.toml", `name = "stock"\n[tools.look_up]\nurl = "${baton.url}/unused"\nsecret = "stock_token"`);
  await sees(problems, "the secret stock_token, which is not set");
  await baton.api("PUT", "/v1/secrets/stock_token", { value: "any" });
  await baton.api("PUT", "/v1/models/default", { model: "openai/any", url: `${baton.url}/unused` });
  await sees(problems, "Nothing to fix");
  await baton.api("DELETE", "/v1/models/default");
  await sees(problems, "missing model");
});

test("a key is made only with proof, shown once, and revoked under its name", async (t) => {
  const page = await open(t, "settings", [401]);
  await button(page, "Make a key").click();
  await page.getByLabel("Name", { exact: true }).fill("Night <i>shift</i>");
  await page.getByLabel("Role", { exact: true }).selectOption("desk");
  await enter(page, "Your admin key", "mistyped");
  await sees(dialog(page).getByRole("alert"), "unknown");
  await enter(page, "Your admin key", baton.key);
  const key = await page.getByLabel("New key").inputValue();
  await baton.api("GET", "/v1/escalations", undefined, key);
  await button(page, "Done").click();
  await row(page, /^Night <i>shift<\/i> desk/).waitFor();
  await page.locator("dialog").waitFor({ state: "detached" });
  assert.ok(!(await page.content()).includes(key));

  await button(page, "Revoke Night <i>shift</i>").click();
  await button(dialog(page), "Revoke").click();
  await row(page, /Night/).waitFor({ state: "detached" });
  await page.locator("main:focus").waitFor();
  await assert.rejects(baton.api("GET", "/v1/escalations", undefined, key), { status: 401 });

  await page.getByRole("link", { name: "Audit log" }).click();
  await row(page, /Revoked a key/)
    .getByRole("link", { name: "Night <i>shift</i>" })
    .click();
  await page.waitForURL(/subject=key_/);
  await row(page, /Made a key Night/).waitFor();
  assert.equal(await page.locator("tbody tr").count(), 2);
  await page.getByLabel("Action", { exact: true }).selectOption("secret.set");
  await sees(page, "No entries match");
});

test("a secret is added, replaced and removed, and never overwritten by accident", async (t) => {
  const page = await open(t, "settings/secrets");
  const timesSet = async () => (await baton.api("GET", "/v1/audit?action=secret.set&subject=crm/token")).data.length;
  for (const attempt of ["first", "second"]) {
    await button(page, "Add a secret").click();
    await page.getByLabel("Name", { exact: true }).fill("crm/token");
    await enter(page, "Value", attempt);
    await row(page, /crm\/token/).waitFor();
  }
  assert.match(await page.getByLabel("Name", { exact: true }).evaluate((input) => input.validationMessage), /taken/);
  await button(page, "Cancel").click();
  assert.equal(await timesSet(), 1);

  await button(page, "Replace crm/token").click();
  await enter(page, "Value", "third");
  await dialog(page).waitFor({ state: "detached" });
  assert.equal(await timesSet(), 2);
  await button(page, "Remove crm/token").click();
  await button(dialog(page), "Remove").click();
  await row(page, /crm\/token/).waitFor({ state: "detached" });
  await heading(page, "Secrets").waitFor();
  assert.ok(!(await baton.api("GET", "/v1/secrets")).data.some(({ name }) => name === "crm/token"));
});

test("a model is added, tested, edited and removed", async (t) => {
  const keys = [];
  const provider = createServer((request, response) => {
    keys.push(request.headers.authorization);
    response.writeHead(401, { "Content-Type": "application/json" }).end(`{"error": {"message": "Incorrect API key"}}`);
  });
  await once(provider.listen(0, "127.0.0.1"), "listening");
  t.after(() => provider.close());

  const page = await open(t, "settings/models", [422]);
  await button(page, "Add a model").click();
  await page.getByLabel("Name", { exact: true }).fill("fast");
  await page.getByLabel("URL").fill(`http://127.0.0.1:${provider.address().port}/v1`);
  await page.getByLabel("API key").fill("sk-first");
  await enter(page, "Model", "unheard-of/mini");
  await sees(dialog(page).getByRole("alert"), "provider");
  await enter(page, "Model", "openai/mini");
  await button(page, "Test fast").click();
  await sees(dialog(page), "Incorrect API key");
  assert.equal(keys[0], "Bearer sk-first");
  await button(page, "Done").click();

  await button(page, "Edit fast").click();
  await page.getByLabel("Input", { exact: true }).fill("0.25");
  await page.getByLabel("Output").fill("2");
  assert.ok(await page.getByLabel("API key").evaluate((input) => input.validity.valueMissing));
  await enter(page, "API key", "sk-second");
  await row(page, /Set 0.25 in, 2.00 out/).waitFor();
  await button(page, "Remove fast").click();
  await button(dialog(page), "Remove").click();
  await sees(page, "No models of your own");
});
