import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import openapiTS, { astToString } from "openapi-typescript";
import { startBaton, writeProject } from "./support.js";

const pathTo = (relative) => fileURLToPath(new URL(relative, import.meta.url));

test("a client that is generated from openapi.yaml compiles, and holds a conversation", async (t) => {
  const schema = astToString(await openapiTS(new URL("../../openapi.yaml", import.meta.url)));
  const closedFields = schema.split("\n").filter((line) => /^\s.*Record<string, never>/.test(line));
  assert.deepEqual(closedFields, []);

  const folder = writeProject({
    "package.json": JSON.stringify({ type: "module" }),
    "schema.ts": schema,
    "conversation.ts": readFileSync(pathTo("../clients/conversation.ts"), "utf8"),
  });
  symlinkSync(pathTo("../node_modules"), join(folder, "node_modules"));
  const options = ["--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2023", "conversation.ts"];
  const compiled = spawnSync(pathTo("../node_modules/.bin/tsc"), options, { cwd: folder, encoding: "utf8" });
  assert.equal(compiled.status, 0, compiled.stdout);

  const baton = await startBaton([pathTo("../../examples/library")]);
  t.after(() => baton.stop());
  const { converse } = await import(join(folder, "conversation.js"));
  assert.deepEqual(await converse(baton.url, baton.key), {
    events: [
      "user: 4 dollars",
      "Front_Desk -> Fines_Desk",
      "assistant: Why should the fine be lifted?",
      "turn 2 is active",
    ],
    last: "Your appeal against the fine of $4.00 is filed for member M-5521.",
    handedTo: "Fines_Desk",
    question: "Why should the fine be lifted?",
  });
});
