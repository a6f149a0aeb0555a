// The grammar, run by the tokenizer that VS Code uses.
import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { test } from "node:test";
import oniguruma from "vscode-oniguruma";
import textmate from "vscode-textmate";

const read = (path) => readFileSync(new URL(path, import.meta.url), "utf8");
const [{ scopeName, path }] = JSON.parse(read("../package.json")).contributes.grammars;

await oniguruma.loadWASM(readFileSync(createRequire(import.meta.url).resolve("vscode-oniguruma/release/onig.wasm")));
const registry = new textmate.Registry({
  onigLib: Promise.resolve(oniguruma),
  loadGrammar: async () => JSON.parse(read(`../${path}`)),
});
const grammar = await registry.loadGrammar(scopeName);

/** Each token's text, line and innermost scope. */
function tokenize(text) {
  let state = textmate.INITIAL;
  return text.split("\n").flatMap((line) => {
    const { tokens, ruleStack } = grammar.tokenizeLine(line, state);
    state = ruleStack;
    return tokens.map((token) => ({
      text: line.slice(token.startIndex, token.endIndex).trim(),
      line,
      scope: token.scopes.at(-1),
    }));
  });
}

test("each kind of thing has its scope", () => {
  const tokens = tokenize(`AGENT: Shop
# a note
GOAL: Mind the rider's bicycle
INSTRUCTIONS: |
  # Not a comment

  Greet {{#if rider}}{{UPPER(rider)}}{{/if}}
TOOLS:
  stock(part: string) -> {count: number}
    timeout: 5s
    side_effects: false
COMPLETE:
  - WHEN: |
      any text
    RESPOND: "Order #7 is {{order.state}}"
  - WHEN: total IS NOT SET`);
  const expected = {
    AGENT: "storage.type",
    Shop: "entity.name.type",
    "# a note": "comment.line.number-sign",
    "# Not a comment": "string.unquoted.block",
    Greet: "string.unquoted.block",
    "#if": "keyword.control",
    UPPER: "support.function",
    TOOLS: "keyword.control",
    stock: "entity.name.function",
    part: "entity.name.tag",
    "5s": "constant.numeric",
    false: "constant.language",
    "any text": "string.unquoted.block",
    RESPOND: "keyword.control",
    "Order #7 is": "string.quoted.double",
    "order.state": "variable.other",
    "IS NOT SET": "keyword.operator.word",
  };
  for (const [text, scope] of Object.entries(expected)) {
    assert.equal(tokens.find((token) => token.text === text)?.scope, `${scope}.abl`, text);
  }
});

test("in the reference's examples, no string or text runs on over a section's key", () => {
  const folder = "../../../docs/reference/";
  const pages = readdirSync(new URL(folder, import.meta.url)).map((name) => read(folder + name));
  const examples = pages.flatMap((page) => [...page.matchAll(/^```abl.*\n([^`]*)^```/gm)].map((found) => found[1]));
  const sections = examples.flatMap(tokenize).filter(({ text, line }) => text && line.startsWith(`${text}:`));
  assert.ok(sections.length > 100);
  for (const { line, scope } of sections) assert.match(scope, /^(keyword\.control|storage\.type)/, line);
});
