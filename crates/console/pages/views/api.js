import { filtered } from "../components/filters.js";
import { card, disclosure, pageHeader } from "../components/layout.js";
import { bodyFields, schemaField } from "../components/schema.js";
import { empty } from "../components/states.js";
import { badge, code, prose } from "../components/text.js";
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";

/** @type {Record<string, string>} */
const METHOD_TONES = { get: "accent", post: "good", put: "warn", patch: "warn", delete: "bad" };
/** The groups that a frontend needs come first. */
const FIRST_GROUPS = ["conversations", "escalations", "traces"];

/** @param {Json[] | undefined} security */
function access(security = []) {
  const ways = security
    .flatMap(Object.entries)
    .map(([scheme, roles]) => (scheme === "token" ? "conversation token" : [...roles, scheme].join(" ")));
  return ways.length ? `Credential: ${ways.join(", or ")}.` : "It needs no credential.";
}

/**
 * @param {Json} operation
 * @param {Json} schemas
 */
function operationDetails(
  { method, path, summary, description, security, parameters, requestBody, responses },
  schemas,
) {
  const line = [badge(method.toUpperCase(), METHOD_TONES[method]), code(path), h("span", "muted", prose(summary))];
  return disclosure("fold operation", line, () => [
    description && h("p", {}, prose(description)),
    h("p", "muted", access(security)),
    ["path", "query", "header"].map((place) => {
      /** @type {any[]} */
      const here = (parameters ?? []).filter((/** @type {Json} */ parameter) => parameter.in === place);
      return (
        here.length > 0 && [h("h3", {}, `In the ${place}`), here.map((parameter) => schemaField(parameter, schemas))]
      );
    }),
    requestBody && [h("h3", {}, "Body"), bodyFields(requestBody.content, schemas)],
    h("h3", {}, "Responses"),
    Object.entries(responses).map(([status, { description, content }]) => {
      const line = [code(status === "default" ? "error" : status), h("span", "description", prose(description))];
      return content
        ? disclosure("schema", line, () => bodyFields(content, schemas))
        : h("div", "schema", h("div", {}, line));
    }),
  ]);
}

/** @param {Record<string, string>} filters */
async function reference({ q }) {
  const { paths, components } = await get("/openapi.json");
  /** @type {Map<string, HTMLElement[]>} */
  const groups = new Map(FIRST_GROUPS.map((name) => [name, []]));
  for (const [path, methods] of Object.entries(paths)) {
    for (const [method, operation] of Object.entries(methods)) {
      const [name] = operation.tags;
      if (!`${method} ${path} ${operation.summary}`.toLowerCase().includes(q.toLowerCase())) continue;
      groups.set(name, [
        ...(groups.get(name) ?? []),
        operationDetails({ method, path, ...operation }, components.schemas),
      ]);
    }
  }
  const cards = [...groups].flatMap(([name, operations]) =>
    operations.length ? card(name[0].toUpperCase() + name.slice(1), operations) : [],
  );
  return cards.length ? cards : empty("No operation matches", "Search by method, path or summary.");
}

/** @param {Visit} visit */
export function apiPage({ signal }) {
  const { bar, results } = filtered(signal, [{ name: "q", label: "Search operations" }], reference);
  const lead = [
    prose("Send `Authorization: Bearer KEY`. The same is in "),
    h("a", { href: "/openapi.json" }, "openapi.json"),
    ".",
  ];
  return [pageHeader("API", lead, bar), results];
}
