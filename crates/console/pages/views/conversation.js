import { agentView } from "../components/agent-view.js";
import { labelled } from "../components/form.js";
import { lanes } from "../components/lanes.js";
import { card, definitions, pageHeader } from "../components/layout.js";
import { live } from "../components/live.js";
import { loaded } from "../components/states.js";
import { badge, code, time } from "../components/text.js";
import { namesSwitch, tracePanel } from "../components/trace.js";
import { withQuery } from "../lib/api.js";
import { fill, h, reconciler } from "../lib/dom.js";
import { currentQuery, link, projectLink, recordQuery } from "../lib/navigation.js";
import { place } from "../lib/place.js";
import { storyReader, storyStream } from "../lib/story.js";

/** @param {Conversation} conversation */
function facts({ id, status, project, version, user_id, agent, turn, created_at }) {
  return definitions([
    [
      "Status",
      status === "escalated" ? link(withQuery("/desk", { conversation_id: id }), badge(status)) : badge(status),
    ],
    ["Project", [projectLink(project), ` v${version}`]],
    ["User", user_id ? link(withQuery("/conversations", { user_id }), user_id) : "–"],
    ["Agent", agent],
    ["Turns", turn],
    ["Started", time(created_at)],
  ]);
}

/**
 * The whole transcript, or what the agent named in the address could see of it.
 * @param {string} id
 * @param {ReturnType<lanes>} board
 * @param {AbortSignal} signal
 */
function transcript(id, board, signal) {
  const body = h("div", "contents");
  const viewer = h("select", { "aria-label": "View as" });
  const showViewers = reconciler(viewer, (/** @type {string} */ value) => h("option", { value }, value || "Everyone"));
  /** @type {ReturnType<agentView> | undefined} */
  let view;
  const showBody = () => {
    const agent = currentQuery().as;
    viewer.value = agent ?? "";
    view = agent ? agentView(id, agent, signal) : undefined;
    fill(body, (view ?? board).element);
  };
  viewer.onchange = () => {
    recordQuery({ as: viewer.value, receipt: null, turn: null });
    showBody();
  };
  /** @param {Story} story */
  async function update(story) {
    const names = board.update(story);
    showViewers(["", ...names.filter((name) => name !== "human")]);
    if (body.firstChild) await view?.update();
    else showBody();
  }
  return { element: card("Transcript", body, labelled("View as", viewer)), update };
}

/** @param {Visit} visit */
export function conversationPage({ id, signal }) {
  const summary = h("div", "facts");
  const content = loaded(signal, async () => {
    fill(summary);
    const trace = tracePanel();
    const board = lanes(trace.pointAt);
    const messages = transcript(id, board, signal);
    const read = storyReader(id, (story) => {
      fill(summary, facts(story.conversation));
      trace.update(story);
      return messages.update(story);
    });
    await read();
    if (!place.scroll) requestAnimationFrame(() => board.pointAt(currentQuery()));
    const search = link(withQuery("/traces", { conversation_id: id }), "Filter");
    return [
      live(signal, read, storyStream(id)).notice,
      h("div", "split", messages.element, card("Trace", trace.element, h("div", "chips", namesSwitch(), search))),
    ];
  });
  return [pageHeader("Conversation", code(id), summary), content];
}
