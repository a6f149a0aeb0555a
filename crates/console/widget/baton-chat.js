// <baton-chat conversation="..." token="..." [lang="..."] [server="..."]>. See docs/frontends.md.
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
   * @typedef {{ id: string, answer: Answer, typed: string, shown: string, masked: boolean }} Unsent
   * @typedef {Unsent & { bubble: HTMLElement, refusals: number }} Outgoing
   * @typedef {Delta & { interrupted?: boolean }} Streamed
   * @typedef {{ seq: number, unsent: Unsent[], streamed?: Streamed }} Unfinished
   * @typedef {{ action: Action, control: HTMLElement, typedPast: boolean }} Offer
   * @typedef {"ended" | "expired" | "erased" | "unavailable"} ClosedReason
   */

  const script = document.currentScript;
  const SCRIPT_ORIGIN = new URL((script instanceof HTMLScriptElement && script.src) || location.href).origin;
  const MAX_CHARACTERS = 32_000;
  const CONNECT_MS = 15_000;
  /** How long a connection may be silent before it is pinged, and then how long it has to answer. */
  const SILENCE_MS = { idle: 15_000, sending: 5_000, pinged: 10_000 };
  const PING_ID = "ping";
  /** How long the page has to set a new token before the customer is told. */
  const RENEWAL_MS = 5_000;
  /** Nobody reads a question and answers it faster than this, so an answer that soon was meant for the one before. */
  const READING_MS = 600;
  const STALE_ANSWER = "stale_answer";
  /** The offer of a person comes on top of a question's own controls, and does not replace them. */
  const PERSON_ACTION = "_person";
  const MASK = "\u2022".repeat(6);
  const PASSING_REFUSAL = /_exceeded$|^(conversation_busy|overloaded|unavailable|internal)$/;
  const FINAL_REFUSAL = /^(not_found|origin_not_allowed|tenant_suspended|history_rewound)$/;

  const styles = new CSSStyleSheet();
  styles.replaceSync(`
    :host {
      --_default-accent: var(--_accent-for-background, var(--_accent-for-text, light-dark(#4347d9, #a3a8ff)));
      --_accent: var(--baton-accent, var(--_accent-for-on-accent, var(--_default-accent)));
      --_on-accent: var(--baton-on-accent, var(--_against-accent, var(--_background)));
      --_background: var(--baton-background, var(--_against-text, light-dark(#fff, #17181e)));
      --_text: var(--baton-text, var(--_against-background, light-dark(#1b1d26, #ecedf2)));
      --_accent-text: color-mix(in lab, var(--_accent) 40%, var(--_text));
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
    /* A colour that the page leaves out is chosen against those that it sets. Each of these is unset without its source.
       The product with infinity picks one end of the clamp, by whether the source is light or dark. */
    @supports (color: lch(from red calc(l + 1) c h)) {
      :host {
        --_against-accent: lch(from var(--baton-accent) clamp(0, (49.44 - l) * infinity, 100) 0 0);
        --_against-background: lch(from var(--baton-background) clamp(5, (49.44 - l) * infinity, 98) 0 0);
        --_against-text: lch(from var(--baton-text) clamp(8, (49.44 - l) * infinity, 100) 0 0);
        --_accent-for-background: lch(from var(--baton-background) clamp(34, (49.44 - l) * infinity, 76) 50 290);
        --_accent-for-text: lch(from var(--baton-text) clamp(34, (l - 49.44) * infinity, 76) 50 290);
        --_accent-for-on-accent: lch(from var(--baton-on-accent) clamp(34, (49.44 - l) * infinity, 76) 50 290);
      }
    }
    :host([hidden]), [hidden] { display: none !important; }
    * { box-sizing: border-box; min-width: 0; margin: 0; }
    :focus-visible { outline: 2px solid var(--_accent-text); outline-offset: 2px; }

    header { display: flex; align-items: center; gap: 10px; padding: 12px 16px; border-bottom: 1px solid var(--_line); }
    .avatar {
      flex: none; display: grid; place-items: center; width: 36px; height: 36px; border-radius: 50%;
      background: var(--_accent); color: var(--_on-accent); font-weight: 600;
    }
    .title { font-weight: 600; line-height: 1.25; overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
    .status, .name, .note, .delivery { color: var(--_muted); font-size: 12.5px; }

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
    .pending .text { opacity: 0.85; }
    .delivery:empty { display: none; }
    .draft .text:empty::after { content: "\\2022  \\2022  \\2022"; color: var(--_muted); }
    .interrupted .text::after { content: " \\2026"; color: var(--_muted); }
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
    :placeholder-shown { text-overflow: ellipsis; }
    button { border-color: color-mix(in lab, var(--_accent) 70%, var(--_text)); color: var(--_accent-text); font-weight: 500; cursor: pointer; overflow-wrap: anywhere; }
    button:hover { background: var(--_tint); }
    button:disabled { opacity: 0.6; cursor: default; }
    form button { flex: none; }

    .alert { padding: 8px 16px; background: light-dark(#fdeeec, #3a1e1d); color: light-dark(#a1241a, #ffb9b1); font-size: 13.5px; }
    .alert.gentle { background: var(--_tint); color: var(--_text); }
    .alert:empty { padding: 0; }
    .composer { display: flex; align-items: end; gap: 8px; padding: 12px; border-top: 1px solid var(--_line); }
    .next-step { display: grid; padding: 12px; border-top: 1px solid var(--_line); }
    .reveal { padding-inline: 9px; border-color: transparent; font-size: 13.5px; text-decoration: underline; }
    textarea { max-height: 128px; resize: none; field-sizing: content; }
    .send { display: grid; place-items: center; width: 40px; padding: 0; }
    .send, .send:hover { background: var(--_accent); color: var(--_on-accent); }
    .send::before {
      content: ""; width: 17px; height: 17px; background: currentColor; forced-color-adjust: none;
      clip-path: polygon(5% 4%, 100% 50%, 5% 96%, 18% 56%, 58% 50%, 18% 44%);
    }
    @media (prefers-reduced-motion: no-preference) {
      .draft .text:empty::after, .interrupted .text::after { animation: pulse 0.7s infinite alternate; }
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

  /** @param {string} label @param {string} name */
  const withName = (label, name) => label.replace("{name}", () => name);

  /** @param {Offer[]} offers */
  const choicesOf = (offers) =>
    offers.flatMap(({ action: { type, id, label, value = id, options = [] } }) =>
      type === "button" ? [{ value, label }] : options,
    );

  /** @param {number} failures */
  const backoffMs = (failures) => Math.min(400 * 2 ** failures, 15_000) * (0.5 + Math.random() / 2);

  // crypto.randomUUID is missing on plain HTTP pages.
  const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

  /** The button that uncovers what is being typed in a password field. */
  class RevealToggle {
    button = element("button", { type: "button", class: "reveal" });

    /** @param {HTMLInputElement} input @param {Labels} labels */
    constructor(input, labels) {
      this.input = input;
      this.labels = labels;
      // Uncovered text must not reach a spelling service or the keyboard's dictionary.
      for (const name of ["autocomplete", "autocorrect", "autocapitalize"]) input.setAttribute(name, "off");
      input.spellcheck = false;
      // The field keeps the focus, so a phone's keyboard stays open.
      this.button.addEventListener("mousedown", (event) => event.preventDefault());
      this.button.addEventListener("click", () => this.reveal(input.type === "password"));
      this.reveal(false);
    }

    /** @param {boolean} isRevealed */
    reveal(isRevealed) {
      this.input.type = isRevealed ? "text" : "password";
      this.button.textContent = isRevealed ? this.labels.hide : this.labels.show;
    }
  }

  /** Keeps for a reload what the server does not replay: unacknowledged messages, and the reply so far. */
  class TabStorage {
    /** @param {string} url */
    constructor(url) {
      this.key = `baton-chat ${url}`;
    }

    /** @returns {Unfinished | undefined} */
    load() {
      try {
        return JSON.parse(sessionStorage.getItem(this.key) ?? "null") ?? undefined;
      } catch {
        return undefined;
      }
    }

    /** @param {Unfinished} [unfinished] */
    save(unfinished) {
      try {
        if (unfinished?.unsent.length) sessionStorage.setItem(this.key, JSON.stringify(unfinished));
        else sessionStorage.removeItem(this.key);
      } catch {
        // Storage can be blocked or full, and the chat works without it.
      }
    }
  }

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
    #resendTimer = 0;
    #isPinged = false;
    #hasEnded = false;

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
      clearTimeout(this.#resendTimer);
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
      if (this.outbox.push(outgoing) > 1 || this.state !== "open") return;
      this.#sendFirst();
      // An earlier ping's deadline stands, or a message sent into a dead connection would put off noticing it.
      if (!this.#isPinged) this.#watchForSilence();
    }

    /** @param {number} ms @param {() => void} act */
    #after(ms, act) {
      clearTimeout(this.#timer);
      this.#timer = window.setTimeout(act, ms);
    }

    // A browser can neither send nor see a WebSocket ping. The server answers a frame that it does not know with an
    // error that has the frame's id, and that is proof enough of life.
    #watchForSilence() {
      this.#isPinged = false;
      this.#after(this.outbox.length ? SILENCE_MS.sending : SILENCE_MS.idle, () => {
        this.#socket?.send(JSON.stringify({ type: "ping", id: PING_ID }));
        this.#isPinged = true;
        this.#after(SILENCE_MS.pinged, () => this.#retry());
      });
    }

    #retry() {
      this.stop();
      this.state = "reconnecting";
      this.#after(backoffMs(this.#failures++), () => this.#connect());
      this.report();
    }

    #connect() {
      const { signal } = (this.#listening = new AbortController());
      this.#after(CONNECT_MS, () => this.#retry());
      try {
        const url = `${this.url.replace(/^http/, "ws")}/ws?${this.#resume}`;
        this.#socket = new WebSocket(url, ["baton", this.#token]);
      } catch {
        return void this.#diagnose(signal);
      }
      const opened = () => {
        this.state = "open";
        this.#failures = 0;
        this.#watchForSilence();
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
      if (!first || this.#hasEnded) return;
      this.#socket?.send(JSON.stringify({ type: "message", id: first.id, ...first.answer }));
    }

    /** @param {ServerEvent} event */
    #receive(event) {
      this.#watchForSilence();
      if (event.id === PING_ID) return;
      if (event.type === "turn_completed" && event.status === "completed") this.#hasEnded = true;
      const [first] = this.outbox;
      const refused = event.type === "error" && !event.seq;
      // A stale answer that waited for its turn is refused by a stored event.
      const isStale = event.type === "error" && event.code === STALE_ANSWER;
      if (event.seq) this.#resume = event.cursor ? `cursor=${event.cursor}` : `after=${event.seq}`;
      if (refused && !event.id) return this.#lose(event);
      if (!first || event.id !== first.id) return this.report(event);
      if (refused && PASSING_REFUSAL.test(event.code)) {
        this.#resendTimer = window.setTimeout(() => this.#sendFirst(), backoffMs(++first.refusals));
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
    #log = element("div", { role: "log" });
    #unstored = element("div");
    #draft = bubble("draft", "", "");
    #scroller = element("div", { class: "scroller", tabindex: "0", role: "region" });
    #alert = element("p", { class: "alert", role: "alert" });
    #plainInput = element("textarea", { rows: "1", dir: "auto" });
    #secretInput = element("input");
    #revealToggle;
    #composer = element("form", { class: "composer" });
    #restartButton = element("button", { type: "button" });
    #nextStep = element("div", { class: "next-step" }, this.#restartButton);
    #labels;
    #storage;

    #agent = "";
    #person = "";
    #lastSpeaker = "";
    #status = "active";
    #sensitive = false;
    #following = true;
    /** @type {Offer[]} */
    #offers = [];
    #areOffersHidden = false;
    /** @type {Streamed | undefined} */
    #streamed;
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
    #isTyping = false;
    /** Set while what is on the screen is too new to have been read. @type {number | undefined} */
    #readingTimer;

    /** @param {ShadowRoot} root @param {string} url @param {string} language @param {() => void} onRewound */
    constructor(root, url, language, onRewound) {
      this.root = root;
      this.language = language;
      const labels = (this.#labels = LABELS[language]);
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
      this.#log.ariaLabel = labels.messages;
      this.#scroller.ariaLabel = labels.conversation;
      this.#plainInput.ariaLabel = this.#plainInput.placeholder = labels.message;
      this.#secretInput.ariaLabel = this.#secretInput.placeholder = labels.privateAnswer;
      this.#revealToggle = new RevealToggle(this.#secretInput, labels);
      this.#restartButton.textContent = labels.restart;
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
      const sendButton = element("button", { class: "send", "aria-label": labels.send });
      this.#composer.append(this.#plainInput, this.#secretInput, this.#revealToggle.button, sendButton);
      this.#composer.addEventListener("submit", (event) => {
        event.preventDefault();
        const input = this.#input;
        if (!this.#answer(input.value.trim())) return;
        input.value = "";
        this.#revealToggle.reveal(false);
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
      const parts = [header, this.#scroller, this.#alert, this.#composer, this.#nextStep];
      for (const part of parts) part.lang = language;
      root.replaceChildren(...parts);
    }

    get #input() {
      return this.#sensitive ? this.#secretInput : this.#plainInput;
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
      this.#setAlert(this.#labels.rewound);
    }

    /** Each message is sent again under its old id, so one that the server already has is not taken twice. */
    #restore() {
      const { seq = 0, unsent = [], streamed } = this.#storage.load() ?? {};
      this.#seq = seq;
      this.#streamed = streamed;
      for (const message of unsent) this.#send(message);
    }

    #save() {
      const { outbox } = this.link;
      if (this.#closed === "ended" || this.#closed === "erased") return this.#storage.save();
      const unsent = outbox
        .filter(({ masked }) => !masked)
        .map(({ id, answer, typed, shown, masked }) => ({ id, answer, typed, shown, masked }));
      // The reply to a secret may repeat it.
      this.#storage.save({ seq: this.#seq, unsent, streamed: outbox[0]?.masked ? undefined : this.#streamed });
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
      this.#setAlert("");
    }

    /** @param {ClosedReason} reason */
    #close(reason) {
      if (this.#closed === reason) return;
      this.#closed = reason;
      // The next step appears where Send was.
      this.#allowReading();
      if (reason === "ended") return this.#addNote(this.#labels.hasEnded);
      this.#setAlert(reason === "expired" ? this.#labels.expired : this.#labels.unavailable, "gentle");
      if (reason !== "erased") return;
      this.#log.replaceChildren();
      this.link.outbox = [];
      this.#streamed = undefined;
      this.#person = this.#plainInput.value = this.#secretInput.value = "";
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
      if (!typed || isSecondTap || this.#closed) return false;
      // Half of a surrogate pair is not JSON that the server can read.
      const text = typed.replace(/\p{Surrogate}/gu, "\ufffd");
      if ([...text].length > MAX_CHARACTERS) {
        this.#setAlert(this.#labels.tooLong);
        return false;
      }
      const masked = this.#sensitive;
      const content = action
        ? { action: { id: action.id, value: action.type === "button" ? undefined : text } }
        : { text };
      // A line that was being typed when a reply appeared, and is sent at once, does not answer that reply.
      const turn = !action && this.#readingTimer ? this.#typingTurn : this.#turn;
      this.#send({
        id: newId(),
        answer: { ...content, answers_turn: turn },
        typed: !action || action.type === "input" ? text : "",
        shown: this.#shownAnswer(text, Boolean(action)),
        masked,
      });
      this.#setAlert("");
      this.#following = true;
      this.render();
      this.#input.focus();
      return true;
    }

    /** @param {Unsent} message */
    #send(message) {
      const pending = bubble("user pending", this.#labels.you, message.shown);
      pending.append(element("span", { class: "delivery" }));
      this.link.send({ ...message, bubble: pending, refusals: 0 });
    }

    /** The transcript holds a choice's value, but the user saw its label. @param {string} text @param {boolean} isTap */
    #shownAnswer(text, isTap) {
      if (this.#sensitive) return MASK;
      // A "2" typed at a later question is not an earlier choice whose value is 2.
      const offers = this.#offers.filter(({ typedPast }) => isTap || !typedPast);
      return choicesOf(offers).find(({ value }) => value === text)?.label ?? text;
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
          return this.#addMessage(event, (event.seq ?? 0) > this.#seq);
        case "agent_changed":
          this.#removeOffers(({ typedPast }) => typedPast);
          return this.#addNote(withName(this.#labels.nowWith, readable(event.to)));
        case "turn_completed":
          if (answered) this.#setAlert("");
          if (answered && !event.seq) this.#streamed = undefined;
          // With no `seq` it only acknowledges a repeat, and its status may be old.
          if (event.seq) this.#completeTurn(event);
          return;
        case "error":
          return this.#showFailure(event, answered);
      }
    }

    /** @param {Message} message @param {boolean} isNew False for one that was on the screen before a reload. */
    #addMessage({ role, agent, text, actions = [], sensitive = false }, isNew) {
      if (isNew) this.#streamed = undefined;
      if (role === "human" && this.#person !== agent) {
        this.#person = agent;
        this.#addNote(withName(this.#labels.joined, agent));
      }
      const name = { user: this.#labels.you, human: agent }[role] ?? readable(agent);
      const speaker = `${role} ${name}`;
      const classes = speaker === this.#lastSpeaker ? `${role} continued` : role;
      const outgoing = isNew ? this.link.outbox[0] : undefined;
      const isTap = outgoing !== undefined && "action" in outgoing.answer;
      this.#log.append(bubble(classes, name, role === "user" ? this.#shownAnswer(text, isTap) : text));
      this.#lastSpeaker = speaker;
      if (role === "user") {
        // A replayed message has no id. If it was another tab's, ours shows again when it is stored.
        outgoing?.bubble.toggleAttribute("hidden", true);
        this.#settleOffers(text);
      } else {
        this.#sensitive = sensitive;
        this.#allowReading();
        this.#addOffers(actions);
      }
    }

    /**
     * A reply such as "Could you tell me more?" leaves a choice open without offering it again, and no event says so.
     * So its controls stay under their question, unless the customer's words plainly answer it.
     * @param {string} text
     */
    #settleOffers(text) {
      const words = choicesOf(this.#offers).flatMap(({ value, label }) => [value, label]);
      const isAnswer = words.some((word) => word.toLowerCase() === text.toLowerCase());
      this.#removeOffers(({ action }) => isAnswer || this.#sensitive || action.type === "input");
      for (const offer of this.#offers) offer.typedPast = true;
    }

    /** @param {Action[]} actions */
    #addOffers(actions) {
      const isNewQuestion = actions.some(({ id }) => id !== PERSON_ACTION);
      this.#removeOffers(
        ({ action, typedPast }) => isNewQuestion || (typedPast && (this.#sensitive || action.id === PERSON_ACTION)),
      );
      if (!actions.length) return;
      const offers = actions.map((action) => ({ action, control: this.#control(action), typedPast: false }));
      const attributes = { class: "actions", role: "group", "aria-label": this.#labels.choices };
      this.#log.append(element("div", attributes, ...offers.map(({ control }) => control)));
      this.#offers.push(...offers);
    }

    /** @param {(offer: Offer) => boolean} isOver */
    #removeOffers(isOver) {
      for (const { control } of this.#offers.filter(isOver)) control.remove();
      this.#offers = this.#offers.filter((offer) => !isOver(offer));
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
        if (status === "completed") this.#close("ended");
        else if (this.#person) this.#addNote(withName(this.#labels.left, this.#person));
        this.#person = "";
        this.#removeOffers(({ typedPast }) => typedPast);
      }
      this.#agent = agent;
      this.#status = status;
      if (this.#streamed && this.#streamed.turn <= turn) this.#streamed = undefined;
    }

    /** @param {Failure & { seq?: number }} failure @param {Outgoing} [refused] */
    #showFailure({ code, message, seq }, refused) {
      const labels = this.#labels;
      if (code === STALE_ANSWER) return refused && this.#giveBack(refused);
      if (code === "unknown_action") {
        this.#removeOffers(({ typedPast }) => typedPast);
        return this.#addNote(labels.choiceGone);
      }
      if (seq) return this.#addNote(code === "turn_cancelled" ? labels.stopped : labels.failed);
      if (refused) {
        this.#setAlert(`${labels.notSent}: ${message}.`);
        const input = refused.masked ? this.#secretInput : this.#plainInput;
        if ("text" in refused.answer) input.value ||= refused.answer.text;
      } else if (PASSING_REFUSAL.test(code)) {
        this.#setAlert(labels.busy);
      } else if (code !== "unauthorized") {
        this.#close(code === "not_found" && this.#seq > 0 ? "erased" : "unavailable");
      }
    }

    /** A reply overtook this message, so the customer decides whether it still applies. @param {Outgoing} stale */
    #giveBack({ answer, typed, masked }) {
      const keepsText = typed !== "" && !masked && this.#status !== "completed";
      const { messageOvertaken, choiceOvertaken, sendAgain } = this.#labels;
      const notice = typed ? messageOvertaken : choiceOvertaken;
      this.#setAlert(keepsText ? `${notice} ${sendAgain}` : notice, "gentle");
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
          ? element("select", { required: "" }, new Option(this.#labels.choose, ""), ...options)
          : element("input", { required: "", autocomplete: "off" });
      const confirm = element("button", { "aria-label": `${this.#labels.ok}: ${action.label}` }, this.#labels.ok);
      const form = element("form", {}, element("label", {}, action.label, field), confirm);
      if (this.#sensitive && field instanceof HTMLInputElement)
        confirm.before(new RevealToggle(field, this.#labels).button);
      form.addEventListener("submit", (event) => {
        event.preventDefault();
        this.#answer(field.value.trim(), action);
      });
      return form;
    }

    render() {
      const { state, outbox } = this.link;
      const labels = this.#labels;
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

      // Deltas are not replayed, so later ones would leave a hole in the text.
      if (this.#streamed && state !== "open") this.#streamed.interrupted = true;
      const [draftName, draftText] = this.#draft.children;
      if (draftName) setText(draftName, readable(this.#streamed?.agent ?? this.#agent));
      if (draftText) setText(draftText, this.#streamed?.text ?? "");
      this.#draft.classList.toggle("interrupted", Boolean(this.#streamed?.interrupted));
      this.#renderDelivery();
      const bubbles = outbox.map((outgoing) => outgoing.bubble);
      const thinking =
        state === "open" && this.#status === "active" && bubbles[0]?.hidden === false && !outbox[0]?.refusals;
      if (!this.#closed && (this.#streamed || thinking)) bubbles.splice(1, 0, this.#draft);
      this.#unstored.replaceChildren(...bubbles);

      this.#renderControls();
      this.#renderComposer();
      this.#keepUp();
      this.#save();
    }

    #renderDelivery() {
      const { state, outbox } = this.link;
      const label = this.#closed ? this.#labels.notSent : this.#labels.notSentYet;
      for (const [place, { bubble, refusals }] of outbox.entries()) {
        const isUnderWay = state === "open" && !refusals && !this.#closed;
        const isSent = place === 0 && (isUnderWay || this.#streamed);
        if (bubble.lastElementChild) setText(bubble.lastElementChild, isSent ? "" : label);
      }
    }

    #renderControls() {
      const hidden = this.link.outbox.length > 0 || this.#status !== "active" || Boolean(this.#closed);
      if (this.#areOffersHidden && !hidden) this.#allowReading();
      this.#areOffersHidden = hidden;
      this.#restartButton.disabled = Boolean(this.#readingTimer);
      for (const { control } of this.#offers) {
        control.parentElement?.toggleAttribute("hidden", hidden);
        // A stray tap on a form does no harm, since its field is still empty.
        if (control instanceof HTMLButtonElement) control.disabled = Boolean(this.#readingTimer);
      }
    }

    #keepUp() {
      if (this.#following) this.#scroller.scrollTop = this.#scroller.scrollHeight;
    }

    #renderComposer() {
      const isClosed = Boolean(this.#closed);
      const focused = this.root.activeElement;
      const unused = this.#sensitive ? this.#plainInput : this.#secretInput;
      if (!unused.hidden) {
        // What was typed ahead of a sensitive question is hidden, and a half-typed secret is never uncovered.
        this.#input.value = this.#sensitive ? unused.value : "";
        unused.value = "";
        this.#revealToggle.reveal(false);
      }
      unused.hidden = true;
      this.#input.hidden = false;
      this.#revealToggle.button.hidden = !this.#sensitive;
      this.#composer.hidden = isClosed;
      this.#nextStep.hidden = !isClosed;
      if (isClosed && this.#composer.contains(focused)) this.#scroller.focus();
      else if (focused === unused) this.#input.focus();
    }
  }

  class BatonChat extends HTMLElement {
    static observedAttributes = ["conversation", "token", "server", "lang"];
    #root = this.attachShadow({ mode: "open" });
    /** @type {Chat | undefined} */
    #chat;
    #networkChanged = () => this.#chat?.link.reconnectNow();
    /** The server has lost turns that are on the screen, so the chat is drawn again from what it has. */
    #startOver = () => {
      this.#chat?.stop();
      this.#chat = new Chat(this.#root, this.#chat?.link.url ?? "", this.#language, this.#startOver);
      this.attributeChangedCallback();
      this.#chat.tellOfRewind();
    };

    get #language() {
      const [language] = (this.closest("[lang]")?.getAttribute("lang") ?? "").toLowerCase().split("-");
      return Object.hasOwn(LABELS, language) ? language : "en";
    }

    connectedCallback() {
      this.#root.adoptedStyleSheets = [styles];
      for (const type of ["online", "offline"]) window.addEventListener(type, this.#networkChanged);
      this.attributeChangedCallback();
    }

    disconnectedCallback() {
      for (const type of ["online", "offline"]) window.removeEventListener(type, this.#networkChanged);
      this.#chat?.stop();
    }

    attributeChangedCallback() {
      if (!this.isConnected) return;
      const [conversation, token, server] = BatonChat.observedAttributes.map((name) => this.getAttribute(name));
      const base = new URL(server || SCRIPT_ORIGIN, location.href).href.replace(/\/$/, "");
      const url = `${base}/v1/conversations/${encodeURIComponent(conversation ?? "")}`;
      this.#chat?.link.stop();
      if (this.#chat?.link.url !== url || this.#chat.language !== this.#language) {
        this.#chat?.stop();
        this.#chat = new Chat(this.#root, url, this.#language, this.#startOver);
      }
      if (conversation && token) this.#chat.start(token);
      else this.#chat.render();
    }
  }

  const ENGLISH = {
    chat: "Chat",
    conversation: "Conversation",
    messages: "Messages",
    choices: "Choices",
    message: "Message",
    privateAnswer: "Private answer",
    show: "Show",
    hide: "Hide",
    send: "Send",
    choose: "Choose…",
    ok: "OK",
    you: "You",
    connecting: "Connecting…",
    reconnecting: "Reconnecting…",
    disconnected: "Disconnected",
    online: "Online",
    waiting: "Waiting for a person",
    ended: "Ended",
    nowWith: "Now with {name}",
    joined: "{name} joined",
    left: "{name} left",
    hasEnded: "This conversation has ended",
    expired: "This chat has expired.",
    unavailable: "This conversation is not available.",
    restart: "Start again",
    notSent: "Not sent",
    notSentYet: "Not sent yet",
    tooLong: "That message is too long to send.",
    busy: "The chat is busy. Your message will be sent again shortly.",
    stopped: "The reply was stopped",
    failed: "That did not go through",
    choiceGone: "That choice is no longer available",
    messageOvertaken: "A reply came in first, so your last message was not sent.",
    choiceOvertaken: "A reply came in first, so your last choice was not sent.",
    sendAgain: "Send it again if it still applies.",
    rewound: "The latest messages were lost. Check the conversation before you go on.",
  };
  /** @typedef {typeof ENGLISH} Labels */
  /** @type {Record<string, Labels>} */
  const LABELS = {
    en: ENGLISH,
    es: {
      chat: "Chat",
      conversation: "Conversación",
      messages: "Mensajes",
      choices: "Opciones",
      message: "Mensaje",
      privateAnswer: "Respuesta privada",
      show: "Mostrar",
      hide: "Ocultar",
      send: "Enviar",
      choose: "Elija…",
      ok: "Aceptar",
      you: "Usted",
      connecting: "Conectando…",
      reconnecting: "Reconectando…",
      disconnected: "Sin conexión",
      online: "En línea",
      waiting: "Esperando a una persona",
      ended: "Finalizada",
      nowWith: "Ahora con {name}",
      joined: "{name} se ha unido",
      left: "{name} ha salido",
      hasEnded: "Esta conversación ha terminado",
      expired: "Este chat ha caducado.",
      unavailable: "Esta conversación no está disponible.",
      restart: "Empezar de nuevo",
      notSent: "No enviado",
      notSentYet: "Aún no enviado",
      tooLong: "Ese mensaje es demasiado largo.",
      busy: "El chat está ocupado. Su mensaje se reenviará en breve.",
      stopped: "La respuesta se ha detenido",
      failed: "No se ha podido completar",
      choiceGone: "Esa opción ya no está disponible",
      messageOvertaken: "Llegó antes una respuesta y su último mensaje no se envió.",
      choiceOvertaken: "Llegó antes una respuesta y su última elección no se envió.",
      sendAgain: "Envíelo de nuevo si aún procede.",
      rewound: "Se han perdido los últimos mensajes. Revise la conversación antes de seguir.",
    },
    de: {
      chat: "Chat",
      conversation: "Gespräch",
      messages: "Nachrichten",
      choices: "Auswahl",
      message: "Nachricht",
      privateAnswer: "Vertraulich",
      show: "Anzeigen",
      hide: "Verbergen",
      send: "Senden",
      choose: "Auswählen…",
      ok: "OK",
      you: "Sie",
      connecting: "Verbinden…",
      reconnecting: "Neu verbinden…",
      disconnected: "Getrennt",
      online: "Online",
      waiting: "Warten auf einen Menschen",
      ended: "Beendet",
      nowWith: "Jetzt mit {name}",
      joined: "{name} ist dazugekommen",
      left: "{name} hat den Chat verlassen",
      hasEnded: "Dieses Gespräch ist beendet",
      expired: "Dieser Chat ist abgelaufen.",
      unavailable: "Dieses Gespräch ist nicht verfügbar.",
      restart: "Neu starten",
      notSent: "Nicht gesendet",
      notSentYet: "Noch nicht gesendet",
      tooLong: "Diese Nachricht ist zu lang.",
      busy: "Der Chat ist ausgelastet. Ihre Nachricht wird gleich erneut gesendet.",
      stopped: "Die Antwort wurde abgebrochen",
      failed: "Das hat nicht geklappt",
      choiceGone: "Diese Auswahl ist nicht mehr verfügbar",
      messageOvertaken: "Eine Antwort kam zuerst an, daher wurde Ihre letzte Nachricht nicht gesendet.",
      choiceOvertaken: "Eine Antwort kam zuerst an, daher wurde Ihre letzte Auswahl nicht gesendet.",
      sendAgain: "Senden Sie sie erneut, falls sie noch zutrifft.",
      rewound: "Die letzten Nachrichten sind verloren gegangen. Prüfen Sie das Gespräch, bevor Sie fortfahren.",
    },
    fr: {
      chat: "Chat",
      conversation: "Conversation",
      messages: "Messages",
      choices: "Choix",
      message: "Message",
      privateAnswer: "Confidentiel",
      show: "Afficher",
      hide: "Masquer",
      send: "Envoyer",
      choose: "Choisir…",
      ok: "OK",
      you: "Vous",
      connecting: "Connexion…",
      reconnecting: "Reconnexion…",
      disconnected: "Déconnecté",
      online: "En ligne",
      waiting: "En attente d’une personne",
      ended: "Terminée",
      nowWith: "Maintenant avec {name}",
      joined: "{name} a rejoint la conversation",
      left: "{name} a quitté la conversation",
      hasEnded: "Cette conversation est terminée",
      expired: "Ce chat a expiré.",
      unavailable: "Cette conversation n’est pas disponible.",
      restart: "Recommencer",
      notSent: "Non envoyé",
      notSentYet: "Pas encore envoyé",
      tooLong: "Ce message est trop long.",
      busy: "Le chat est occupé. Votre message sera renvoyé sous peu.",
      stopped: "La réponse a été interrompue",
      failed: "Cela n’a pas abouti",
      choiceGone: "Ce choix n’est plus disponible",
      messageOvertaken: "Une réponse est arrivée avant : votre dernier message n’a pas été envoyé.",
      choiceOvertaken: "Une réponse est arrivée avant : votre dernier choix n’a pas été envoyé.",
      sendAgain: "Renvoyez-le s’il est toujours valable.",
      rewound: "Les derniers messages ont été perdus. Vérifiez la conversation avant de continuer.",
    },
    it: {
      chat: "Chat",
      conversation: "Conversazione",
      messages: "Messaggi",
      choices: "Opzioni",
      message: "Messaggio",
      privateAnswer: "Risposta riservata",
      show: "Mostra",
      hide: "Nascondi",
      send: "Invia",
      choose: "Scelga…",
      ok: "OK",
      you: "Lei",
      connecting: "Connessione…",
      reconnecting: "Riconnessione…",
      disconnected: "Disconnesso",
      online: "Online",
      waiting: "In attesa di una persona",
      ended: "Terminata",
      nowWith: "Ora con {name}",
      joined: "{name} è in chat",
      left: "{name} ha lasciato la chat",
      hasEnded: "Questa conversazione è terminata",
      expired: "Questa chat è scaduta.",
      unavailable: "Questa conversazione non è disponibile.",
      restart: "Ricomincia",
      notSent: "Non inviato",
      notSentYet: "Non ancora inviato",
      tooLong: "Il messaggio è troppo lungo.",
      busy: "La chat è occupata. Il messaggio sarà inviato di nuovo a breve.",
      stopped: "La risposta è stata interrotta",
      failed: "Non è andato a buon fine",
      choiceGone: "Questa opzione non è più disponibile",
      messageOvertaken: "È arrivata prima una risposta, quindi il suo ultimo messaggio non è stato inviato.",
      choiceOvertaken: "È arrivata prima una risposta, quindi la sua ultima scelta non è stata inviata.",
      sendAgain: "Lo invii di nuovo se è ancora valido.",
      rewound: "Gli ultimi messaggi sono andati persi. Controlli la conversazione prima di continuare.",
    },
    pt: {
      chat: "Chat",
      conversation: "Conversa",
      messages: "Mensagens",
      choices: "Opções",
      message: "Mensagem",
      privateAnswer: "Resposta privada",
      show: "Mostrar",
      hide: "Ocultar",
      send: "Enviar",
      choose: "Escolha…",
      ok: "OK",
      you: "Você",
      connecting: "A ligar…",
      reconnecting: "A ligar de novo…",
      disconnected: "Sem ligação",
      online: "Online",
      waiting: "À espera de uma pessoa",
      ended: "Terminada",
      nowWith: "Agora com {name}",
      joined: "{name} entrou",
      left: "{name} saiu",
      hasEnded: "Esta conversa terminou",
      expired: "Este chat expirou.",
      unavailable: "Esta conversa não está disponível.",
      restart: "Começar de novo",
      notSent: "Não enviada",
      notSentYet: "Ainda não enviada",
      tooLong: "Essa mensagem é demasiado longa.",
      busy: "O chat está ocupado. A sua mensagem será reenviada em breve.",
      stopped: "A resposta foi interrompida",
      failed: "Não foi possível concluir",
      choiceGone: "Essa opção já não está disponível",
      messageOvertaken: "Chegou primeiro uma resposta, por isso a sua última mensagem não foi enviada.",
      choiceOvertaken: "Chegou primeiro uma resposta, por isso a sua última escolha não foi enviada.",
      sendAgain: "Envie-a de novo se ainda se aplicar.",
      rewound: "As últimas mensagens perderam-se. Verifique a conversa antes de continuar.",
    },
    nl: {
      chat: "Chat",
      conversation: "Gesprek",
      messages: "Berichten",
      choices: "Keuzes",
      message: "Bericht",
      privateAnswer: "Vertrouwelijk",
      show: "Tonen",
      hide: "Verbergen",
      send: "Versturen",
      choose: "Kies…",
      ok: "OK",
      you: "U",
      connecting: "Verbinden…",
      reconnecting: "Opnieuw verbinden…",
      disconnected: "Geen verbinding",
      online: "Online",
      waiting: "Wachten op een medewerker",
      ended: "Afgerond",
      nowWith: "Nu met {name}",
      joined: "{name} neemt deel",
      left: "{name} heeft de chat verlaten",
      hasEnded: "Dit gesprek is afgerond",
      expired: "Deze chat is verlopen.",
      unavailable: "Dit gesprek is niet beschikbaar.",
      restart: "Opnieuw beginnen",
      notSent: "Niet verstuurd",
      notSentYet: "Nog niet verstuurd",
      tooLong: "Dat bericht is te lang.",
      busy: "Het is druk. Uw bericht wordt zo opnieuw verstuurd.",
      stopped: "Het antwoord is gestopt",
      failed: "Dat is niet gelukt",
      choiceGone: "Die keuze is niet meer beschikbaar",
      messageOvertaken: "Er kwam eerst een antwoord, dus uw laatste bericht is niet verstuurd.",
      choiceOvertaken: "Er kwam eerst een antwoord, dus uw laatste keuze is niet verstuurd.",
      sendAgain: "Verstuur het opnieuw als het nog geldt.",
      rewound: "De laatste berichten zijn verloren gegaan. Controleer het gesprek voordat u verdergaat.",
    },
  };

  customElements.define("baton-chat", BatonChat);
})();
