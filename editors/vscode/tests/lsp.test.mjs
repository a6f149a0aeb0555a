// `baton lsp`, driven by the protocol client that VS Code's language client is built on.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import lsp from "vscode-languageserver-protocol/node.js";

const BATON = fileURLToPath(new URL("../../../target/debug/baton", import.meta.url));
const [RECEPTION, WORKSHOP] = ["agents/reception.agent.abl", "agents/workshop.agent.abl"];
const PROJECT = {
  "baton.toml": 'entry = "Reception"\n',
  [RECEPTION]: `SUPERVISOR: Reception
GOAL: "Route riders"
INTENTS:
  repair: "Have a bicycle repaired"
HANDOFF:
  - TO: Workshop
    WHEN: intent.category == "repair"
    HISTORY: last_1
`,
  [WORKSHOP]: `AGENT: Workshop
GOAL: "Book a repair"
TOOLS:
  book(day: string) -> {reference: string}
    description: "Reserves a stand"
    confirm: never
FLOW:
  ask:
    REASONING: false
    GATHER:
      - day:
        type: date
        prompt: "Which day?"
    THEN: reserve
  reserve:
    REASONING: false
    CALL: book(day)
    RESPOND: "🚲 Booked for {{UPPER(day)}}."
`,
};

/** Starts a server on a project of its own, and shuts it down after the test. */
async function startEditor(context) {
  const folder = mkdtempSync(join(tmpdir(), "baton lsp "));
  const uri = (path) => pathToFileURL(join(folder, path)).href;
  const write = (path, text) => {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  };
  Object.entries(PROJECT).forEach(([path, text]) => write(path, text));

  const server = spawn(BATON, ["lsp"], { stdio: ["pipe", "pipe", "inherit"] });
  const connection = lsp.createProtocolConnection(server.stdout, server.stdin);
  const published = new Map();
  let onPublished = () => {};
  connection.onNotification(lsp.PublishDiagnosticsNotification.type, (params) => {
    published.set(params.uri, params.diagnostics);
    onPublished();
  });
  connection.listen();
  await connection.sendRequest(lsp.InitializeRequest.type, { processId: null, rootUri: uri(""), capabilities: {} });
  await connection.sendNotification(lsp.InitializedNotification.type, {});
  context.after(async () => {
    const exited = once(server, "exit");
    await connection.sendRequest(lsp.ShutdownRequest.type);
    await connection.sendNotification(lsp.ExitNotification.type);
    assert.deepEqual(await exited, [0, null]);
    connection.dispose();
    rmSync(folder, { recursive: true });
  });

  const versions = new Map();
  function setText(path, text) {
    const version = (versions.get(path) ?? 0) + 1;
    versions.set(path, version);
    const textDocument = { uri: uri(path), version };
    return version === 1
      ? connection.sendNotification(lsp.DidOpenTextDocumentNotification.type, {
          textDocument: { ...textDocument, languageId: "abl", text },
        })
      : connection.sendNotification(lsp.DidChangeTextDocumentNotification.type, {
          textDocument,
          contentChanges: [{ text }],
        });
  }

  /** The file's errors, once they have these codes. */
  async function errorsOnceThey(path, codes) {
    const errors = () => published.get(uri(path))?.filter((found) => found.severity === lsp.DiagnosticSeverity.Error);
    while (String(errors()?.map((found) => found.code)) !== String(codes)) {
      await new Promise((resolve) => (onPublished = resolve));
    }
    return errors();
  }

  /** Replaces a text in the file, and asks at the `‸` in its replacement. */
  async function ask(request, path, old, replacement) {
    const marked = PROJECT[path].replace(old, replacement);
    const lines = marked.slice(0, marked.indexOf("‸")).split("\n");
    await setText(path, marked.replace("‸", ""));
    const position = { line: lines.length - 1, character: lines.at(-1).length };
    return connection.sendRequest(request.type, { textDocument: { uri: uri(path) }, position });
  }

  return { connection, uri, write, setText, errorsOnceThey, ask };
}

const options = { timeout: 60_000 };

test("an unsaved mistake is marked where it is, until it is corrected", options, async (context) => {
  const editor = await startEditor(context);
  await editor.setText(WORKSHOP, PROJECT[WORKSHOP].replace("THEN: reserve", "THEN: reserv").replaceAll("\n", "\r\n"));
  const [{ range, message }] = await editor.errorsOnceThey(WORKSHOP, ["UNKNOWN_STEP"]);
  assert.deepEqual(range, { start: { line: 13, character: 10 }, end: { line: 13, character: 16 } });
  assert.match(message, /reserve/);
  await editor.setText(WORKSHOP, PROJECT[WORKSHOP]);
  await editor.errorsOnceThey(WORKSHOP, []);
});

