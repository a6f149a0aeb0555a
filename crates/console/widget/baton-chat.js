// <baton-chat conversation="..." token="..." [server="..."]>. See docs/frontends.md.
(() => {
  "use strict";
  if (customElements.get("baton-chat")) return;

  /**
   * @typedef {{ value: string, label: string }} Choice
   * @typedef {{ type: string, id: string, label: string, value?: string, options?: Choice[] }} Action
   * @typedef {{ type: "message", role: string, agent: string, text: string, actions?: Action[], sensitive?: boolean }} Message
   * @typedef {{ type: "delta", turn: number, attempt: number, agent: string, text: string }} Delta
   * @typedef {{ type: "agent_changed", to: string }} AgentChanged
   * @typedef {{ type: "turn_completed", turn: number, agent: string, status: string }} TurnCompleted
   * @typedef {{ type: "error", code: string, message: string }} Failure
   * @typedef {{ seq?: number, cursor?: string, id?: string } & (Message | Delta | AgentChanged | TurnCompleted | Failure)} ServerEvent
   * @typedef {{ answers_turn: number } & ({ text: string } | { action: { id: string, value?: string } })} Answer
   * @typedef {{ id: string, answer: Answer, typed: string, bubble: HTMLElement, masked: boolean, refusals: number }} Outgoing
   */

  const script = document.currentScript;
  const SCRIPT_ORIGIN = new URL((script instanceof HTMLScriptElement && script.src) || location.href).origin;
  const MAX_CHARACTERS = 32_000;
  const PATIENCE_MS = 15_000;
  /** Nobody reads a question and answers it faster than this, so an answer that soon was meant for the one before. */
  const READING_MS = 600;
  const STALE_ANSWER = "stale_answer";
  const MASK = "\u2022".repeat(6);
  const PASSING_REFUSAL = /_exceeded$|^(conversation_busy|overloaded|unavailable|internal)$/;
  const FINAL_REFUSAL = /^(not_found|origin_not_allowed|tenant_suspended|history_rewound)$/;

  const styles = new CSSStyleSheet();
  styles.replaceSync(`
    :host {
      --_accent: var(--baton-accent, light-dark(#4347d9, #a3a8ff));
      --_on-accent: var(--baton-on-accent, light-dark(#fff, #14152b));
      --_background: var(--baton-background, light-dark(#fff, #17181e));
      --_text: var(--baton-text, light-dark(#1b1d26, #ecedf2));
      --_radius: var(--baton-radius, 16px);
      --_muted: color-mix(in srgb, var(--_text) 68%, var(--_background));
      --_line: color-mix(in srgb, var(--_text) 15%, var(--_background));
      --_tint: color-mix(in srgb, var(--_text) 7%, var(--_background));
      display: flex; flex-direction: column; box-sizing: border-box; overflow: hidden;
      width: 100%; max-width: 420px; height: 560px; max-height: 100dvh;
      border: 1px solid var(--_line); border-radius: var(--_radius);
      color-scheme: light dark; background: var(--_background); color: var(--_text);
      font: 15px/1.45 system-ui, sans-serif; text-align: start;
    }
    :host([hidden]), [hidden] { display: none !important; }
    * { box-sizing: border-box; min-width: 0; margin: 0; }
    :focus-visible { outline: 2px solid var(--_accent); outline-offset: 2px; }

    header { display: flex; align-items: center; gap: 10px; padding: 12px 16px; border-bottom: 1px solid var(--_line); }
    .avatar {
      flex: none; display: grid; place-items: center; width: 36px; height: 36px; border-radius: 50%;
      background: var(--_accent); color: var(--_on-accent); font-weight: 600;
    }
    .title { font-weight: 600; line-height: 1.25; overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
    .status, .name, .note { color: var(--_muted); font-size: 12.5px; }

    .scroller { flex: 1; overflow-y: auto; padding: 4px 16px 16px; outline-offset: -2px; scrollbar-width: thin; }
    .message { position: relative; display: flex; flex-direction: column; align-items: start; gap: 3px; margin-top: 10px; }
    .name { padding-inline: 4px; overflow-wrap: anywhere; }
    .text {
      max-width: 86%; padding: 8px 13px; border: 1px solid transparent; border-radius: var(--_radius);
      background: var(--_tint); white-space: pre-wrap; overflow-wrap: anywhere;
    }
    .message:not(.user) .text { border-start-start-radius: calc(var(--_radius) / 4); }
    .human .text { background: color-mix(in srgb, var(--_accent) 15%, var(--_background)); }
    .user { align-items: end; }
    .user .text { border-end-end-radius: calc(var(--_radius) / 4); background: var(--_accent); color: var(--_on-accent); }
    .user .name, .continued .name { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }
    .continued { margin-top: 4px; }
    .pending { opacity: 0.75; }
    .draft .text:empty::after { content: "\\2022  \\2022  \\2022"; color: var(--_muted); }
    .note { display: flex; align-items: center; gap: 10px; margin-top: 14px; text-align: center; overflow-wrap: anywhere; }
    .note::before, .note::after { content: ""; flex: 1 0 12px; border-top: 1px solid var(--_line); }

    .actions { display: flex; flex-wrap: wrap; gap: 8px; margin-top: 10px; }
    .actions:empty { display: none; }
    .actions form { display: flex; align-items: end; gap: 8px; width: 100%; }
    .actions label { flex: 1; display: grid; gap: 3px; color: var(--_muted); font-size: 12.5px; }
    button, input, select, textarea {
      min-height: 40px; padding: 8px 13px; border: 1px solid var(--_line); border-radius: calc(var(--_radius) * 0.75);
      background: var(--_background); color: var(--_text); font: inherit;
    }
    input, select, textarea { width: 100%; font-size: 16px; line-height: 22px; outline-offset: -1px !important; }
    ::placeholder { color: var(--_muted); }
    button { border-color: var(--_accent); color: var(--_accent); font-weight: 500; cursor: pointer; overflow-wrap: anywhere; }
    button:hover { background: var(--_tint); }
    button:disabled { opacity: 0.6; cursor: default; }
    form button { flex: none; }

    .alert { padding: 8px 16px; background: light-dark(#fdeeec, #3a1e1d); color: light-dark(#a1241a, #ffb9b1); font-size: 13.5px; }
    .alert.gentle { background: var(--_tint); color: var(--_text); }
    .alert:empty { padding: 0; }
    .composer { display: flex; align-items: end; gap: 8px; padding: 12px; border-top: 1px solid var(--_line); }
    textarea { max-height: 128px; resize: none; field-sizing: content; }
    .send { display: grid; place-items: center; width: 40px; padding: 0; }
    .send, .send:hover { background: var(--_accent); color: var(--_on-accent); }
    .send::before {
      content: ""; width: 17px; height: 17px; background: currentColor; forced-color-adjust: none;
      clip-path: polygon(5% 4%, 100% 50%, 5% 96%, 18% 56%, 58% 50%, 18% 44%);
    }
    @media (prefers-reduced-motion: no-preference) {
      .draft .text:empty::after { animation: pulse 0.7s infinite alternate; }
      @keyframes pulse { to { opacity: 0.3; } }
    }
  `);

  /**
   * @template {keyof HTMLElementTagNameMap} Tag
   * @param {Tag} tag
   * @param {Record<string, string>} attributes
   * @param {(Node | string)[]} children
   */
  function element(tag, attributes = {}, ...children) {
    const made = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    made.append(...children);
    return made;
  }

  /** @param {string} classes @param {string} name @param {string} text */
  function bubble(classes, name, text) {
    const body = element("p", { class: "text", dir: "auto" }, text);
    return element("div", { class: `message ${classes}` }, element("span", { class: "name" }, name), body);
  }

  /** A live region repeats its text at every write. @param {Element} region @param {string} text */
  function setText(region, text) {
    if (region.textContent !== text) region.textContent = text;
  }

  /** @param {string} agent */
  const readable = (agent) => agent.replaceAll("_", " ");

  /** @param {number} failures */
  const backoffMs = (failures) => Math.min(400 * 2 ** failures, 15_000) * (0.5 + Math.random() / 2);

  // crypto.randomUUID is missing on plain HTTP pages.
  const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

  /** One conversation's connection. It delivers every stored event once, and every message once, in order. */
  class Link {
    /** @type {Outgoing[]} Only the first is in flight, so a refused message is never overtaken. */
    outbox = [];
    /** @type {"connecting" | "open" | "reconnecting" | "stopped"} */
    state = "connecting";
    /** @type {WebSocket | undefined} */
    #socket;
    #listening = new AbortController();
    #token = "";
    #resume = "after=0";
    #failures = 0;
    #timer = 0;

    /** @param {string} url @param {(event?: ServerEvent, answered?: Outgoing) => void} report */
    constructor(url, report) {
      this.url = url;
      this.report = report;
    }

    /** @param {string} token */
    start(token) {
      this.stop();
      this.#token = token;
      this.state = "connecting";
      // A page that answers each refusal with another bad token must not spin.
      this.#after(this.#failures && backoffMs(this.#failures), () => this.#connect());
    }

    stop() {
      clearTimeout(this.#timer);
      this.#listening.abort();
      this.#socket?.close();
      this.state = "stopped";
    }

    reconnectNow() {
      if (this.state === "stopped") return;
      this.#failures = 0;
      this.#retry();
    }

    /** @param {Outgoing} outgoing */
    send(outgoing) {
      if (this.outbox.push(outgoing) === 1 && this.state === "open") this.#sendFirst();
    }

    /** @param {number} ms @param {() => void} act */
    #after(ms, act) {
      clearTimeout(this.#timer);
      this.#timer = window.setTimeout(act, ms);
    }

    // A browser cannot ping, so silence is the only sign of a half-dead connection.
    #expectAnswer() {
      this.#after(PATIENCE_MS, () => this.#retry());
    }

    #retry() {
      this.stop();
      this.state = "reconnecting";
      this.#after(backoffMs(this.#failures++), () => this.#connect());
      this.report();
    }

    #connect() {
      const { signal } = (this.#listening = new AbortController());
      this.#expectAnswer();
      try {
        const url = `${this.url.replace(/^http/, "ws")}/ws?${this.#resume}`;
        this.#socket = new WebSocket(url, ["baton", this.#token]);
      } catch {
        return void this.#diagnose(signal);
      }
      const opened = () => {
        this.state = "open";
        this.#failures = 0;
        this.#sendFirst();
        this.report();
      };
      const closed = () => (this.state === "open" ? this.#retry() : this.#diagnose(signal));
      this.#socket.addEventListener("open", opened, { signal });
      this.#socket.addEventListener("close", closed, { signal });
      this.#socket.addEventListener("message", ({ data }) => this.#receive(JSON.parse(data)), { signal });
    }

    /** A browser hides why a handshake failed, and a plain request tells. @param {AbortSignal} signal */
    async #diagnose(signal) {
      const problem = await fetch(this.url, { headers: { Authorization: `Bearer ${this.#token}` }, signal })
        .then((response) => response.json())
        .catch(() => undefined);
      if (!signal.aborted) this.#lose({ type: "error", code: problem?.code ?? "", message: problem?.detail ?? "" });
    }

    /** @param {Failure} failure */
    #lose(failure) {
      if (failure.code !== "unauthorized" && !FINAL_REFUSAL.test(failure.code)) return this.#retry();
      this.stop();
      this.#failures++;
      this.report(failure);
    }

    #sendFirst() {
      const [first] = this.outbox;
      if (!first) return clearTimeout(this.#timer);
      this.#socket?.send(JSON.stringify({ type: "message", id: first.id, ...first.answer }));
      this.#expectAnswer();
    }

    /** @param {ServerEvent} event */
    #receive(event) {
      const [first] = this.outbox;
      const refused = event.type === "error" && !event.seq;
      // A stale answer that waited for its turn is refused by a stored event.
      const isStale = event.type === "error" && event.code === STALE_ANSWER;
      if (event.seq) this.#resume = event.cursor ? `cursor=${event.cursor}` : `after=${event.seq}`;
      if (refused && !event.id) return this.#lose(event);
      if (!first || event.id !== first.id) {
        if (first) this.#expectAnswer();
      } else if (refused && PASSING_REFUSAL.test(event.code)) {
        this.#after(backoffMs(++first.refusals), () => this.#sendFirst());
      } else if (refused || isStale || event.type === "turn_completed") {
        this.outbox.shift();
        this.#sendFirst();
        return this.report(event, first);
      }
      this.report(event);
    }
  }

  /** What one conversation looks like. */
  class Chat {
    #avatar = element("span", { class: "avatar", "aria-hidden": "true" });
    #title = element("p", { class: "title" });
    #statusLine = element("p", { class: "status", role: "status" });
    #log = element("div", { role: "log", "aria-label": "Messages" });
    #unstored = element("div");
    #draft = bubble("draft", "", "");
    #controls = element("div", { class: "actions", role: "group", "aria-label": "Choices" });
    #scroller = element("div", { class: "scroller", tabindex: "0", role: "region", "aria-label": "Conversation" });
    #alert = element("p", { class: "alert", role: "alert" });
    #plainInput = element("textarea", { rows: "1", dir: "auto", "aria-label": "Message", placeholder: "Message" });
    #secretInput = element("input", {
      type: "password",
      autocomplete: "off",
      "aria-label": "Private answer",
      placeholder: "Private answer",
    });
    #composer = element("form", { class: "composer" });

    #agent = "";
    #person = "";
    #lastSpeaker = "";
    #status = "active";
    #sensitive = false;
    #following = true;
    /** @type {Action[]} */
    #actions = [];
    /** @type {(Delta & { interrupted?: boolean }) | undefined} */
    #streamed;
    /** The last turn that is on the screen. */
    #turn = 0;
    /** The last turn that was on the screen when the customer began to type. */
    #typingTurn = 0;
    #isTyping = false;
    /** Set while what is on the screen is too new to have been read. @type {number | undefined} */
    #readingTimer;

    /** @param {ShadowRoot} root @param {string} url @param {() => void} onRewound */
    constructor(root, url, onRewound) {
      this.root = root;
      this.link = new Link(url, (event, answered) => {
        if (event?.type === "error" && event.code === "history_rewound") return onRewound();
        if (event) this.#apply(event, answered);
        this.render();
      });
      this.#draft.ariaHidden = "true";
      this.#scroller.append(this.#log, this.#unstored, this.#controls);
      this.#scroller.addEventListener("scroll", () => {
        const { scrollHeight, scrollTop, clientHeight } = this.#scroller;
        this.#following = scrollHeight - scrollTop - clientHeight < 40;
      });
      new ResizeObserver(() => this.#keepUp()).observe(this.#scroller);
      const sendButton = element("button", { class: "send", "aria-label": "Send" });
      this.#composer.append(this.#plainInput, this.#secretInput, sendButton);
      this.#composer.addEventListener("submit", (event) => {
        event.preventDefault();
        const input = this.#input;
        if (!this.#answer(input.value.trim())) return;
        input.value = "";
        this.#isTyping = false;
      });
      this.#composer.addEventListener("input", () => {
        if (!this.#isTyping) this.#typingTurn = this.#turn;
        this.#isTyping = this.#input.value !== "";
      });
      this.#plainInput.addEventListener("keydown", (event) => {
        // Safari ends a composition before its Enter arrives, and marks that key only with code 229.
        if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
        event.preventDefault();
        this.#composer.requestSubmit();
      });
      const header = element("header", {}, this.#avatar, element("div", {}, this.#title, this.#statusLine));
      root.replaceChildren(header, this.#scroller, this.#alert, this.#composer);
    }

    get #input() {
      return this.#sensitive ? this.#secretInput : this.#plainInput;
    }

    /** @param {string} token */
    start(token) {
      this.#setAlert("");
      this.link.start(token);
      this.render();
    }

    tellOfRewind() {
      this.#setAlert("The latest messages were lost. Check the conversation before you go on.");
    }

    /** @param {string} text @param {"gentle" | "error"} tone */
    #setAlert(text, tone = "error") {
      this.#alert.classList.toggle("gentle", tone === "gentle");
      setText(this.#alert, text);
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
      if (!typed || isSecondTap) return false;
      // Half of a surrogate pair is not JSON that the server can read.
      const text = typed.replace(/\p{Surrogate}/gu, "\ufffd");
      if ([...text].length > MAX_CHARACTERS) {
        this.#setAlert("That message is too long to send.");
        return false;
      }
      const masked = this.#sensitive;
      const content = action
        ? { action: { id: action.id, value: action.type === "button" ? undefined : text } }
        : { text };
      // A line that was being typed when a reply appeared, and is sent at once, does not answer that reply.
      const turn = !action && this.#readingTimer ? this.#typingTurn : this.#turn;
      this.link.send({
        id: newId(),
        answer: { ...content, answers_turn: turn },
        typed: !action || action.type === "input" ? text : "",
        bubble: bubble("user pending", "You", this.#shownAnswer(text)),
        masked,
        refusals: 0,
      });
      if (this.link.state !== "stopped") this.#setAlert("");
      this.#following = true;
      this.render();
      this.#input.focus();
      return true;
    }

    /** The transcript holds a choice's value, but the user saw its label. @param {string} text */
    #shownAnswer(text) {
      if (this.#sensitive) return MASK;
      const choices = this.#actions.flatMap(({ type, id, label, value = id, options = [] }) =>
        type === "button" ? [{ value, label }] : options,
      );
      return choices.find(({ value }) => value === text)?.label ?? text;
    }

    /** @param {ServerEvent} event @param {Outgoing} [answered] */
    #apply(event, answered) {
      switch (event.type) {
        case "delta": {
          const earlier = this.#streamed;
          if (earlier?.turn !== event.turn || earlier.attempt !== event.attempt) this.#streamed = event;
          else if (!earlier.interrupted) earlier.text += event.text;
          return;
        }
        case "message":
          return this.#addMessage(event);
        case "agent_changed":
          return this.#addNote(`Now with ${readable(event.to)}`);
        case "turn_completed":
          if (answered) this.#setAlert("");
          // With no `seq` it only acknowledges a repeat, and its status may be old.
          if (event.seq) this.#completeTurn(event);
          return;
        case "error":
          return this.#showFailure(event, answered);
      }
    }

    /** @param {Message} message */
    #addMessage({ role, agent, text, actions = [], sensitive = false }) {
      this.#streamed = undefined;
      if (role === "human" && this.#person !== agent) {
        this.#person = agent;
        this.#addNote(`${agent} joined`);
      }
      const name = { user: "You", human: agent }[role] ?? readable(agent);
      const speaker = `${role} ${name}`;
      const classes = speaker === this.#lastSpeaker ? `${role} continued` : role;
      this.#log.append(bubble(classes, name, role === "user" ? this.#shownAnswer(text) : text));
      this.#lastSpeaker = speaker;
      if (role === "user") {
        // A replayed message has no id. If it was another tab's, ours shows again when it is stored.
        this.link.outbox[0]?.bubble.toggleAttribute("hidden", true);
      } else {
        this.#sensitive = sensitive;
        this.#allowReading();
      }
      if (role === "user" || actions.length) {
        this.#actions = actions;
        this.#controls.replaceChildren(...actions.map((action) => this.#control(action)));
      }
    }

    /** @param {string} text */
    #addNote(text) {
      this.#log.append(element("p", { class: "note" }, text));
      this.#lastSpeaker = "";
    }

    /** @param {TurnCompleted} turn */
    #completeTurn({ turn, agent, status }) {
      this.#turn = turn;
      if (status !== this.#status) {
        if (status === "completed") this.#addNote("This conversation has ended");
        else if (this.#person) this.#addNote(`${this.#person} left`);
        this.#person = "";
      }
      [this.#agent, this.#status, this.#streamed] = [agent, status, undefined];
    }

    /** @param {Failure & { seq?: number }} failure @param {Outgoing} [refused] */
    #showFailure({ code, message, seq }, refused) {
      if (code === STALE_ANSWER) return refused && this.#giveBack(refused);
      if (seq) return this.#addNote(code === "turn_cancelled" ? "The reply was stopped" : "That did not go through");
      if (refused) {
        this.#setAlert(`Not sent: ${message}.`);
        const input = refused.masked ? this.#secretInput : this.#plainInput;
        if ("text" in refused.answer) input.value ||= refused.answer.text;
      } else if (PASSING_REFUSAL.test(code)) {
        this.#setAlert("The chat is busy. Your message will be sent again shortly.");
      } else if (code !== "unauthorized") {
        this.#setAlert("This conversation is not available.");
      } else if (this.#status !== "completed") {
        this.#setAlert("This chat has expired.");
        this.root.host.dispatchEvent(new Event("baton-token-expired", { bubbles: true, composed: true }));
      }
    }

    /** A reply overtook this message, so the customer decides whether it still applies. @param {Outgoing} stale */
    #giveBack({ answer, typed, masked }) {
      const keepsText = typed !== "" && !masked && this.#status !== "completed";
      const advice = keepsText ? " Send it again if it still applies." : "";
      this.#setAlert(
        `A reply came in first, so your last ${typed ? "message" : "choice"} was not sent.${advice}`,
        "gentle",
      );
      if (!keepsText) return;
      // Several lines can come back, one after another.
      this.#input.value = [this.#input.value, typed].filter(Boolean).join(this.#sensitive ? " " : "\n");
      // Masked text cannot be read, so typing replaces it.
      if (this.#sensitive) this.#input.select();
      // A double tap on Send must not send it straight back.
      this.#typingTurn = answer.answers_turn;
      this.#isTyping = false;
      this.#allowReading();
    }

    /** @param {Action} action */
    #control(action) {
      if (action.type === "button") {
        const button = element("button", { type: "button" }, action.label);
        button.addEventListener("click", ({ detail: clicks }) => {
          if (clicks < 2) this.#answer(action.value ?? action.id, action);
        });
        return button;
      }
      const options = (action.options ?? []).map(({ label, value }) => new Option(label, value));
      const field =
        action.type === "select"
          ? element("select", { required: "" }, new Option("Choose\u2026", ""), ...options)
          : element("input", { required: "", autocomplete: "off", type: this.#sensitive ? "password" : "text" });
      const confirm = element("button", { "aria-label": `OK: ${action.label}` }, "OK");
      const form = element("form", {}, element("label", {}, action.label, field), confirm);
      form.addEventListener("submit", (event) => {
        event.preventDefault();
        this.#answer(field.value.trim(), action);
      });
      return form;
    }

    render() {
      const { state, outbox } = this.link;
      const ended = this.#status === "completed";
      const name = this.#person || readable(this.#agent) || "Chat";
      const waiting = this.#status === "escalated" && !this.#person;
      const statusLines = {
        connecting: "Connecting\u2026",
        reconnecting: "Reconnecting\u2026",
        stopped: "Disconnected",
        open: waiting ? "Waiting for a person" : "Online",
      };
      setText(this.#title, name);
      setText(this.#avatar, [...name][0] ?? "");
      setText(this.#statusLine, ended ? "Ended" : statusLines[state]);

      // Deltas are not replayed, so later ones would leave a hole in the text.
      if (this.#streamed && state !== "open") this.#streamed.interrupted = true;
      const [draftName, draftText] = this.#draft.children;
      if (draftName) setText(draftName, readable(this.#streamed?.agent ?? this.#agent));
      if (draftText) setText(draftText, this.#streamed?.text ?? "");
      const bubbles = outbox.map((outgoing) => outgoing.bubble);
      const thinking = state === "open" && this.#status === "active" && bubbles[0]?.hidden === false;
      if (this.#streamed || thinking) bubbles.splice(1, 0, this.#draft);
      this.#unstored.replaceChildren(...bubbles);

      this.#renderControls();
      this.#renderComposer(ended);
      this.#keepUp();
    }

    #renderControls() {
      const hidden = this.link.outbox.length > 0 || this.#status !== "active";
      if (this.#controls.hidden && !hidden) this.#allowReading();
      this.#controls.hidden = hidden;
      // A stray tap on a form does no harm, since its field is still empty.
      for (const control of this.#controls.children) {
        if (control instanceof HTMLButtonElement) control.disabled = Boolean(this.#readingTimer);
      }
    }

    #keepUp() {
      if (this.#following) this.#scroller.scrollTop = this.#scroller.scrollHeight;
    }

    /** @param {boolean} ended */
    #renderComposer(ended) {
      const focused = this.root.activeElement;
      const unused = this.#sensitive ? this.#plainInput : this.#secretInput;
      if (!unused.hidden) {
        // What was typed ahead of a sensitive question is hidden, and a half-typed secret is never uncovered.
        this.#input.value = this.#sensitive ? unused.value : "";
        unused.value = "";
      }
      unused.hidden = true;
      this.#input.hidden = false;
      this.#composer.hidden = ended;
      if (ended && this.#composer.contains(focused)) this.#scroller.focus();
      else if (focused === unused) this.#input.focus();
    }
  }

  class BatonChat extends HTMLElement {
    static observedAttributes = ["conversation", "token", "server"];
    #root = this.attachShadow({ mode: "open" });
    /** @type {Chat | undefined} */
    #chat;
    #cameOnline = () => this.#chat?.link.reconnectNow();
    /** The server has lost turns that are on the screen, so the chat is drawn again from what it has. */
    #startOver = () => {
      this.#chat = new Chat(this.#root, this.#chat?.link.url ?? "", this.#startOver);
      this.attributeChangedCallback();
      this.#chat.tellOfRewind();
    };

    connectedCallback() {
      this.#root.adoptedStyleSheets = [styles];
      window.addEventListener("online", this.#cameOnline);
      this.attributeChangedCallback();
    }

    disconnectedCallback() {
      window.removeEventListener("online", this.#cameOnline);
      this.#chat?.link.stop();
    }

    attributeChangedCallback() {
      if (!this.isConnected) return;
      const [conversation, token, server] = BatonChat.observedAttributes.map((name) => this.getAttribute(name));
      const base = new URL(server || SCRIPT_ORIGIN, location.href).href.replace(/\/$/, "");
      const url = `${base}/v1/conversations/${encodeURIComponent(conversation ?? "")}`;
      this.#chat?.link.stop();
      if (this.#chat?.link.url !== url) this.#chat = new Chat(this.#root, url, this.#startOver);
      if (conversation && token) this.#chat.start(token);
      else this.#chat.render();
    }
  }

  customElements.define("baton-chat", BatonChat);
})();
