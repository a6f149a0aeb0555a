// A certified OpenID provider on loopback, with a sign-in page that asks only who you are.

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const PAGE = `<!doctype html><html lang="en"><title>Provider</title><link rel="icon" href="data:,">
  <form><label>Account <input name="account"></label><button>Go on</button><button name="cancel">Cancel</button></form>`;

async function interact(provider, request, response) {
  const query = new URL(request.url, provider.issuer).searchParams;
  const { params } = await provider.interactionDetails(request, response);
  if (!query.has("account")) return response.writeHead(200, { "Content-Type": "text/html" }).end(PAGE);
  if (query.has("cancel")) {
    const refusal = { error: "access_denied", error_description: "you cancelled" };
    return provider.interactionFinished(request, response, refusal);
  }
  const accountId = query.get("account");
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  return provider.interactionFinished(request, response, {
    login: { accountId },
    consent: { grantId: await grant.save() },
  });
}

/**
 * Returns the settings that Baton needs for it, and `stop`.
 * @param {string} redirect_uri
 * @param {Record<string, object>} accounts Each one's claims.
 * @param {object} [configuration] More of the provider's own.
 */
export async function startProvider(redirect_uri, accounts, configuration) {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  // Another site than Baton's, as a real one is, so that the browser applies its rules for cookies.
  const issuer = `http://localhost:${server.address().port}`;
  const client = { client_id: "baton", client_secret: `+/ ${randomUUID()}` };
  const provider = new Provider(issuer, {
    clients: [{ ...client, redirect_uris: [redirect_uri] }],
    claims: { profile: ["name", "groups", "realm_access"], email: ["email"] },
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId, ...accounts[accountId] }) }),
    features: { devInteractions: { enabled: false } },
    renderError: (context, error) => (context.body = error),
    pkce: { required: () => true },
    cookies: { keys: [randomUUID()] },
    jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
    ...configuration,
  });
  const answer = provider.callback();
  server.on("request", (request, response) =>
    request.url.startsWith("/interaction/") ? interact(provider, request, response) : answer(request, response),
  );
  return { settings: { issuer, redirect_uri, ...client }, stop: () => server.close().closeAllConnections() };
}
