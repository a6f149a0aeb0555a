// Single sign-on, with a real OpenID provider.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  baton,
  button,
  enter,
  example,
  heading,
  newPage,
  region,
  sees,
  serveConsole,
  signedIn,
} from "./console-support.js";
import { startProvider } from "./identity-provider.js";

const ACCOUNTS = {
  agent: { name: "First Line", groups: ["staff", "support"] },
  lead: { name: "Team Lead", groups: ["support", "CN=Leads,OU=Support"] },
  owner: { name: "Platform <b>Owner</b>", email: "owner@example.org", groups: ["platform"] },
  outsider: { name: "Sales Desk", groups: ["sales"] },
  nested: { email: "nested@example.org", realm_access: { roles: ["platform"] } },
};
const ROLES = { desk: ["support"], operator: ["CN=Leads,OU=Support"], admin: ["platform"] };

serveConsole(() => [example("library")]);

async function newTenant(t, name, configuration) {
  const { key } = JSON.parse(await baton.tenant("create", name));
  const address = `${baton.url}/console/sso/${encodeURIComponent(name)}`;
  const { settings, stop } = await startProvider(address, ACCOUNTS, configuration);
  t.after(stop);
  return {
    key,
    address,
    settings,
    stopProvider: stop,
    configure: (more) => baton.api("PUT", "/v1/identity-provider", { ...settings, roles: ROLES, ...more }, key),
    /** A browser that has come back from the provider. */
    async signOn(account, from = address) {
      const page = await newPage(t, { refusals: [401, 403, 422], visits: [settings.issuer] });
      await page.goto(from);
      await enter(page, "Tenant", name);
      await enter(page, "Account", account);
      return page;
    },
  };
}

const sections = (page) => page.getByRole("navigation", { name: "Sections" }).getByRole("link").allInnerTexts();
const sessionOf = (page) => page.evaluate(async () => (await fetch("/v1/session")).json());

test("an admin sets a provider up in the console, and each person gets the role of their groups", async (t) => {
  const tenant = await newTenant(t, "North & South");
  const admin = await signedIn(t, { key: tenant.key, refusals: [401, 404, 422] });
  await admin.goto("/console/settings/sign-on");
  await button(admin, "Set up").click();
  assert.equal(await admin.getByLabel("Redirect URI").inputValue(), tenant.address);
  await admin.getByLabel("Client id").fill(tenant.settings.client_id);
  await admin.getByLabel("Client secret").fill(tenant.settings.client_secret);
  for (const [role, groups] of Object.entries(ROLES)) await admin.getByLabel(`${role} groups`).fill(groups.join("\n"));
  await admin.getByLabel("Your admin key").fill(tenant.key);
  await enter(admin, "Issuer", `${tenant.settings.issuer}/mistyped`);
  await sees(admin.getByRole("alert"), "configuration could not be read");
  await enter(admin, "Issuer", tenant.settings.issuer);
  await sees(region(admin, "Single sign-on"), "CN=Leads,OU=Support");

  const agent = await tenant.signOn("agent");
  await heading(agent, "Desk").waitFor();
  await sees(agent, "First Line");
  assert.deepEqual(await sections(agent), ["Desk", "API"]);
  assert.equal(await agent.evaluate(async () => (await fetch("/v1/conversations")).status), 403);

  const lead = await tenant.signOn("lead", "/console/traces?type=handoff");
  await heading(lead, "Traces").waitFor();
  assert.equal(lead.url(), `${baton.url}/console/traces?type=handoff`);
  assert.equal((await sessionOf(lead)).role, "operator");
  assert.ok(!(await sections(lead)).includes("Settings"));

  const owner = await tenant.signOn("owner", "/console/settings");
  await button(owner, "Make a key").click();
  await enter(owner, "Name", "Website");
  await button(owner, "Done").click();
  await owner.getByRole("link", { name: "Audit log" }).click();
  await sees(owner.getByRole("row", { name: /Made a key Website/ }), "Platform <b>Owner</b>");
  await sees(owner.getByRole("row", { name: /First Line Signed in/ }), "desk");
});

