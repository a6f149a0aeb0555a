import { ApiError } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { explain, warning } from "./states.js";

const INTERVAL_MS = 1000;

/**
 * Runs `update` every second while the tab is in view. Runs never overlap, and `notice` says when they are failing.
 * If what it reads has been erased, it stops, and has the region around `notice` load again.
 * @param {AbortSignal} signal
 * @param {() => Promise<void>} update
 */
export function live(signal, update) {
  const notice = h("div", { class: "notice", role: "status" });
  let running = Promise.resolve();
  let isGone = false;
  /** @param {unknown} error */
  const onFailure = (error) => {
    isGone = error instanceof ApiError && error.status === 404;
    if (isGone) notice.dispatchEvent(new Event("gone", { bubbles: true }));
    else fill(notice, warning(`Live updates have stalled. ${explain(error)} Trying again…`));
  };
  const refresh = () => (running = running.then(update).then(() => fill(notice), onFailure));
  const tick = async () => {
    if (signal.aborted || isGone) return;
    if (!document.hidden) await refresh();
    setTimeout(tick, INTERVAL_MS);
  };
  setTimeout(tick, INTERVAL_MS);
  return { notice, refresh };
}
