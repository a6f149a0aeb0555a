import { escalationCase } from "../components/desk/case.js";
import { forgetClosedDrafts } from "../components/desk/reply-box.js";
import { queue } from "../components/desk/queue.js";
import { pageHeader } from "../components/layout.js";
import { empty, region } from "../components/states.js";
import { h } from "../lib/dom.js";
import { currentQuery, link } from "../lib/navigation.js";

/** @param {Visit} visit */
export function deskPage({ id, signal }) {
  const selection = region(signal);
  selection.element.tabIndex = -1;
  /** @param {string} id */
  const open = (id) =>
    selection.load(async (signal) =>
      id
        ? escalationCase(id, signal)
        : h("div", "card", empty("No case is open", "Choose one from the queue to read it and reply.")),
    );
  open(id);
  forgetClosedDrafts();
  const { card, summary } = queue(signal, id, (id) => open(id).then(() => selection.element.focus()));
  const lead = currentQuery().conversation_id
    ? ["The cases of one conversation. ", link("/desk", "Show all")]
    : summary;
  return [pageHeader("Desk", lead), h("div", "split desk", card, selection.element)];
}
