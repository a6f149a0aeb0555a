// The receipt of a crossing, in plain words.

import { h } from "../lib/dom.js";
import { CROSSINGS, isCrossing } from "../lib/events.js";
import { partyName, plural } from "../lib/format.js";
import { link } from "../lib/navigation.js";
import { keptOpen } from "../lib/place.js";
import { intentName, OUTCOMES, sentence } from "../lib/sentences.js";
import { icon } from "./icon.js";
import { definitions } from "./layout.js";
import { warning } from "./states.js";
import { badge, code, prose, stored, valueList } from "./text.js";

/** @typedef {import("../lib/timeline.js").Arrow} Arrow */
/** @typedef {NonNullable<Arrow["around"]>} Circumstances */

/** @type {Record<string, string>} */
const WITHHELD_BECAUSE = {
  sensitive: "It is sensitive, and crosses only when named.",
  hidden: "It is hidden from models, and no condition of the target reads it.",
  received: "It came from another agent, and moves on only when named.",
  gathered: "It is the customer's answer, and crosses only when named.",
  not_named: "The route does not name it.",
  no_value: "The route names it, but it had no value.",
  invalid: "It does not fit the target's field of that name.",
  already_held: "The target was resumed, and keeps its own value.",
};

/** @type {Record<Decider, string>} */
const DECIDED_BY = {
  classifier: "The classifier matched the customer's request to this route.",
  condition: "This was the first route whose condition held.",
  model: "The agent's model chose this route.",
  fallback: "No other route fitted, so the fallback was taken.",
  author: "A step of the agent hands over here.",
};

/** @param {string[]} names */
function codeList(names) {
  return names.map((name, index) => [index > 0 && ", ", code(name)]);
}

/** @param {Child[]} content */
function note(...content) {
  return h("p", "muted", content);
}

/**
 * @param {Crossing} event
 * @param {Circumstances} around
 */
function whyThisRoute({ type, data }, { passedOver, intent }) {
  if (type === "escalation") return [h("p", {}, stored(data.reason)), note(`Its priority is ${data.priority}.`)];
  if (type === "delegate_start") return h("p", {}, `${data.from} asked for work out of the customer's sight.`);
  if (type === "thread_return" && data.repair) {
    const wish = { person: "asked for a person", change_of_subject: "changed the subject" }[data.repair] ?? "cancelled";
    return h("p", {}, `The customer ${wish}, so ${data.from} turned to ${data.to}.`);
  }
  if (type === "thread_return") return h("p", {}, `${data.from} finished, and ${data.to} was waiting for it.`);
  if (!data.from) return h("p", {}, "An outside system started the conversation here.");
  return [
    data.decidedBy && h("p", {}, DECIDED_BY[data.decidedBy] ?? data.decidedBy),
    data.condition && h("p", {}, code(data.condition)),
    data.decidedBy === "classifier" && intent && note(`Intent: ${intentName(intent)}`),
    passedOver.map(({ data }) =>
      note(`Not ${data.target}: `, data.condition ? code(data.condition) : "its condition", " was false."),
    ),
    data.returnExpected && note(`${data.from} waits for it to return.`),
  ];
}

/** @param {Receipt} receipt */
function deskDetails({ queue, metadata = {}, userInfo = {}, tags, skills, routingPriority, revealed }) {
  return [
    revealed && note("In plain form: ", codeList(revealed), "."),
    tags && note("Tags: ", codeList(tags), "."),
    skills && note("Skills: ", codeList(skills), "."),
    routingPriority !== undefined && note(`Routing priority: ${routingPriority}.`),
    queue && note("Queue: ", stored(queue)),
    listed("Metadata:", metadata),
    listed("User info:", userInfo),
  ];
}

/**
 * @param {string} title
 * @param {Json} values
 */
function listed(title, values) {
  return Object.keys(values).length > 0 && [note(title), valueList(values)];
}

/** @param {Receipt} receipt */
export function whatCrossed(receipt) {
  const { context, history, workingData = [], modelSupplied, carried = [], memory = [], request, result } = receipt;
  const { _handoff_summary: summary, ...values } = context;
  delete values.handoff_from;
  return [
    summary && h("blockquote", { "aria-label": "Summary" }, stored(summary)),
    valueList(values),
    request && note("Its part of the message: ", stored(request)),
    typeof result === "string" ? note("Result: ", stored(result)) : listed("Result:", result ?? {}),
    deskDetails(receipt),
    carried.map((value) => note(code(value.key), " went into ", code(value.in), ".")),
    memory.length > 0 && note("Memory that it could write: ", codeList(memory), "."),
    modelSupplied && note("A model supplied ", codeList(modelSupplied), "."),
    workingData.length > 0 && note("For its conditions and templates, and not its model: ", codeList(workingData), "."),
    note(history.sent ? `${plural(history.sent, "earlier message")}.` : "No earlier messages."),
  ];
}

