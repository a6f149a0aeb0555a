// Single sign-on: leaving for the tenant's identity provider, and coming back.

import { ApiError, beginSession, send } from "./api.js";
import { currentQuery } from "./navigation.js";

const ROOT = "/console/sso/";
const PENDING = "baton-sign-on";
const LAST_TENANT = "baton-tenant";

/** @param {string} tenant Its provider sends people back here, and a link to it starts a sign-in. */
export function signOnAddress(tenant) {
  return location.origin + ROOT + encodeURIComponent(tenant);
}

/** @returns {string | null} The tenant whose sign-on address is open. */
export function signOnTenant() {
  try {
    return location.pathname.startsWith(ROOT) ? decodeURIComponent(location.pathname.slice(ROOT.length)) : null;
  } catch {
    return null;
  }
}

/** @returns {string | null} The tenant that this browser last signed on to. */
export function lastTenant() {
  return localStorage.getItem(LAST_TENANT);
}

/** @param {string} tenant */
export async function startSignOn(tenant) {
  const { url, ticket } = await send("POST", "/v1/session/sso/start", { tenant });
  const returnTo = signOnTenant() === null ? location.pathname + location.search : "/console";
  sessionStorage.setItem(PENDING, JSON.stringify({ ticket, returnTo }));
  location.assign(url);
}

/** Takes the provider's answer from the address, and goes on to the page at which the sign-in began. */
export async function finishSignOn() {
  const { code, state, error, error_description } = currentQuery();
  const tenant = signOnTenant();
  const pending = JSON.parse(sessionStorage.getItem(PENDING) ?? "null");
  sessionStorage.removeItem(PENDING);
  history.replaceState(null, "", location.pathname);
  if (!pending) throw new ApiError(422, "This sign-in began in another tab, or at another address. Start again.");
  if (!code) throw new ApiError(422, `The provider did not sign you in: ${error_description ?? error ?? "no reason"}`);

  /** @type {Session} */
  const started = await send("POST", "/v1/session/sso/finish", { tenant, ticket: pending.ticket, code, state });
  localStorage.setItem(LAST_TENANT, started.tenant);
  history.replaceState(null, "", pending.returnTo);
  beginSession(started);
}
