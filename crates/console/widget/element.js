// <baton-chat conversation="..." token="..." [lang="..."] [server="..."]>. See docs/frontends.md.
// The server joins this and the modules that it imports into /baton-chat.js.

import { Chat } from "./chat.js";
import { styles } from "./styles.js";

const script = document.currentScript;
const SCRIPT_ORIGIN = new URL((script instanceof HTMLScriptElement && script.src) || location.href).origin;

class BatonChat extends HTMLElement {
  static observedAttributes = ["conversation", "token", "server", "lang"];
  #root = this.attachShadow({ mode: "open" });
  /** @type {Chat | undefined} */
  #chat;
  #networkChanged = () => this.#chat?.link.reconnectNow();
  /** The server has lost turns that are on the screen, so the chat is drawn again from what it has. */
  #startOver = () => {
    this.#chat?.stop();
    this.#chat = new Chat(this.#root, this.#chat?.link.url ?? "", this.#startOver);
    this.attributeChangedCallback();
    this.#chat.tellOfRewind();
  };

  connectedCallback() {
    this.#root.adoptedStyleSheets = [styles];
    for (const type of ["online", "offline"]) window.addEventListener(type, this.#networkChanged);
    this.attributeChangedCallback();
  }

  disconnectedCallback() {
    for (const type of ["online", "offline"]) window.removeEventListener(type, this.#networkChanged);
    this.#chat?.stop();
  }

  /** @param {string} [changed] */
  attributeChangedCallback(changed) {
    if (!this.isConnected) return;
    if (changed === "lang") return this.#chat?.render();
    const [conversation, token, server] = BatonChat.observedAttributes.map((name) => this.getAttribute(name));
    const base = new URL(server || SCRIPT_ORIGIN, location.href).href.replace(/\/$/, "");
    const url = `${base}/v1/conversations/${encodeURIComponent(conversation ?? "")}`;
    this.#chat?.link.stop();
    if (this.#chat?.link.url !== url) {
      this.#chat?.stop();
      this.#chat = new Chat(this.#root, url, this.#startOver);
    }
    if (conversation && token) this.#chat.start(token);
    else this.#chat.render();
  }
}

customElements.define("baton-chat", BatonChat);