/** @param {Receipt} receipt */
function whatWasWithheld({ from, withheld = [], history, sensitiveChild }) {
  /** @type {[Child, Child][]} */
  const entries = withheld.map(({ key, reason }) => [code(key), WITHHELD_BECAUSE[reason] ?? reason]);
  if (history.withheld) {
    const onReturn = sensitiveChild
      ? `${from} collects a sensitive field.`
      : "Messages come back only if some went in.";
    const resolved = history.resolved === history.mode ? "" : `, which came to \`${history.resolved}\``;
    const reason = history.mode ? `The route's history is \`${history.mode}\`${resolved}.` : onReturn;
    entries.push([plural(history.withheld, "message"), prose(reason)]);
  }
  return entries.length ? definitions(entries) : note("Nothing.");
}

/**
 * @param {Crossing} event
 * @param {Circumstances} around
 */
function wholeReceipt(event, around) {
  const { data } = event;
  const [from, to] = [partyName(data.from), partyName(data.to)];
  const blanks = data.blankVariables ?? [];
  /** @type {(title: string, content: Child) => HTMLElement} */
  const part = (title, content) => h("section", { "aria-label": title }, h("h3", {}, title), content);
  const viewAs = `/conversations/${event.conversation_id}?as=${encodeURIComponent(data.to)}`;
  return [
    around.setback && warning(stored(sentence(around.setback))),
    blanks.length > 0 && warning(["The summary has a gap: ", codeList(blanks), ` was blank when ${from} wrote it.`]),
    around.askedAgain.length > 0 &&
      warning([`${to} asks again for `, codeList(around.askedAgain), ", which did not cross."]),
    h(
      "div",
      "receipt-parts",
      part("Why this route", whyThisRoute(event, around)),
      part(around.setback ? "What was sent" : "What crossed", whatCrossed(data)),
      part("What was withheld", whatWasWithheld(data)),
    ),
    data.to !== "human" &&
      h(
        "footer",
        {},
        note(around.toAsk.length > 0 && [`${to} still has to ask for `, codeList(around.toAsk), "."]),
        link(viewAs, [icon("eye"), `View as ${to}`], { class: "button" }),
      ),
  ];
}

/**
 * @param {Arrow} arrow
 * @returns {Child}
 */
function title({ event, around }) {
  if (event.type === "escalation_resolved") return ["Decision: ", stored(event.data.decision)];
  const ending = event.type === "handoff_completed" ? event : around?.setback;
  if (ending?.type === "handoff_completed") return `Handoff ${OUTCOMES[ending.data.outcome] ?? "failed"}`;
  return isCrossing(event) && `${CROSSINGS[event.type]}${ending ? " failed" : ""}`;
}

/**
 * One line that opens into the whole receipt or, where nothing crossed, into what happened.
 * @param {Arrow} arrow
 */
export function receipt(arrow) {
  const { event, from, to, around, cause } = arrow;
  const line = h(
    "span",
    "crossing-label",
    h("strong", {}, title(arrow)),
    h("span", "ends", `${partyName(from)} → ${partyName(to)}`),
    isCrossing(event) && Boolean(event.data.blankVariables?.length) && badge("gap in summary", "warn"),
    Boolean(around?.askedAgain.length) && badge("asks again", "warn"),
    event.type === "escalation_resolved" && event.data.outcome === "unmatched" && badge("no rule for it", "warn"),
  );
  const body =
    around && isCrossing(event)
      ? wholeReceipt(event, around)
      : [event, cause].map((told) => told && h("p", {}, stored(sentence(told))));
  const hasFailed = event.type === "handoff_completed" || around?.setback;
  const summary = h("summary", {}, line);
  const details = h(
    "details",
    { class: hasFailed ? "receipt failed" : "receipt", "data-seq": event.seq },
    summary,
    h("div", "receipt-body", body),
  );
  // Not on `toggle`, which also comes when a receipt that the reader left open is drawn again.
  summary.onclick = () => requestAnimationFrame(() => details.open && details.scrollIntoView({ block: "nearest" }));
  return keptOpen(details, `receipt ${event.seq}`);
}
