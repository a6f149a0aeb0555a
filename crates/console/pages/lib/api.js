import { forgetDrafts, keepDraftsOf } from "./drafts.js";

/** @type {Session | null} */
export let session = null;

export class ApiError extends Error {
  /**
   * @param {number} status 0 when there was no answer.
   * @param {string} message
   * @param {string} [code]
   */
  constructor(status, message, code) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

/** @param {unknown} error */
export function isSuspension(error) {
  return error instanceof ApiError && error.code === "tenant_suspended";
}

/**
 * @param {Session | null} next
 * @param {ApiError} [refusal] What ended the last one.
 */
function setSession(next, refusal) {
  session = next;
  if (next) keepDraftsOf(next.identity.id);
  dispatchEvent(new CustomEvent("sessionchange", { detail: refusal }));
}

// All tabs share one cookie, so a sign-in or a sign-out in one changes the session of the others.
const otherTabs = new BroadcastChannel("baton-session");
otherTabs.onmessage = (/** @type {MessageEvent<Session | null>} */ { data: next }) => {
  if (!next) forgetDrafts();
  if (next?.identity.id === session?.identity.id && next?.role === session?.role) session = next;
  else setSession(next);
};

/**
 * @param {string} path
 * @param {Query} query Blank values are left out.
 */
export function withQuery(path, query) {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

/**
 * @param {string} path
 * @param {RequestInit} [init]
 * @returns {Promise<any>}
 */
async function call(path, init) {
  const response = await fetch(path, init).catch(() => {
    throw new ApiError(0, "The server cannot be reached.");
  });
  if (response.ok) return response.status === 204 ? null : response.json();
  const problem = await response.json().catch(() => ({}));
  throw new ApiError(response.status, problem.detail ?? `The server answered ${response.status}.`, problem.code);
}

/**
 * Calls with the session, and notices when it has ended.
 * @param {string} path
 * @param {RequestInit} [init]
 */
function request(path, init) {
  const used = session;
  return call(path, init).catch((error) => {
    if (used && used === session && (error.status === 401 || isSuspension(error))) setSession(null, error);
    throw error;
  });
}

/**
 * @param {string} path
 * @param {Query} [query]
 */
export function get(path, query = {}) {
  return request(withQuery(path, query));
}

/**
 * Reads a list page by page, to its end.
 * @param {string} path
 * @param {Query} [query]
 * @returns {Promise<any[]>}
 */
export async function getAll(path, query = {}) {
  const { data, next_cursor } = await get(path, { ...query, limit: 1000 });
  return next_cursor ? data.concat(await getAll(path, { ...query, cursor: next_cursor })) : data;
}

/**
 * @param {"POST" | "PUT" | "DELETE"} method
 * @param {string} path
 * @param {Json} [body]
 * @param {Record<string, string>} [moreHeaders]
 */
export function send(method, path, body, moreHeaders) {
  const headers = { "Content-Type": "application/json", "X-CSRF-Token": session?.csrf_token ?? "", ...moreHeaders };
  return request(path, { method, headers, body: JSON.stringify(body) });
}

/**
 * Calls with a key in place of the session, which a refusal therefore leaves alone.
 * @param {string} key
 * @param {"POST" | "PUT"} method
 * @param {string} path
 * @param {Json} [body]
 */
export async function sendWithKey(key, method, path, body) {
  // A header cannot carry anything else, and fetch would fail as if the server were down.
  if (!/^[ -~]+$/.test(key)) throw new ApiError(401, "That is not a key.");
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${key}` };
  return call(path, { method, headers, body: JSON.stringify(body) });
}

/** @param {Session} started It replaces the session of every tab. */
export function beginSession(started) {
  setSession(started);
  otherTabs.postMessage(started);
}

/** @param {string} key Exchanged for a cookie, and not kept. */
export async function signIn(key) {
  beginSession(await sendWithKey(key, "POST", "/v1/session"));
}

/** Takes up the session of an earlier sign-in, if the browser still has its cookie. */
export async function restoreSession() {
  session = await get("/v1/session").catch((error) => (error.status === 401 ? null : Promise.reject(error)));
  if (session) keepDraftsOf(session.identity.id);
}

/** Ends the session on the server and in every tab. */
export async function signOut() {
  // A tab that was asleep may have missed a sign-in, and hold the CSRF token of an earlier cookie.
  await restoreSession();
  if (session) await send("DELETE", "/v1/session").catch((error) => error.status === 401 || Promise.reject(error));
  forgetDrafts();
  setSession(null);
  otherTabs.postMessage(null);
}
