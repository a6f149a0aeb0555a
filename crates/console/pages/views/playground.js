import { projectNames } from "../components/filters.js";
import { actionForm, composer, labelled, suggest } from "../components/form.js";
import { card, pageHeader, scroller } from "../components/layout.js";
import { live } from "../components/live.js";
import { messageBubble } from "../components/message.js";
import { receipt } from "../components/receipt.js";
import { empty, loaded } from "../components/states.js";
import { badge } from "../components/text.js";
import { namesSwitch, tracePanel } from "../components/trace.js";
import { send, withQuery } from "../lib/api.js";
import { fill, h, keepAtEnd, reconciler } from "../lib/dom.js";
import { currentQuery, link, navigate } from "../lib/navigation.js";
import { storyReader, storyStream } from "../lib/story.js";
import { timeline } from "../lib/timeline.js";

/** @param {Record<string, string>} query */
function starter({ project, user_id }) {
  const name = h("input", { name: "project", value: project, required: true, autocomplete: "off" });
  const user = h("input", { value: user_id, placeholder: "Optional", autocomplete: "off" });
  const names = projectNames();
  names.then(([first = ""]) => name.matches(":focus") || (name.value ||= first));
  const start = async () => {
    const settings = { project: name.value.trim(), user_id: user.value.trim() || undefined };
    const { id } = await send("POST", "/v1/conversations", settings);
    navigate(withQuery("/playground", { ...settings, conversation: id }));
  };
  const button = h("button", "primary", "New conversation");
  return actionForm(
    "filters",
    start,
    labelled("Project", name, suggest(name, names)),
    labelled("User id", user),
    button,
  );
}

/**
 * @param {Action} action
 * @param {(message: Json) => Promise<void>} say
 */
function actionControl({ id, type, label, value, options }, say) {
  if (type === "input") return composer(label, (value) => say({ action: { id, value } })).form;
  const choices = options?.length ? options : [{ label, value }];
  return choices.map(({ label, value }) => {
    const button = h("button", {}, label);
    // The second click of a double click may land on the next question's button.
    button.addEventListener("click", (event) => event.detail > 1 && event.preventDefault());
    return actionForm("", () => say({ action: { id, value } }), button);
  });
}

/** The reply that a model is writing, until its turn is stored. */
function replyInProgress() {
  const element = h("div", "chat in-progress");
  /** @type {Delta | undefined} */
  let reply;
  let storedTurn = 0;
  /** @param {Delta} delta */
  function add(delta) {
    if (delta.turn <= storedTurn) return;
    const earlier = reply?.turn === delta.turn && reply.attempt === delta.attempt ? reply.text : "";
    reply = { ...delta, text: earlier + delta.text };
    fill(element, messageBubble({ ...reply, role: "assistant" }));
  }
  /** @param {number} turn */
  function settle(turn) {
    storedTurn = turn;
    if (reply && reply.turn <= turn) fill(element);
  }
  return { element, add, settle };
}

/**
 * @param {string} id
 * @param {AbortSignal} signal
 */
async function chat(id, signal) {
  let shownTurn = 0;
  const log = h("div", { class: "chat", role: "log" });
  const show = reconciler(log, (/** @type {ReturnType<timeline>[number]} */ item) =>
    "event" in item ? receipt(item) : messageBubble(item),
  );
  const reply = replyInProgress();
  const sent = h(
    "div",
    { class: "chat in-progress", hidden: true },
    h("p", "message user muted", "Your message is on its way…"),
  );
  const [pane, trace, status, choices] = [
    scroller("Messages", log, sent, reply.element),
    tracePanel(),
    h("div", "chips"),
    h("div", "choices"),
  ];
  const { input, form } = composer("Message", (text) => say({ text }));

  const read = storyReader(id, (story) => {
    const { conversation, messages } = story;
    const question = messages.at(-1);
    shownTurn = question?.turn ?? 0;
    keepAtEnd(pane, () => {
      sent.hidden = true;
      reply.settle(Math.max(conversation.turn, shownTurn));
      show(timeline(story));
    });
    keepAtEnd(trace.element, () => trace.update(story));
    fill(
      status,
      h("span", "muted", conversation.agent),
      badge(conversation.status),
      link(`/conversations/${id}`, "Inspect"),
    );
    fill(
      choices,
      question?.actions?.map((action) => actionControl(action, say)),
    );
    input.type = question?.sensitive ? "password" : "text";
    input.placeholder = question?.sensitive ? "Your answer is masked" : "Write as the customer";
  });
  await read();
  /** @param {Delta} delta */
  const onDelta = (delta) => keepAtEnd(pane, () => reply.add(delta));
  const { notice, refresh } = live(signal, read, { ...storyStream(id), onDelta });

  /** @param {Json} message It is shown only as the server stored it, with tokens for protected values. */
  async function say(message) {
    sent.hidden = false;
    pane.scrollTo(0, pane.scrollHeight);
    try {
      await send("POST", `/v1/conversations/${encodeURIComponent(id)}/messages`, {
        ...message,
        answers_turn: shownTurn,
      });
      await refresh();
    } finally {
      sent.hidden = true;
    }
    input.focus();
  }
  requestAnimationFrame(() => input.focus());
  return [
    notice,
    h(
      "div",
      "split",
      card("Chat", [pane, h("footer", {}, choices, form)], status),
      card("Trace", trace.element, namesSwitch()),
    ),
  ];
}

/** @param {Visit} visit */
export function playgroundPage({ signal }) {
  const query = currentQuery();
  const advice = "Choose a project and start a conversation. It is a real one: its tools run, and it is kept.";
  return [
    pageHeader("Playground", "Talk to a project as a customer, and watch its trace fill in.", starter(query)),
    query.conversation
      ? loaded(signal, () => chat(query.conversation, signal))
      : h("div", "card", empty("No conversation yet", advice)),
  ];
}
