import { pageHeader } from "../components/layout.js";
import { empty, region } from "../components/states.js";
import { session } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { link } from "../lib/navigation.js";
import { keysCard } from "./settings/keys.js";
import { modelsCard } from "./settings/models.js";
import { secretsCard } from "./settings/secrets.js";
import { signOnCard } from "./settings/sign-on.js";

/** @type {Map<string, [label: string, card: (reload: () => unknown) => Promise<Child>]>} */
const TABS = new Map([
  ["keys", ["Keys", keysCard]],
  ["secrets", ["Secrets", secretsCard]],
  ["models", ["Models", modelsCard]],
  ["sign-on", ["Single sign-on", signOnCard]],
]);

/** @param {Visit} visit */
export function settingsPage({ signal, id }) {
  const open = id || "keys";
  const tabs = [...TABS].map(([name, [label]]) =>
    link(`/settings/${name}`, label, { "aria-current": name === open && "page" }),
  );
  const { element, load } = region(signal);
  /** @returns {Promise<void>} */
  const reload = () => load(async () => TABS.get(open)?.[1](reload) ?? empty("There is no such page"));
  reload();
  return [
    pageHeader("Settings", `Who can reach the tenant ${session?.tenant}, and what its agents can use.`),
    h("nav", { class: "settings-tabs", "aria-label": "Settings" }, tabs),
    element,
  ];
}
