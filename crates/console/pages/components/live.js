import { ApiError } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { explain, warning } from "./states.js";

const INTERVAL_MS = 1000;

/**
 * An event stream that says when to update.
 * @typedef {object} Stream
 * @property {string} path
 * @property {(delta: Delta) => void} [onDelta] For streamed text, which needs no update.
 */

/** @type {Stream} Speaks up when anything happens in any conversation. */
export const ACTIVITY = { path: "/v1/activity" };

/**
 * Calls `onChange` when the stream opens and at each event. Ends when the stream does, or the tab is hidden: a browser
 * opens only a few connections to one server, for all of its tabs.
 * @param {Stream} stream
 * @param {() => unknown} onChange
 * @param {AbortSignal} signal
 */
async function listen({ path, onDelta }, onChange, signal) {
  const source = new EventSource(path);
  const listening = new AbortController();
  source.onopen = onChange;
  source.onmessage = ({ data }) => {
    const event = JSON.parse(data);
    if (event.type === "delta") onDelta?.(event);
    else onChange();
  };
  await new Promise((end) => {
    source.onerror = end;
    signal.addEventListener("abort", end, { signal: listening.signal });
    document.addEventListener("visibilitychange", end, { signal: listening.signal });
  });
  listening.abort();
  source.close();
}

/**
 * Runs `update` while the tab is in view: when `stream` speaks, or every second while there is none. Runs never
 * overlap, and `notice` says when they are failing. If what it reads has been erased, it stops, and has the region around
 * `notice` load again.
 * @param {AbortSignal} signal
 * @param {() => Promise<void>} update
 * @param {Stream} [stream]
 */
export function live(signal, update, stream) {
  const notice = h("div", { class: "notice", role: "status" });
  let running = Promise.resolve();
  let [isQueued, isGone] = [false, false];
  let untilFailure = new AbortController();
  /** @param {unknown} error */
  const onFailure = (error) => {
    untilFailure.abort();
    isGone = error instanceof ApiError && error.status === 404;
    if (isGone) notice.dispatchEvent(new Event("gone", { bubbles: true }));
    else fill(notice, warning(`Live updates have stalled. ${explain(error)} Trying again…`));
  };
  const run = () => {
    isQueued = false;
    return update();
  };
  const refresh = () => {
    if (!isQueued) running = running.then(run).then(() => fill(notice), onFailure);
    isQueued = true;
    return running;
  };
  const isWanted = () => !signal.aborted && !isGone;
  async function follow() {
    while (isWanted()) {
      const ending = AbortSignal.any([signal, untilFailure.signal]);
      if (stream && !document.hidden && !ending.aborted) await listen(stream, refresh, ending);
      await new Promise((resume) => setTimeout(resume, INTERVAL_MS));
      untilFailure = new AbortController();
      if (isWanted() && !document.hidden) await refresh();
    }
  }
  follow();
  return { notice, refresh };
}
