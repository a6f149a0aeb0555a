/** @import { Failure, Outgoing, ServerEvent } from "./protocol.js" */

const CONNECT_MS = 15_000;
/** How long a connection may be silent before it is pinged, and then how long it has to answer. */
const SILENCE_MS = { idle: 15_000, sending: 5_000, pinged: 10_000 };
export const STALE_ANSWER = "stale_answer";
export const PASSING_REFUSAL = /_exceeded$|^(conversation_busy|overloaded|unavailable|internal)$/;
const FINAL_REFUSAL = /^(not_found|origin_not_allowed|tenant_suspended|history_rewound)$/;

/** @param {number} failures */
const backoffMs = (failures) => Math.min(400 * 2 ** failures, 15_000) * (0.5 + Math.random() / 2);

/** One conversation's connection. It delivers every stored event once, and every message once, in order. */
export class Link {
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

  #watchForSilence() {
    this.#isPinged = false;
    this.#after(this.outbox.length ? SILENCE_MS.sending : SILENCE_MS.idle, () => {
      this.#socket?.send(JSON.stringify({ type: "ping" }));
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
      const url = `${this.url.replace(/^http/, "ws")}/ws?${this.#resume}&running=true`;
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
    if (event.type === "pong") return;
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
