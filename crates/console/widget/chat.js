/** @import { Action, Delta, Failure, Message, Outgoing, ServerEvent, TurnCompleted, TurnRunning, Unsent } from "./protocol.js" */
/** @import { Wording } from "./translator.js" */
import { Composer } from "./composer.js";
import { element, setText } from "./dom.js";
import { Link, PASSING_REFUSAL, STALE_ANSWER } from "./link.js";
import { Offers } from "./offers.js";
import { drawMarkdown } from "./rich-text.js";
import { TabStorage } from "./tab-storage.js";
import { Translator } from "./translator.js";

/** @typedef {"ended" | "expired" | "erased" | "unavailable"} ClosedReason */

const MAX_CHARACTERS = 32_000;
/** How long the page has to set a new token before the customer is told. */
const RENEWAL_MS = 5_000;
/** Nobody reads a question and answers it faster than this, so an answer that soon was meant for the one before. */
const READING_MS = 600;
const MASK = "\u2022".repeat(6);

/** @param {string} agent */
const readable = (agent) => agent.replaceAll("_", " ");

/** @param {string} label @param {string} name */
const withName = (label, name) => label.replace("{name}", () => name);

// crypto.randomUUID is missing on plain HTTP pages.
const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** What one conversation looks like. */
export class Chat {
  #avatar = element("span", { class: "avatar", "aria-hidden": "true" });
  #title = element("p", { class: "title" });
  #statusLine = element("p", { class: "status", role: "status" });
  #log = element("div", { role: "log" });
  #unstored = element("div");
  #translator = new Translator();
  #draft = this.#bubble("draft", () => "", "");
  #runningBubble = this.#bubble("user", ({ you }) => you, "");
  #scroller = element("div", { class: "scroller", tabindex: "0", role: "region" });
  #alert = element("p", { class: "alert", role: "alert" });
  #composer = new Composer(this.#translator, {
    onSend: (text) => this.#answer(text),
    onFirstKey: () => (this.#typingTurn = this.#turn),
  });
  #offers = new Offers(this.#translator, (text, action) => this.#answer(text, action));
  #restartButton = element("button", { type: "button" });
  #nextStep = element("div", { class: "next-step" }, this.#restartButton);
  #storage;

  /** The conversation's language. @type {string | undefined} */
  #language;
  #agent = "";
  #person = "";
  #lastSpeaker = "";
  #status = "active";
  #following = true;
  #areOffersHidden = false;
  /** The reply so far. @type {(Delta & { interrupted?: boolean }) | undefined} */
  #streamed;
  /** A turn that was running when the connection opened. @type {TurnRunning | undefined} */
  #running;
  /** Why the chat takes no messages. @type {ClosedReason | undefined} */
  #closed;
  /** Set from a token's refusal until another opens the connection. @type {number | undefined} */
  #renewalTimer;
  /** The last event that has been on the screen, which after a reload is ahead of those being replayed. */
  #seq = 0;
  /** The last turn that is on the screen. */
  #turn = 0;
  /** The last turn that was on the screen when the customer began to type. */
  #typingTurn = 0;
  /** Set while what is on the screen is too new to have been read. @type {number | undefined} */
  #readingTimer;

  /** @param {ShadowRoot} root @param {string} url @param {() => void} onRewound */
  constructor(root, url, onRewound) {
    this.root = root;
    this.#storage = new TabStorage(url);
    this.link = new Link(url, (event, answered) => {
      if (event?.type === "error" && event.code === "history_rewound") {
        this.#storage.save();
        return onRewound();
      }
      const wasClosed = this.#closed;
      if (this.link.state === "open") this.#endRenewal();
      if (event) this.#apply(event, answered);
      this.#seq = Math.max(this.#seq, event?.seq ?? 0);
      this.render();
      // Last, since the page may answer an event by changing the element.
      if (this.#closed && this.#closed !== wasClosed) this.#tellPage("baton-closed");
      else if (event?.type === "error" && event.code === "unauthorized") this.#askForToken();
    });
    this.#restore();
    this.#translator.name(this.#log, (labels) => labels.messages);
    this.#translator.name(this.#scroller, (labels) => labels.conversation);
    this.#translator.text(this.#restartButton, (labels) => labels.restart);
    this.#restartButton.addEventListener("click", () => {
      if (this.#tellPage("baton-restart", { cancelable: true })) location.reload();
    });
    this.#draft.ariaHidden = "true";
    this.#scroller.append(this.#log, this.#unstored);
    this.#scroller.addEventListener("scroll", () => {
      const { scrollHeight, scrollTop, clientHeight } = this.#scroller;
      this.#following = scrollHeight - scrollTop - clientHeight < 40;
    });
    new ResizeObserver(() => this.#keepUp()).observe(this.#scroller);
    const header = element("header", {}, this.#avatar, element("div", {}, this.#title, this.#statusLine));
    root.replaceChildren(header, this.#scroller, this.#alert, this.#composer.form, this.#nextStep);
  }

  /** @param {string} token */
  start(token) {
    this.link.start(token);
    this.render();
  }

  stop() {
    this.link.stop();
    clearTimeout(this.#renewalTimer);
    this.#renewalTimer = undefined;
  }

  tellOfRewind() {
    this.#setAlert(({ rewound }) => rewound);
  }

  /** Each message is sent again under its old id, so one that the server already has is not taken twice. */
  #restore() {
    const { seq = 0, unsent = [] } = this.#storage.load() ?? {};
    this.#seq = seq;
    for (const message of unsent) this.#send(message);
  }

  #save() {
    const { outbox } = this.link;
    if (this.#closed === "ended" || this.#closed === "erased") return this.#storage.save();
    const unsent = outbox
      .filter(({ masked }) => !masked)
      .map(({ id, answer, typed, shown, masked }) => ({ id, answer, typed, shown, masked }));
    this.#storage.save({ seq: this.#seq, unsent });
  }

  /** Returns false if the page cancels the event. @param {string} type @param {EventInit} [options] */
  #tellPage(type, options) {
    const init = { bubbles: true, composed: true, detail: { reason: this.#closed }, ...options };
    return this.root.host.dispatchEvent(new CustomEvent(type, init));
  }

  #askForToken() {
    if (this.#closed === "ended" || this.#closed === "erased") return;
    this.#renewalTimer ??= window.setTimeout(() => {
      if (this.#closed) return;
      this.#close("expired");
      this.render();
      this.#tellPage("baton-closed");
    }, RENEWAL_MS);
    this.render();
    this.#tellPage("baton-token-expired");
  }

  #endRenewal() {
    clearTimeout(this.#renewalTimer);
    this.#renewalTimer = undefined;
    if (this.#closed !== "expired" && this.#closed !== "unavailable") return;
    this.#closed = this.#status === "completed" ? "ended" : undefined;
    this.#setAlert();
  }

  /** @param {ClosedReason} reason */
  #close(reason) {
    if (this.#closed === reason) return;
    this.#closed = reason;
    // The next step appears where Send was.
    this.#allowReading();
    if (reason === "ended") return this.#addNote(({ hasEnded }) => hasEnded);
    this.#setAlert(({ expired, unavailable }) => (reason === "expired" ? expired : unavailable), "gentle");
    if (reason !== "erased") return;
    this.#log.replaceChildren();
    this.link.outbox = [];
    this.#streamed = this.#running = undefined;
    this.#person = "";
    this.#composer.clear();
  }

  /** With no wording, clears it. @param {Wording} wording @param {"gentle" | "error"} tone */
  #setAlert(wording = () => "", tone = "error") {
    this.#alert.classList.toggle("gentle", tone === "gentle");
    this.#translator.text(this.#alert, wording);
  }

  /** Something has just appeared, perhaps under a finger that is already on its way down. */
  #allowReading() {
    clearTimeout(this.#readingTimer);
    this.#readingTimer = window.setTimeout(() => {
      this.#readingTimer = undefined;
      this.#renderControls();
    }, READING_MS);
  }

  /** @param {string} typed @param {Action} [action] */
  #answer(typed, action) {
    const isSecondTap = action && this.link.outbox.length > 0;
    if (!typed || isSecondTap || this.#closed) return false;
    // Half of a surrogate pair is not JSON that the server can read.
    const text = typed.replace(/\p{Surrogate}/gu, "\ufffd");
    if ([...text].length > MAX_CHARACTERS) {
      this.#setAlert(({ tooLong }) => tooLong);
      return false;
    }
    const masked = this.#composer.isSensitive;
    const content = action
      ? { action: { id: action.id, value: action.type === "button" ? undefined : text } }
      : { text };
    // A line that was being typed when a reply appeared, and is sent at once, does not answer that reply.
    const turn = !action && this.#readingTimer ? this.#typingTurn : this.#turn;
    this.#send({
      id: newId(),
      answer: { ...content, answers_turn: turn },
      typed: !action || action.type === "input" ? text : "",
      shown: this.#shownAnswer(text),
      masked,
    });
    this.#setAlert();
    this.#following = true;
    this.render();
    this.#composer.input.focus();
    return true;
  }

  /** @param {Unsent} message */
  #send(message) {
    const pending = this.#bubble("user pending", ({ you }) => you, message.shown);
    pending.append(element("span", { class: "delivery" }));
    this.link.send({ ...message, bubble: pending, refusals: 0 });
  }

  /** @param {string} text */
  #shownAnswer(text) {
    return this.#composer.isSensitive ? MASK : this.#offers.labelOf(text);
  }

  /** @param {string} classes @param {Wording} name @param {string | Message} content */
  #bubble(classes, name, content) {
    const { text, tree } = typeof content === "string" ? { text: content, tree: undefined } : content;
    const body = tree
      ? element("div", { class: "text rich", dir: "auto" }, ...tree.map(drawMarkdown))
      : element("p", { class: "text", dir: "auto" }, text);
    const speaker = this.#translator.text(element("span", { class: "name" }), name);
    return element("div", { class: `message ${classes}` }, speaker, body);
  }

  /** @param {ServerEvent} event @param {Outgoing} [answered] */
  #apply(event, answered) {
    switch (event.type) {
      case "delta": {
        const earlier = this.#streamed;
        // A new connection gets the reply from its start.
        const goesOn = earlier?.turn === event.turn && earlier.attempt === event.attempt && !earlier.interrupted;
        if (goesOn) earlier.text += event.text;
        else this.#streamed = event;
        return;
      }
      case "turn_running":
        // If this tab still has that turn's message, it is first in the outbox.
        this.#running = this.link.outbox.length ? undefined : event;
        return;
      case "message":
        return this.#addMessage(event, (event.seq ?? 0) > this.#seq);
      case "agent_changed":
        this.#offers.closeEarlier();
        return this.#addNote(({ nowWith }) => withName(nowWith, readable(event.to)));
      case "turn_completed":
        if (answered) this.#setAlert();
        if (answered && !event.seq) this.#streamed = undefined;
        // With no `seq` it only acknowledges a repeat, and its status may be old.
        if (event.seq) this.#completeTurn(event);
        return;
      case "error":
        return this.#showFailure(event, answered);
    }
  }

  /** @param {Message} message @param {boolean} isNew False for one that was on the screen before a reload. */
  #addMessage(message, isNew) {
    const { role, agent, text, actions = [], sensitive = false } = message;
    if (isNew) this.#streamed = undefined;
    if (role === "human" && this.#person !== agent) {
      this.#person = agent;
      this.#addNote(({ joined }) => withName(joined, agent));
    }
    const speaker = role === "user" ? role : `${role} ${agent}`;
    const classes = speaker === this.#lastSpeaker ? `${role} continued` : role;
    this.#lastSpeaker = speaker;
    if (role === "user") {
      this.#log.append(this.#bubble(classes, ({ you }) => you, this.#shownAnswer(text)));
      // A replayed message has no id. If it was another tab's, ours shows again when it is stored.
      if (isNew) this.link.outbox[0]?.bubble.toggleAttribute("hidden", true);
      this.#offers.noteMessage();
    } else {
      this.#log.append(this.#bubble(classes, () => (role === "human" ? agent : readable(agent)), message));
      this.#composer.isSensitive = sensitive;
      this.#allowReading();
      this.#offers.add(this.#log, actions, sensitive);
    }
  }

  /** @param {Wording} wording */
  #addNote(wording) {
    this.#log.append(this.#translator.text(element("p", { class: "note" }), wording));
    this.#lastSpeaker = "";
  }

  /** @param {TurnCompleted} turn */
  #completeTurn({ turn, agent, status, language, actions_closed: areActionsClosed }) {
    const person = this.#person;
    this.#turn = turn;
    this.#language = language ?? this.#language;
    if (areActionsClosed) this.#offers.closeEarlier();
    if (status !== this.#status) {
      if (status === "completed") this.#close("ended");
      else if (person) this.#addNote(({ left }) => withName(left, person));
      this.#person = "";
      this.#offers.closeEarlier();
    }
    if (this.#running && this.#running.turn <= turn) this.#running = undefined;
    this.#agent = agent;
    this.#status = status;
    if (this.#streamed && this.#streamed.turn <= turn) this.#streamed = undefined;
  }

  /** @param {Failure & { seq?: number }} failure @param {Outgoing} [refused] */
  #showFailure({ code, message, seq }, refused) {
    if (code === STALE_ANSWER) return refused && this.#giveBack(refused);
    if (code === "unknown_action") {
      this.#offers.closeEarlier();
      return this.#addNote(({ choiceGone }) => choiceGone);
    }
    if (seq) return this.#addNote(({ stopped, failed }) => (code === "turn_cancelled" ? stopped : failed));
    if (refused) {
      this.#setAlert(({ notSent }) => `${notSent}: ${message}.`);
      if ("text" in refused.answer) this.#composer.refill(refused.answer.text, refused.masked);
    } else if (PASSING_REFUSAL.test(code)) {
      this.#setAlert(({ busy }) => busy);
    } else if (code !== "unauthorized") {
      this.#close(code === "not_found" && this.#seq > 0 ? "erased" : "unavailable");
    }
  }

  /** A reply overtook this message, so the customer decides whether it still applies. @param {Outgoing} stale */
  #giveBack({ answer, typed, masked }) {
    const keepsText = typed !== "" && !masked && this.#status !== "completed";
    this.#setAlert(({ messageOvertaken, choiceOvertaken, sendAgain }) => {
      const notice = typed ? messageOvertaken : choiceOvertaken;
      return keepsText ? `${notice} ${sendAgain}` : notice;
    }, "gentle");
    if (!keepsText) return;
    this.#composer.append(typed);
    // A double tap on Send must not send it straight back.
    this.#typingTurn = answer.answers_turn;
    this.#allowReading();
  }

  render() {
    this.#renderLanguage();
    const { state } = this.link;
    const { labels } = this.#translator;
    const name = this.#person || readable(this.#agent) || labels.chat;
    const waiting = this.#status === "escalated" && !this.#person;
    const statusLines = {
      connecting: labels.connecting,
      reconnecting: labels.reconnecting,
      stopped: this.#renewalTimer && !this.#closed ? labels.reconnecting : labels.disconnected,
      open: waiting ? labels.waiting : labels.online,
    };
    setText(this.#title, name);
    setText(this.#avatar, [...name][0] ?? "");
    setText(this.#statusLine, this.#closed === "ended" ? labels.ended : statusLines[state]);

    this.#renderDelivery();
    this.#renderUnstored();
    this.#renderControls();
    this.#renderComposer();
    this.#keepUp();
    this.#save();
  }

  /** The element's own `lang` overrules the conversation's language, and the page's stands in for it. */
  #renderLanguage() {
    const { host } = this.root;
    this.#translator.choose([host.getAttribute("lang"), this.#language, host.closest("[lang]")?.getAttribute("lang")]);
    for (const part of this.root.children) part.setAttribute("lang", this.#translator.language);
  }

  /** The messages that wait for a reply, and the reply so far. */
  #renderUnstored() {
    const { state, outbox } = this.link;
    if (this.#streamed && state !== "open") this.#streamed.interrupted = true;
    const [draftName, draftText] = this.#draft.children;
    setText(draftName, readable(this.#streamed?.agent ?? this.#agent));
    setText(draftText, this.#streamed?.text ?? "");
    this.#draft.classList.toggle("interrupted", Boolean(this.#streamed?.interrupted));

    const bubbles = outbox.map((outgoing) => outgoing.bubble);
    if (this.#running) {
      setText(this.#runningBubble.children[1], this.#shownAnswer(this.#running.text));
      bubbles.unshift(this.#runningBubble);
    }
    const isAwaited = bubbles[0]?.hidden === false && !outbox[0]?.refusals;
    const isThinking = state === "open" && this.#status === "active" && isAwaited;
    if (!this.#closed && (this.#streamed || isThinking)) bubbles.splice(1, 0, this.#draft);
    this.#unstored.replaceChildren(...bubbles);
  }

  #renderDelivery() {
    const { state, outbox } = this.link;
    const { notSent, notSentYet } = this.#translator.labels;
    const label = this.#closed ? notSent : notSentYet;
    for (const [place, { bubble, refusals }] of outbox.entries()) {
      const isUnderWay = state === "open" && !refusals && !this.#closed;
      const isSent = place === 0 && (isUnderWay || this.#streamed);
      if (bubble.lastElementChild) setText(bubble.lastElementChild, isSent ? "" : label);
    }
  }

  #renderControls() {
    const isAnswered = this.link.outbox.length > 0 || Boolean(this.#running);
    const hidden = isAnswered || this.#status !== "active" || Boolean(this.#closed);
    if (this.#areOffersHidden && !hidden) this.#allowReading();
    this.#areOffersHidden = hidden;
    this.#restartButton.disabled = Boolean(this.#readingTimer);
    this.#offers.render({ isHidden: hidden, isTooNew: Boolean(this.#readingTimer) });
  }

  #keepUp() {
    if (this.#following) this.#scroller.scrollTop = this.#scroller.scrollHeight;
  }

  #renderComposer() {
    const isClosed = Boolean(this.#closed);
    const focused = this.root.activeElement;
    this.#composer.render(focused);
    this.#composer.form.hidden = isClosed;
    this.#nextStep.hidden = !isClosed;
    if (isClosed && this.#composer.form.contains(focused)) this.#scroller.focus();
  }
}
