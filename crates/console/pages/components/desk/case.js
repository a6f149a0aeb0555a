import { ApiError, get, getAll, send } from "../../lib/api.js";
import { fill, h, reconciler } from "../../lib/dom.js";
import { forgetDrafts } from "../../lib/drafts.js";
import { capitalized, inWords } from "../../lib/format.js";
import { link } from "../../lib/navigation.js";
import { card, definitions, scroller } from "../layout.js";
import { live } from "../live.js";
import { messageBubble } from "../message.js";
import { mayOpen } from "../shell.js";
import { empty } from "../states.js";
import { badge, stored, time, valueList } from "../text.js";
import { controls } from "./controls.js";
import { customerName, isMine } from "./labels.js";
import { resolution } from "./outcome.js";

/** @param {Escalation} escalation */
function brief(escalation) {
  const { reason, project, agent, priority, due_at, queue, tags, context, user_info, metadata } = escalation;
  /** @type {[string, Child][]} */
  const facts = [
    ["Customer", customerName(escalation)],
    ["From", `${agent}, in ${project}`],
    ["Priority", badge(priority)],
    ["Due", time(due_at)],
    ["Queue", queue && stored(queue)],
    ["Tags", tags.join(", ")],
  ];
  return [
    h("p", "reason", stored(reason)),
    definitions(facts.filter(([, value]) => value)),
    [context, user_info, metadata].map((values) => valueList(values, (key) => capitalized(inWords(key)))),
  ];
}

/** @param {WholeEscalation} escalation Says why a value is locked, or that reading it is recorded. */
function privacyNote(escalation) {
  if (escalation.status === "resolved") return null;
  if (!escalation.readable_kinds.length) return "This project keeps names and contact details locked.";
  return isMine(escalation)
    ? "Your reading of contact details is recorded. Cards and secrets stay locked."
    : "Only whoever holds the case can read its names and contact details.";
}

/**
 * One case: what the agent let a person see, the live thread, and the controls.
 * @param {string} id
 * @param {AbortSignal} signal
 */
export async function escalationCase(id, signal) {
  const path = `/v1/escalations/${id}`;
  const [status, footer] = [h("div", "chips"), h("footer")];
  const context = h("div", { class: "facts brief", role: "group", "aria-label": "Context", tabindex: 0 });
  const log = h("div", { class: "chat", role: "log" });
  const [pane, show] = [scroller("Messages", log), reconciler(log, messageBubble)];
  /** @type {DeskMessage[]} */
  let messages = [];
  let drawnStage = "";

  /** @param {WholeEscalation} escalation */
  function draw(escalation) {
    const isResolved = escalation.status === "resolved";
    if (isResolved) forgetDrafts(id);
    const hadFocus = footer.contains(document.activeElement);
    const inspect = mayOpen("/conversations") && link(`/conversations/${escalation.conversation_id}`, "Inspect");
    const note = privacyNote(escalation);
    fill(status, note && h("small", {}, note), badge(escalation.status), inspect);
    fill(context, brief(escalation));
    fill(footer, isResolved ? resolution(escalation) : controls(escalation, () => updates.refresh()));
    // Keys that were meant for a reply box must not land on a button.
    if (hadFocus) (footer.querySelector("textarea") ?? pane).focus();
  }

  // Each answer with a protected value in it is audited, so the page asks for each value once.
  async function read() {
    /** @type {WholeEscalation} */
    const locked = await get(path, { reveal: "false" });
    const stage = JSON.stringify([locked.status, locked.holder, locked.claimed_by, locked.readable_kinds]);
    const kept = stage === drawnStage ? messages : [];
    const [escalation, added] = await Promise.all([
      stage !== drawnStage && (isMine(locked) ? get(path) : locked),
      getAll(`${path}/messages`, { cursor: kept.at(-1)?.number.toString() }),
    ]);
    messages = kept.concat(added);
    drawnStage = stage;
    show(messages);
    if (escalation) draw(escalation);
    if (isMine(locked) && locked.unread > 0 && !document.hidden) {
      // If a colleague has just taken the case, the next read shows that.
      await send("POST", `${path}/read`, { through: messages.at(-1)?.number }).catch(() => {});
    }
  }

  try {
    await read();
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 404)) throw error;
    forgetDrafts(id);
    return h("div", "card", empty("This case is gone", "Its conversation has been erased, or the address is wrong."));
  }
  const updates = live(signal, read);
  return card("Case", [updates.notice, context, pane, footer], status);
}
