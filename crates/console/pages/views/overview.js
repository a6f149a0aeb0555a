import { columnChart, legend } from "../components/chart.js";
import { filtered, projectFilter } from "../components/filters.js";
import { card, disclosure, pageHeader, scroller, table } from "../components/layout.js";
import { empty } from "../components/states.js";
import { withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, duration, money } from "../lib/format.js";
import { link } from "../lib/navigation.js";
import { PERIOD_FILTER, usageOver } from "../lib/periods.js";

/** @typedef {Record<string, (totals: Totals) => number | null>} Readings The first is the chart's headline. */

/** @type {{title: string, readings: Readings, format?: (value: number) => string, tone?: string}[]} */
const CHARTS = [
  { title: "Conversations", readings: { Conversations: (totals) => totals.conversations } },
  { title: "Turns", readings: { Turns: (totals) => totals.turns } },
  { title: "Handoffs", readings: { Handoffs: (totals) => totals.handoffs } },
  { title: "Escalations", readings: { Escalations: (totals) => totals.escalations }, tone: "warn" },
  { title: "Errors", readings: { Errors: (totals) => totals.errors }, tone: "bad" },
  {
    title: "Turn latency, p95",
    readings: { p95: (totals) => totals.turn_ms_p95, Median: (totals) => totals.turn_ms_p50 },
    format: duration,
  },
  { title: "Model calls", readings: { "Model calls": (totals) => totals.model_calls } },
  {
    title: "Tokens",
    readings: {
      Tokens: (totals) => Number(totals.input_tokens) + Number(totals.output_tokens),
      Output: (totals) => totals.output_tokens,
    },
  },
];
/** @type {(typeof CHARTS)[number]} */
const COST = { title: "Cost", readings: { Cost: (totals) => totals.cost }, format: money };

/** @type {Intl.DateTimeFormatOptions} The server's days are UTC days. */
const DAY = { month: "short", day: "numeric", timeZone: "UTC" };
/** @type {Intl.DateTimeFormatOptions} */
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };

/**
 * @param {Totals} totals
 * @param {(typeof CHARTS)[number]} chart
 */
function figures(totals, { readings, format = count }) {
  return Object.values(readings)
    .map((read) => read(totals))
    .map((value) => (value === null ? "–" : format(value)));
}

/**
 * @param {Usage} usage
 * @param {string} project
 */
function routeBars({ routes, total }, project) {
  if (!routes.length) return empty("No handoffs in this period", link("/playground", "Start a conversation"));
  const bars = routes.map(({ from, to, count: taken }) =>
    h(
      "li",
      {},
      link(withQuery("/traces", { project, agent: from, to, since: total.start }), `${from} → ${to}`),
      h("i", { "--share": taken / routes[0].count }),
      h("strong", {}, count(taken)),
    ),
  );
  return scroller("Routes", h("ol", "route-bars", bars));
}

/** @param {Record<string, string>} filters */
async function dashboard({ period, project }) {
  const usage = await usageOver(period, project);
  const labels = usage.steps.map(({ start }) =>
    new Date(start).toLocaleString(undefined, usage.step === "day" ? DAY : CLOCK),
  );
  const shown = usage.total.cost === null ? CHARTS : [...CHARTS, COST];
  const charts = shown.map((chart) => {
    const series = Object.entries(chart.readings).map(([name, read]) => ({ name, values: usage.steps.map(read) }));
    const headline = h("p", "headline", figures(usage.total, chart)[0]);
    const plot = columnChart(labels, series, chart.format ?? count);
    return card(chart.title, h("div", `measure ${chart.tone ?? ""}`, headline, legend(series), plot));
  });
  const asTable = () =>
    table(
      ["From", ...shown.flatMap(({ readings }) => Object.keys(readings))],
      usage.steps.map((totals, index) => [labels[index], ...shown.flatMap((chart) => figures(totals, chart))]),
    );
  return [
    h("div", "measures", charts),
    card("Handoffs by route", routeBars(usage, project)),
    h("div", "card", disclosure("fold", "The charts as a table", asTable)),
  ];
}

/** @param {Visit} visit */
export function overviewPage({ signal }) {
  const { bar, results } = filtered(signal, [projectFilter(), PERIOD_FILTER], dashboard);
  return [pageHeader("Overview", "How your agents are doing.", bar), results];
}
