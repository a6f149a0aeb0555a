import { filtered } from "../components/filters.js";
import { pageHeader, row, table } from "../components/layout.js";
import { listing, pager } from "../components/pager.js";
import { empty } from "../components/states.js";
import { time, valueList } from "../components/text.js";
import { withQuery } from "../lib/api.js";
import { h, reconciler } from "../lib/dom.js";
import { inWords, shortId } from "../lib/format.js";
import { link } from "../lib/navigation.js";

/** @type {Record<string, string>} */
const ACTIONS = {
  "project.deployed": "Deployed a project",
  "project.rolled_back": "Rolled a project back",
  "project.retired": "Retired a version",
  "project.replayed": "Replayed conversations",
  "key.created": "Made a key",
  "key.revoked": "Revoked a key",
  "secret.set": "Set a secret",
  "secret.removed": "Removed a secret",
  "model.set": "Set a model",
  "model.removed": "Removed a model",
  "identity_provider.set": "Set single sign-on",
  "identity_provider.removed": "Turned single sign-on off",
  "person.signed_in": "Signed in",
  "escalation.claimed": "Claimed a case",
  "escalation.taken_over": "Took a case over",
  "escalation.released": "Returned a case to the queue",
  "escalation.replied": "Replied in a case",
  "escalation.resolved": "Resolved a case",
  "escalation.read": "Read protected values in a case",
  "conversation.erased": "Erased a conversation",
  "conversations.expired": "Erased expired conversations",
  "user.erased": "Erased a user",
  "user.exported": "Exported a user",
  "tenant.changed": "Changed the tenant's terms",
};

/** @type {Record<string, string>} */
const OTHER_ACTORS = { cli: "The command line", retention: "Retention" };

/** @param {AuditEntry} entry */
function entryRow({ at, actor, actor_name, action, subject, subject_name, details }) {
  const shown = Object.entries(details).filter(([key, value]) => value !== null && !(key === "name" && subject_name));
  const what = subject_name ?? (/^(conv|esc|key)_\w{32}$/.test(subject) ? shortId(subject) : subject);
  return row([
    time(at),
    link(withQuery("/audit", { actor }), actor_name ?? OTHER_ACTORS[actor] ?? shortId(actor), { title: actor }),
    h("span", { title: action }, ACTIONS[action] ?? action),
    link(withQuery("/audit", { subject }), what, { title: subject }),
    valueList(Object.fromEntries(shown), inWords),
  ]);
}

/** @param {Record<string, string>} filters */
async function entryList(filters) {
  const body = h("tbody");
  const { read, more } = pager("/v1/audit", { ...filters, order: "desc" }, reconciler(body, entryRow));
  await read();
  const entries = table(["When", "Who", "Did", "To", "Details"], body);
  return h("div", "card audit", listing(entries, more, empty("No entries match", "Each filter matches exactly.")));
}

/** @param {Visit} visit */
export function auditPage({ signal }) {
  const filters = [
    { name: "action", label: "Action", options: { "": "Any", ...ACTIONS } },
    { name: "actor", label: "Actor's id" },
    { name: "subject", label: "Subject" },
  ];
  const { bar, results } = filtered(signal, filters, entryList);
  return [pageHeader("Audit log", "Who did what, newest first. Click a name for all of its entries."), bar, results];
}
