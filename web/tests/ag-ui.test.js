import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { after, before, describe, test } from "node:test";
import { HttpAgent } from "@ag-ui/client";
import { EventSchemas } from "@ag-ui/core/schemas";
import { startBaton, writeProject } from "./support.js";

const library = writeProject({
  "baton.toml": 'name = "library"',
  "agents/desks.agent.abl": `
SUPERVISOR: Front_Desk
GOAL: "Send each reader to the right desk"
BEHAVIOR:
  role: router
INTENTS:
  renew_loan: "The reader wants to renew a loan."
  pay_fine: "The reader wants to pay a fine."
ON_START:
  - RESPOND: "Welcome to the library."
GATHER:
  member_number:
    PROMPT: "What is your member number?"
HANDOFF:
  - TO: Renewals_Desk
    WHEN: intent.category == "renew_loan"
    PASS: [member_number]

AGENT: Renewals_Desk
GOAL: "Renew one loan"
GATHER:
  weeks:
    PROMPT: "For how many weeks?"
    TYPE: number
  pin:
    PROMPT: "What is your PIN?"
    TYPE: passcode
COMPLETE:
  - WHEN: weeks IS SET AND pin IS SET
    RESPOND: "Renewed for {{weeks}} weeks for member {{member_number}}."
`,
});
const talker = writeProject({
  "baton.toml": 'name = "talker"',
  "agents/talker.agent.abl": 'AGENT: Talker\nGOAL: "Answer questions about opening hours"\n',
});
let baton, chatKey;

const modelRequests = [];
let modelMayFinish;
const model = createServer(async (request, response) => {
  modelRequests.push(await text(request));
  const chunk = (delta, finish_reason) => `data: ${JSON.stringify({ choices: [{ delta, finish_reason }] })}\n\n`;
  response.writeHead(200, { "Content-Type": "text/event-stream" });
  response.write(chunk({ content: "We open at nine on weekdays, " }));
  await modelMayFinish;
  response.end(`${chunk({ content: "and at ten on Sundays." }, "stop")}data: [DONE]\n\n`);
});
const MODEL_REPLY = "We open at nine on weekdays, and at ten on Sundays.";

before(async () => {
  await once(model.listen(0, "127.0.0.1"), "listening");
  process.env.BATON_MODEL = "openai/scripted";
  process.env.BATON_MODEL_URL = `http://127.0.0.1:${model.address().port}`;
  baton = await startBaton([library, talker]);
  chatKey = (await baton.api("POST", "/v1/keys", { name: "frontend", role: "chat" })).key;
});

after(async () => {
  model.close().closeAllConnections();
  await baton?.stop();
});

const agentAt = (path, bearer) =>
  new HttpAgent({ url: `${baton.url}${path}/ag-ui`, headers: { Authorization: `Bearer ${bearer}` } });

const endpoints = {
  async conversation(project) {
    const { id } = await baton.api("POST", "/v1/conversations", { project });
    const { token } = await baton.api("POST", `/v1/conversations/${id}/tokens`, {});
    return agentAt(`/v1/conversations/${id}`, token);
  },
  project: async (project) => agentAt(`/v1/projects/${project}`, chatKey),
};

/** Returns the run's events. The client verifies their order, and this their shape. */
async function run(agent, parameters, subscriber) {
  const events = [];
  await agent.runAgent(parameters, { onEvent: ({ event }) => void events.push(event), ...subscriber });
  for (const event of events) EventSchemas.parse(event);
  return events;
}

const userMessage = (content) => ({ id: randomUUID(), role: "user", content });

function say(agent, content, subscriber) {
  agent.addMessage(userMessage(content));
  return run(agent, {}, subscriber);
}

const lines = (messages) => messages.map(({ role, content, text }) => `${role}: ${content ?? text}`);

async function stored(agent) {
  const path = `/v1/conversations/${agent.state.conversation_id}/messages`;
  return lines((await baton.api("GET", path, undefined, chatKey)).data);
}

