// Talks with the library example through types that openapi-typescript has just generated.
import createClient from "openapi-fetch";
import type { components, paths } from "./schema.js";

type Schemas = components["schemas"];

export async function converse(baseUrl: string, key: string) {
  const client = createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${key}` } });

  async function start(body: Omit<Schemas["NewConversation"], "project">) {
    const { data, error } = await client.POST("/v1/conversations", { body: { project: "library", ...body } });
    if (!data) throw new Error(error.detail);
    return data;
  }

  async function say(id: string, text: string) {
    const { data, error } = await client.POST("/v1/conversations/{id}/messages", {
      params: { path: { id } },
      body: { text },
    });
    if (!data || !("messages" in data)) throw new Error(error?.detail);
    return data.messages.map((message) => message.text).join("\n");
  }

  async function sayAndFollow(id: string, text: string) {
    const { data = "" } = await client.POST("/v1/conversations/{id}/messages", {
      params: { path: { id } },
      headers: { Accept: "text/event-stream" },
      body: { text },
      parseAs: "text",
    });
    const lines = data.split("\n").filter((line) => line.startsWith("data:"));
    return lines.map((line) => describe(JSON.parse(line.slice("data:".length))));
  }

  const { id } = await start({ values: { member_number: "M-5521" }, metadata: { branch: "north" } });
  await say(id, "I want to appeal a fine");
  const events = await sayAndFollow(id, "4 dollars");
  const last = await say(id, "I was in hospital");
  const traces = await client.GET("/v1/traces", { params: { query: { conversation_id: id, type: "handoff" } } });
  const handed = await start({ agent: "Fines_Desk", handoff: { member_number: "M-7", fine_amount: 3 } });
  return { events, last, handedTo: traces.data?.data[0].data.to, question: handed.messages[0].text };
}

/** It compiles only if `type` narrows the event. */
function describe(event: Schemas["ClientEvent"]): string {
  switch (event.type) {
    case "message":
      return `${event.role}: ${event.text}`;
    case "agent_changed":
      return `${event.from} -> ${event.to}`;
    case "turn_completed":
      return `turn ${event.turn} is ${event.status}`;
    default:
      return event.type;
  }
}