test("a person is the same at each sign-in, and signing out ends both tabs", async (t) => {
  const tenant = await newTenant(t, "returning");
  await tenant.configure();
  const first = await tenant.signOn("lead");
  await heading(first, "Overview").waitFor();
  const { identity } = await sessionOf(first);
  const second = await first.context().newPage();
  await second.goto(tenant.address);
  await button(second, "Sign out").click();
  for (const tab of [first, second]) await heading(tab, "Sign in").waitFor();
  assert.equal((await sessionOf(first)).status, 401);

  // The form remembers the tenant, and the provider remembers the person.
  await button(first, "Continue with single sign-on").click();
  for (const tab of [first, second]) await heading(tab, "Overview").waitFor();
  assert.deepEqual((await sessionOf(first)).identity, identity);
});

test("groups are read from the ID token too, and from a nested claim", async (t) => {
  const features = { devInteractions: { enabled: false }, userinfo: { enabled: false } };
  const tenant = await newTenant(t, "nested", { features });
  await tenant.configure({ groups_claim: "realm_access.roles" });
  const page = await tenant.signOn("nested");
  await heading(page, "Overview").waitFor();
  const { role, identity } = await sessionOf(page);
  assert.deepEqual([role, identity.name], ["admin", "nested@example.org"]);
  await sees(await tenant.signOn("owner"), "sent no claim named realm_access.roles");
});

test("a change of the settings, and turning them off, signs people out", async (t) => {
  const tenant = await newTenant(t, "changing");
  await tenant.configure();
  const page = await tenant.signOn("lead");
  await heading(page, "Overview").waitFor();
  await tenant.configure({ client_secret: undefined, roles: { desk: ["support"] } });
  await page.evaluate(() => document.querySelector("a[href$='/desk']")?.click());
  await sees(page, "Your session has ended");
  await button(page, "Continue with single sign-on").click();
  await sees(page, "desk · changing");

  await baton.api("DELETE", "/v1/identity-provider", undefined, tenant.key);
  assert.equal((await sessionOf(page)).status, 401);
});

test("whoever cannot sign in is told why", async (t) => {
  const tenant = await newTenant(t, "refusing");
  await tenant.configure();
  await sees(await tenant.signOn("outsider"), /No group gives Sales Desk a role here.*listed sales/);

  const page = await newPage(t, { refusals: [401, 404, 422], visits: [tenant.settings.issuer] });
  await page.goto("/console");
  await enter(page, "Tenant", "nobody");
  await sees(page, "No tenant of that name has single sign-on");
  await enter(page, "Tenant", "refusing");
  await button(page, "Cancel").click();
  await sees(page, "The provider did not sign you in: you cancelled");
  await page.goto(`${tenant.address}?code=sent&state=in-a-link`);
  await sees(page, "This sign-in began in another tab");
  assert.equal(page.url(), tenant.address);

  await tenant.configure({ client_secret: "mistyped" });
  await sees(await tenant.signOn("lead"), "invalid_client");

  await tenant.configure();
  const open = await tenant.signOn("agent");
  await heading(open, "Desk").waitFor();
  await baton.tenant("suspend", "refusing");
  await sees(open, "This tenant is suspended");
  await sees(await tenant.signOn("lead"), "This tenant is suspended");

  tenant.stopProvider();
  await button(page, "Continue with single sign-on").click();
  await sees(page, "could not connect");
});

test("a draft outlasts a session that has ended, for its writer alone", async (t) => {
  const page = await signedIn(t, { refusals: [401] });
  const draft = () =>
    page.evaluateHandle(async () => (await import("/console/lib/drafts.js")).draftOf("case", "reply"));
  await (await draft()).evaluate((draft) => draft.write("Half a reply"));
  const colleague = await baton.api("POST", "/v1/keys", { role: "operator" });
  for (const [key, kept] of [
    [baton.key, "Half a reply"],
    [colleague.key, ""],
  ]) {
    await page.context().clearCookies();
    await page.reload();
    await enter(page, "API key", key);
    await heading(page, "Overview").waitFor();
    assert.equal(await (await draft()).evaluate((draft) => draft.read()), kept);
  }
});
