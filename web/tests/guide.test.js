// Runs every example in docs/frontends.md, changing only the ports.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, cpSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { promisify } from "node:util";
import { launchBrowser, startBaton, writeProject } from "./support.js";

const guide = readFileSync(new URL("../../docs/frontends.md", import.meta.url), "utf8");
const blocks = [...guide.matchAll(/^```(\w+)\n(.*?)^```$/gms)];
let baton, browser, backend, pagePort, env;

function example(language, index = 0) {
  const code = blocks.filter((block) => block[1] === language)[index][2];
  return code.replace(/\b(3000|8080)\b/g, (port) => (port === "3000" ? pagePort : new URL(baton.url).port));
}

async function outputOf(program, ...args) {
  return (await promisify(execFile)(program, args, { env, cwd: new URL(".", import.meta.url) })).stdout;
}

async function openPage(t) {
  const page = await browser.newPage();
  t.after(() => page.close());
  page.setDefaultTimeout(10_000);
  await page.goto(`http://127.0.0.1:${pagePort}`);
  return page;
}

before(async () => {
  const reserved = createServer().listen(0, "127.0.0.1");
  await once(reserved, "listening");
  pagePort = reserved.address().port;
  const library = writeProject({});
  cpSync(new URL("../../examples/library", import.meta.url), library, { recursive: true });
  appendFileSync(join(library, "baton.toml"), `\n${example("toml")}`);
  baton = await startBaton([library]).finally(() => reserved.close());
  browser = await launchBrowser();
  env = { ...process.env, BATON_API_KEY: baton.key };
  backend = spawn("python3", ["-c", example("python")], { env });
  let log = "";
  backend.stderr.on("data", (chunk) => (log += chunk));
  await new Promise((resolve, reject) => {
    backend.stdout.once("data", resolve);
    backend.once("close", () => reject(new Error(log)));
  });
});

after(async () => {
  backend?.kill();
  await Promise.all([browser?.close(), baton?.stop()]);
});

test("the guide has no example that is not run here", () => {
  assert.deepEqual(
    blocks.map((block) => block[1]),
    ["toml", "python", "css", "sh", "js", "js"],
  );
});

test("the Python backend serves a working chat, which the CSS themes", async (t) => {
  const page = await openPage(t);
  await page.getByLabel("Message", { exact: true }).fill("I want to renew a loan");
  await page.keyboard.press("Enter");
  await page.getByText("What is your member number?").waitFor();

  await page.addStyleTag({ content: example("css") });
  const colour = await page.getByLabel("Send").evaluate((button) => getComputedStyle(button).backgroundColor);
  assert.equal(colour, "rgb(11, 107, 87)");
});

test("the page renews its token, and the customer carries on", async (t) => {
  const page = await openPage(t);
  const chat = page.locator("baton-chat");
  const path = `/v1/conversations/${await chat.getAttribute("conversation")}`;
  const { token } = await baton.api("POST", `${path}/tokens`, { ttl_seconds: 1 });
  await Promise.all([
    page.waitForResponse(/\/token$/),
    chat.evaluate((element, token) => element.setAttribute("token", token), token),
  ]);
  await page.getByLabel("Message", { exact: true }).fill("I want to renew a loan");
  await page.keyboard.press("Enter");
  await page.getByText("What is your member number?").waitFor();
  assert.notEqual(await chat.getAttribute("token"), token);
});

test("a reload keeps the conversation, and Start again replaces one that was erased", async (t) => {
  const page = await openPage(t);
  const conversation = () => page.locator("baton-chat").getAttribute("conversation");
  const first = await conversation();
  await page.reload();
  await page.getByText("Welcome to the library").waitFor();
  assert.equal(await conversation(), first);
  await baton.api("DELETE", `/v1/conversations/${first}`);
  await page.getByRole("button", { name: "Start again" }).click();
  await page.getByText("Welcome to the library").waitFor();
  assert.notEqual(await conversation(), first);
});

test("the curl example gets a reply", async () => {
  assert.equal(await outputOf("bash", "-euo", "pipefail", "-c", example("sh")), "What is your member number?\n");
});

test("the browser example gets a reply", async (t) => {
  const page = await openPage(t);
  const chat = page.locator("baton-chat");
  const [id, token] = [await chat.getAttribute("conversation"), await chat.getAttribute("token")];
  await Promise.all([
    page.waitForEvent("console", (line) => line.text() === "assistant: What is your member number?"),
    page.addScriptTag({ content: `const id = "${id}", token = "${token}";\n${example("js")}` }),
  ]);
});

test("the AG-UI example gets the greeting and a reply", async () => {
  const output = await outputOf(process.execPath, "--input-type=module", "-e", example("js", 1));
  assert.match(output, /^Front_Desk: Welcome to the library.*\nFront_Desk: What is your member number\?\n$/);
});