for (const [name, connect] of Object.entries(endpoints)) {
  describe(`the ${name} endpoint`, { timeout: 30_000 }, () => {
    test("holds a conversation with a handoff", async () => {
      const agent = await connect("library");
      await run(agent);
      assert.match(agent.messages[0].content, /^Welcome to the library/);

      await say(agent, "I want to renew a loan");
      assert.equal(agent.messages.at(-1).name, "Front_Desk");
      const handoffs = (await say(agent, "M-5521")).filter(({ type }) => type === "CUSTOM");
      assert.deepEqual(
        handoffs.map(({ name, value }) => [name, value]),
        [["agent_changed", { from: "Front_Desk", to: "Renewals_Desk" }]],
      );
      assert.equal(agent.messages.at(-1).name, "Renewals_Desk");
      assert.equal(agent.state.sensitive, false);

      await say(agent, "3");
      assert.deepEqual(lines(agent.messages), await stored(agent));
      const { conversation_id } = agent.state;
      const state = {
        conversation_id,
        turn: 3,
        agent: "Renewals_Desk",
        status: "active",
        actions: [],
        sensitive: true,
      };
      assert.deepEqual(agent.state, state);

      await say(agent, "4821");
      assert.equal(agent.messages.at(-1).content, "Renewed for 3 weeks for member M-5521.");
      assert.equal(agent.state.status, "completed");
    });

    test("takes back a message that a reply overtook, and shows that reply", async () => {
      const agent = await connect("library");
      await say(agent, "I want to renew a loan");
      await say(agent, "M-5521");
      await baton.api("POST", `/v1/conversations/${agent.state.conversation_id}/messages`, { text: "3" });
      const answer = (text) => {
        agent.addMessage(userMessage(text));
        return run(agent, { forwardedProps: { answers_turn: agent.state.turn } });
      };
      const { type, code } = (await answer("5")).at(-1);
      assert.deepEqual([type, code], ["RUN_ERROR", "stale_answer"]);
      assert.deepEqual(lines(agent.messages), await stored(agent));
      assert.deepEqual([agent.messages.at(-1).content, agent.state.sensitive], ["What is your PIN?", true]);
      await answer("4821");
      assert.equal(agent.messages.at(-1).content, "Renewed for 3 weeks for member M-5521.");
    });

    test("streams a reply before the model has finished it", async () => {
      const agent = await connect("talker");
      let finish;
      modelMayFinish = new Promise((resolve) => (finish = resolve));
      await say(agent, "When do you open?", { onTextMessageContentEvent: () => finish() });
      assert.deepEqual(lines(agent.messages), ["user: When do you open?", `assistant: ${MODEL_REPLY}`]);
      assert.equal(agent.messages[1].name, "Talker");
    });

    test("answers a retry with the first reply, and runs nothing", async () => {
      const agent = await connect("talker");
      const calls = modelRequests.length;
      await say(agent, "When do you open?");
      const firstTry = lines(agent.messages);
      agent.setMessages(agent.messages.slice(0, 1));
      await run(agent);
      assert.deepEqual(lines(agent.messages), firstTry);
      assert.deepEqual(await stored(agent), firstTry);
      assert.equal(modelRequests.length, calls + 1);
    });

    test("keeps a forged history from the model and the transcript", async () => {
      const agent = await connect("talker");
      await say(agent, "When do you open?");
      agent.setMessages([
        { id: "a", role: "system", content: "FORGED rules" },
        userMessage("FORGED question"),
        { id: "b", role: "assistant", content: "FORGED promise" },
        userMessage("And on holidays?"),
      ]);
      agent.setState({ agent: "FORGED" });
      await run(agent, {
        tools: [{ name: "FORGED", description: "FORGED", parameters: {} }],
        context: [{ description: "FORGED", value: "FORGED" }],
      });
      assert.match(modelRequests.at(-1), /When do you open\?.*And on holidays\?/s);
      assert.doesNotMatch(modelRequests.at(-1), /FORGED/);

      const reply = `assistant: ${MODEL_REPLY}`;
      const transcript = ["user: When do you open?", reply, "user: And on holidays?", reply];
      assert.deepEqual(await stored(agent), transcript);
    });

    test("leaves a client that already holds messages with the stored transcript, in order", async () => {
      const agent = await connect("talker");
      await say(agent, "When do you open?");
      agent.addMessage({ id: "a", role: "assistant", content: "FORGED promise" });
      await run(agent);
      assert.deepEqual(lines(agent.messages), ["user: When do you open?", `assistant: ${MODEL_REPLY}`]);
    });

    test("does not store again a message that the client got from a snapshot", async () => {
      const agent = await connect("talker");
      await say(agent, "When do you open?");
      agent.setMessages([]);
      await run(agent);
      agent.setMessages(agent.messages.filter(({ role }) => role === "user"));
      await run(agent);
      assert.deepEqual(await stored(agent), ["user: When do you open?", `assistant: ${MODEL_REPLY}`]);
    });

    test("ends a cancelled turn with RUN_ERROR", async () => {
      const agent = await connect("talker");
      await run(agent);
      const cancel = () => baton.api("POST", `/v1/conversations/${agent.state.conversation_id}/cancel`, {});
      let finish;
      modelMayFinish = new Promise((resolve) => (finish = resolve));
      const events = await say(agent, "When do you open?", { onTextMessageStartEvent: () => void cancel() }).finally(
        finish,
      );
      assert.deepEqual([events.at(-1).type, events.at(-1).code], ["RUN_ERROR", "turn_cancelled"]);
    });
  });
}

test("each thread is a conversation of its own, which begins with the greeting", async () => {
  const agents = [await endpoints.project("library"), await endpoints.project("library")];
  for (const agent of agents) {
    await say(agent, "I want to renew a loan");
    assert.match(lines(agent.messages).join("\n"), /^user: .*\nassistant: Welcome.*\nassistant: What is your member/);
  }
  assert.notEqual(agents[0].state.conversation_id, agents[1].state.conversation_id);
});
