// The receipt of a crossing, in plain words.

import { h } from "../lib/dom.js";
import { CROSSINGS, gist, intents, isCrossing } from "../lib/events.js";
import { partyName, plural } from "../lib/format.js";
import { link } from "../lib/navigation.js";
import { icon } from "./icon.js";
import { definitions } from "./layout.js";
import { warning } from "./states.js";
import { badge, code, prose, stored, valueList } from "./text.js";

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

/**
 * What the trace around a crossing adds to its receipt.
 * @param {Crossing} event
 * @param {TraceEvent[]} trace
 */
function circumstances(event, trace) {
  const turn = trace.filter((other) => other.turn === event.turn);
  const [earlier, later] = [turn.filter(({ seq }) => seq < event.seq), turn.filter(({ seq }) => seq > event.seq)];
  const before = earlier.slice(earlier.findLastIndex(isCrossing) + 1);
  const seed = later.find((other) => isCrossing(other) || other.type === "handoff_context_seed");
  const toAsk = seed?.type === "handoff_context_seed" ? seed.data.remainingWaitingFields : [];
  const withheld = event.data.withheld ?? [];
  const answered = trace.flatMap(({ seq, type, data }) =>
    seq < event.seq && type === "dsl_collect" ? data.fields : [],
  );
  const held = withheld.filter(({ reason }) => reason !== "no_value").map(({ key }) => key);
  return {
    toAsk,
    askedAgain: toAsk.filter((field) => held.includes(field) || answered.includes(field)),
    passedOver: before.filter((other) => other.type === "handoff_condition_check").filter(({ data }) => !data.result),
    classified: trace
      .filter((other) => other.type === "pipeline_classify")
      .findLast(({ seq, agent }) => seq < event.seq && agent === event.agent),
  };
}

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
 * @param {ReturnType<circumstances>} around
 */
function whyThisRoute({ type, data }, { passedOver, classified }) {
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
    data.decidedBy === "classifier" && classified && note(`Intent: ${intents(classified.data) || "none"}`),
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
 * One line that opens into the whole receipt.
 * @param {Crossing} event
 * @param {TraceEvent[]} trace
 */
export function receipt(event, trace) {
  const { data } = event;
  const around = circumstances(event, trace);
  const [from, to] = [partyName(data.from), partyName(data.to)];
  const blanks = data.blankVariables ?? [];
  /** @type {(title: string, content: Child) => HTMLElement} */
  const part = (title, content) => h("section", { "aria-label": title }, h("h3", {}, title), content);

  const line = h(
    "span",
    "crossing-label",
    h("strong", {}, CROSSINGS[event.type]),
    h("span", "ends", gist(event)),
    blanks.length > 0 && badge("gap in summary", "warn"),
    around.askedAgain.length > 0 && badge("asks again", "warn"),
  );
  const viewAs = `/conversations/${event.conversation_id}?as=${encodeURIComponent(data.to)}`;
  const body = h(
    "div",
    "receipt-body",
    blanks.length > 0 && warning(["The summary has a gap: ", codeList(blanks), ` was blank when ${from} wrote it.`]),
    around.askedAgain.length > 0 &&
      warning([`${to} asks again for `, codeList(around.askedAgain), ", which did not cross."]),
    h(
      "div",
      "receipt-parts",
      part("Why this route", whyThisRoute(event, around)),
      part("What crossed", whatCrossed(data)),
      part("What was withheld", whatWasWithheld(data)),
    ),
    data.to !== "human" &&
      h(
        "footer",
        {},
        note(around.toAsk.length > 0 && [`${to} still has to ask for `, codeList(around.toAsk), "."]),
        link(viewAs, [icon("eye"), `View as ${to}`], { class: "button" }),
      ),
  );
  const details = h("details", { class: "receipt", "data-seq": event.seq }, h("summary", {}, line), body);
  details.ontoggle = () => details.open && details.scrollIntoView({ block: "nearest" });
  return details;
}
