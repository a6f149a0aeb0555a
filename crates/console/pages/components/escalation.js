import { ApiError, get, getAll, send } from "../lib/api.js";
import { fill, h, keepAtEnd, reconciler } from "../lib/dom.js";
import { draftOf, forgetDrafts } from "../lib/drafts.js";
import { capitalized, inWords } from "../lib/format.js";
import { link } from "../lib/navigation.js";
import { actionForm, drafted, labelled, replyBox } from "./form.js";
import { card, definitions, scroller } from "./layout.js";
import { live } from "./live.js";
import { messageBubble } from "./message.js";
import { empty } from "./states.js";
import { badge, code, stored, time, valueList } from "./text.js";

const NAME_KEY = "baton-desk-name";

/** @typedef {(method: "POST" | "DELETE", action: string, body?: Json) => Promise<void>} Act */

/** @param {Escalation} escalation */
function brief({ reason, agent, priority, due_at, queue, tags, context, user_info, metadata }) {
  return [
    h("p", "reason", stored(reason)),
    definitions([
      ["From", agent],
      ["Priority", badge(priority)],
      ["Due", time(due_at)],
      ["Queue", stored(queue ?? "–")],
      ["Tags", tags.join(", ") || "–"],
    ]),
    [context, user_info, metadata].map((values) => valueList(values, (key) => capitalized(inWords(key)))),
  ];
}

/**
 * What a person can do with a case at its present stage.
 * @param {Escalation} escalation
 * @param {Act} act
 */
function controls({ id, status, claimed_by, decision }, act) {
  if (status === "resolved")
    return h("p", "callout good", h("span", {}, "Resolved with the decision ", code(stored(decision ?? "none"))));
  if (status === "open") {
    const name = h("input", { required: true, value: localStorage.getItem(NAME_KEY) });
    const claim = async () => {
      await act("POST", "claim", { name: name.value });
      localStorage.setItem(NAME_KEY, name.value);
    };
    return actionForm(
      "inline-form",
      claim,
      labelled("Your name, which the customer sees", name),
      h("button", "primary", "Claim"),
    );
  }
  const verdict = h("input", { required: true, placeholder: "Such as approved", autocomplete: "off" });
  drafted(verdict, draftOf(id, "decision"));
  const resolve = () => act("POST", "resolve", { decision: verdict.value.trim() });
  return [
    replyBox(`Reply as ${claimed_by}`, draftOf(id, "reply"), (text) => act("POST", "messages", { text })),
    h(
      "div",
      "closing",
      actionForm(
        "inline-form",
        resolve,
        labelled("Decision, which the agent acts on", verdict),
        h("button", {}, "Resolve"),
      ),
      actionForm("", () => act("DELETE", "claim"), h("button", "quiet", "Return to the queue")),
    ),
  ];
}

/**
 * One case: what the agent let a person see, the live thread, and the controls.
 * @param {string} id
 * @param {AbortSignal} signal
 */
export async function escalationCase(id, signal) {
  const path = `/v1/escalations/${id}`;
  const [status, context, footer] = [h("div", "chips"), h("div", "facts brief"), h("footer")];
  const log = h("div", { class: "chat", role: "log" });
  const [pane, show] = [scroller("Messages", log), reconciler(log, messageBubble)];
  let drawn = "";

  async function read() {
    const [escalation, messages] = await Promise.all([get(path), getAll(`${path}/messages`)]);
    keepAtEnd(pane, () => show(messages));
    // Drawing the controls again would wipe what is being written.
    const stage = `${escalation.status} ${escalation.claimed_by}`;
    if (stage === drawn) return;
    drawn = stage;
    if (escalation.status === "resolved") forgetDrafts(id);
    const hadFocus = footer.contains(document.activeElement);
    fill(status, badge(escalation.status), link(`/conversations/${escalation.conversation_id}`, "Inspect"));
    fill(context, brief(escalation));
    fill(footer, controls(escalation, act));
    if (hadFocus) (footer.querySelector("textarea") ?? footer.querySelector("input") ?? pane).focus();
  }
  /** @type {Act} */
  async function act(method, action, body) {
    const answer = await send(method, `${path}/${action}`, body);
    await refresh();
    if (answer?.unmatched) {
      footer.append(h("p", "callout", "The agent has no rule for this decision, so it approved nothing."));
    }
  }
  try {
    await read();
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 404)) throw error;
    forgetDrafts(id);
    return h("div", "card", empty("This case is gone", "Its conversation has been erased, or the address is wrong."));
  }
  const { notice, refresh } = live(signal, read);
  return card("Case", [notice, context, pane, footer], status);
}
