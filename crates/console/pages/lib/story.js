import { get, getAll } from "./api.js";

/** @param {string} id */
export function storyStream(id) {
  return { path: `/v1/conversations/${encodeURIComponent(id)}/events` };
}

/**
 * Returns a function that brings a conversation up to date, and calls `onChange` if anything has happened in it.
 * @param {string} id
 * @param {(story: Story) => void | Promise<void>} onChange
 * @returns {() => Promise<void>}
 */
export function storyReader(id, onChange) {
  const path = `/v1/conversations/${encodeURIComponent(id)}`;
  /** @type {Story | undefined} */
  let story;
  return async () => {
    /** @type {Conversation} */
    const conversation = await get(path);
    const unchanged = conversation.last_seq === story?.conversation.last_seq && story;
    // The trace can trail the transcript while an earlier turn commits, so it is always asked for.
    const [messages, added] = await Promise.all([
      unchanged ? unchanged.messages : getAll(`${path}/messages`),
      getAll("/v1/traces", { conversation_id: id, cursor: story?.trace.at(-1)?.cursor }),
    ]);
    if (unchanged && !added.length) return;
    const next = { conversation, messages, trace: [...(story?.trace ?? []), ...added] };
    await onChange(next);
    story = next;
  };
}
