const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {number} number */
export function count(number) {
  return number < 10_000 ? number.toLocaleString("en") : COMPACT.format(number);
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function plural(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} amount In whatever currency the models' prices were given. */
export function money(amount) {
  const digits = amount < 1 ? { maximumSignificantDigits: 3 } : { minimumFractionDigits: 2, maximumFractionDigits: 2 };
  return amount.toLocaleString("en", digits);
}

/** @param {string} name Such as `order_number` or `orderNumber`. */
export function inWords(name) {
  return name
    .replace(/(?<=[a-z])[A-Z](?=[a-z])/g, (initial) => ` ${initial.toLowerCase()}`)
    .replaceAll("_", " ")
    .trim();
}

/** @param {string} text */
export function capitalized(text) {
  return text.replace(/^./, (first) => first.toUpperCase());
}

/** @param {number} ms */
export function duration(ms) {
  return ms < 1000 ? `${Number(ms.toPrecision(ms < 10 ? 2 : 3))} ms` : `${(ms / 1000).toFixed(1)} s`;
}

/** @param {string} id Its start is a timestamp, so its end tells it from its neighbours. */
export function shortId(id) {
  return id.replace(/_.+(.{8})$/, "_…$1");
}

/** @param {string | null} party An agent, or one of the two ends of a crossing that are not agents. */
export function partyName(party) {
  return party === "human" ? "Desk" : (party ?? "Outside");
}

/** @param {unknown} value */
export function asText(value) {
  return typeof value === "string" ? value : JSON.stringify(value, null, 1).replace(/\n */g, " ");
}