test("a change in one file, in the editor or on disk, marks another", options, async (context) => {
  const editor = await startEditor(context);
  await editor.setText(WORKSHOP, PROJECT[WORKSHOP].replace("Workshop", "Garage"));
  await editor.errorsOnceThey(RECEPTION, ["INVALID_HANDOFF_TARGET"]);
  editor.write(RECEPTION, PROJECT[RECEPTION].replace("Workshop", "Garage"));
  const changes = [{ uri: editor.uri(RECEPTION), type: lsp.FileChangeType.Changed }];
  await editor.connection.sendNotification(lsp.DidChangeWatchedFilesNotification.type, { changes });
  await editor.errorsOnceThey(RECEPTION, []);
});

test("completion offers what can stand at the cursor", options, async (context) => {
  const editor = await startEditor(context);
  for (const [path, old, replacement, wanted, unwanted] of [
    [RECEPTION, "HANDOFF:", "GUA‸\nHANDOFF:", "GUARDRAILS", "ATTACHMENTS"],
    [RECEPTION, "HISTORY: last_1", "‸", "HISTORY", "GOAL"],
    [RECEPTION, "last_1", "‸", "summary_only", "Workshop"],
    [RECEPTION, "TO: Workshop", "TO: ‸", "Workshop", "summary_only"],
    [RECEPTION, '== "repair"', '== "‸"', "repair", "Workshop"],
    [WORKSHOP, "type: date", "max_r‸", "max_retries", "THEN"],
    [WORKSHOP, "type: date", "type: ‸", "datetime", "reserve"],
    [WORKSHOP, "confirm: never", "‸", "side_effects", "prompt"],
    [WORKSHOP, "THEN: reserve", "TH‸", "THEN", "endpoint"],
    [WORKSHOP, "THEN: reserve", "THEN: ‸", "reserve", "book"],
    [WORKSHOP, "CALL: book(day)", "CALL: ‸", "book", "reserve"],
    [WORKSHOP, "UPPER(day)", "‸", "day", "reserve"],
  ]) {
    const labels = (await editor.ask(lsp.CompletionRequest, path, old, replacement)).map((item) => item.label);
    assert.ok(labels.includes(wanted) && !labels.includes(unwanted), `${replacement}: ${labels}`);
  }
});

test("hover explains keys, functions and the project's names", options, async (context) => {
  const editor = await startEditor(context);
  for (const [path, marked, wanted] of [
    [RECEPTION, "HIS‸TORY", /Which messages it gets/],
    [RECEPTION, "Work‸shop", /Book a repair/],
    [WORKSHOP, "CALL: bo‸ok", /Reserves a stand/],
    [WORKSHOP, "UP‸PER", /upper case/],
    [WORKSHOP, "UPPER(‸day", /Which day\?/],
  ]) {
    const hover = await editor.ask(lsp.HoverRequest, path, marked.replace("‸", ""), marked);
    assert.match(hover.contents.value, wanted);
  }
});

test("a name leads to its definition, in any file", options, async (context) => {
  const editor = await startEditor(context);
  for (const [path, marked, line] of [
    [RECEPTION, "Work‸shop", 0],
    [WORKSHOP, "THEN: res‸erve", 14],
    [WORKSHOP, "CALL: bo‸ok", 3],
    [WORKSHOP, "UPPER(d‸ay", 10],
  ]) {
    const { uri, range } = await editor.ask(lsp.DefinitionRequest, path, marked.replace("‸", ""), marked);
    assert.deepEqual([uri, range.start.line], [editor.uri(WORKSHOP), line], marked);
  }
});

test("every half-typed state of a file gets an answer, and so does an unknown request", options, async (context) => {
  const editor = await startEditor(context);
  const characters = [...PROJECT[WORKSHOP]];
  for (let length = 0; length <= characters.length; length++) {
    const typed = `${characters.slice(0, length).join("")}‸`;
    assert.ok(Array.isArray(await editor.ask(lsp.CompletionRequest, WORKSHOP, PROJECT[WORKSHOP], typed)), typed);
    await editor.ask(lsp.HoverRequest, WORKSHOP, PROJECT[WORKSHOP], typed);
  }
  await assert.rejects(editor.connection.sendRequest("baton/none"), { code: lsp.ErrorCodes.MethodNotFound });
});
