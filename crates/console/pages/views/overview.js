import { columnChart, legend } from "../components/chart.js";
import { filtered, projectFilter } from "../components/filters.js";
import { card, disclosure, pageHeader, scroller, table } from "../components/layout.js";
import { empty } from "../components/states.js";
import { withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, duration, money } from "../lib/format.js";
import { link } from "../lib/navigation.js";
import { PERIOD_FILTER, usageOver } from "../lib/periods.js";
import { keptOpen } from "../lib/place.js";

/** @typedef {Record<string, (totals: Totals) => number | null>} Readings The first is the chart's headline. */

/** @typedef {[path: string, filters: Query]} Rows The list that has a row for each thing that a figure counts. */

/** @type {Rows} */
const TURNS = ["/traces/turns", {}];
/** @type {Rows} */
const HANDOFFS = ["/traces", { type: "handoff,delegate_start", outcome: "success" }];
/** @type {Rows} */
const MODEL_CALLS = ["/traces", { type: "llm_call" }];

/** @type {{title: string, readings: Readings, rows: Rows, format?: (value: number) => string, tone?: string}[]} */
const CHARTS = [
  {
    title: "Conversations",
    readings: { Conversations: (totals) => totals.conversations },
    rows: ["/conversations", {}],
  },
  // Usage counts a conversation's start as a turn, and no page does.
  { title: "Turns", readings: { Turns: (totals) => Number(totals.turns) - Number(totals.conversations) }, rows: TURNS },
  {
    title: "Not understood",
    readings: { "Not understood": (totals) => totals.not_understood },
    rows: ["/traces/turns", { outcome: "not_understood" }],
    tone: "warn",
  },
  {
    title: "Errors",
    readings: { Errors: (totals) => totals.errors },
    rows: ["/traces/turns", { outcome: "error" }],
    tone: "bad",
  },
  { title: "Handoffs", readings: { Handoffs: (totals) => totals.handoffs }, rows: HANDOFFS },
  {
    title: "Failed handoffs",
    readings: { "Failed handoffs": (totals) => totals.failed_handoffs },
    rows: ["/traces", { type: "handoff_completed", outcome: "error,timeout,rejected,blocked" }],
    tone: "bad",
  },
  {
    title: "Escalations",
    readings: { Escalations: (totals) => totals.escalations },
    rows: ["/traces", { type: "escalation" }],
    tone: "warn",
  },
  {
    title: "Turn latency, p95",
    readings: { p95: (totals) => totals.turn_ms_p95, Median: (totals) => totals.turn_ms_p50 },
    rows: TURNS,
    format: duration,
  },
  { title: "Model calls", readings: { "Model calls": (totals) => totals.model_calls }, rows: MODEL_CALLS },
  {
    title: "Tokens",
    readings: {
      Tokens: (totals) => Number(totals.input_tokens) + Number(totals.output_tokens),
      Output: (totals) => totals.output_tokens,
    },
    rows: MODEL_CALLS,
  },
];
/** @type {(typeof CHARTS)[number]} */
const COST = { title: "Cost", readings: { Cost: (totals) => totals.cost }, rows: MODEL_CALLS, format: money };

/** @type {Intl.DateTimeFormatOptions} The server's days are UTC days. */
const DAY = { month: "short", day: "numeric", timeZone: "UTC" };
/** @type {Intl.DateTimeFormatOptions} */
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };

/**
 * @param {Rows} rows
 * @param {Query} scope The project and the period.
 * @param {Child} content
 */
function linkToRows([path, filters], scope, content) {
  return link(withQuery(path, { ...filters, ...scope }), content);
}

/**
 * @param {Totals} totals
 * @param {(typeof CHARTS)[number]} chart
 * @param {Query} scope
 */
function figures(totals, { readings, rows, format = count }, scope) {
  return Object.values(readings)
    .map((read) => read(totals))
    .map((value) => (value === null ? "–" : linkToRows(rows, scope, format(value))));
}

/**
 * @param {Traffic[]} routes
 * @param {Query} scope
 */
function routeBars(routes, scope) {
  if (!routes.length) return empty("No handoffs in this period", link("/playground", "Start a conversation"));
  const bars = routes.map(({ from, to, count: taken }) =>
    h(
      "li",
      {},
      linkToRows(HANDOFFS, { agent: from, to, ...scope }, `${from} → ${to}`),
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
  const scope = { project, since: usage.total.start, until: usage.until };
  const shown = usage.total.cost === null ? CHARTS : [...CHARTS, COST];
  const charts = shown.map((chart) => {
    const series = Object.entries(chart.readings).map(([name, read]) => ({ name, values: usage.steps.map(read) }));
    const headline = h("p", "headline", figures(usage.total, chart, scope)[0]);
    const plot = columnChart(labels, series, chart.format ?? count);
    return card(chart.title, h("div", `measure ${chart.tone ?? ""}`, headline, legend(series), plot));
  });
  const asTable = () =>
    table(
      ["From", ...shown.flatMap(({ readings }) => Object.keys(readings))],
      usage.steps.map((totals, index) => {
        const step = { project, since: totals.start, until: usage.steps[index + 1]?.start ?? usage.until };
        return [labels[index], ...shown.flatMap((chart) => figures(totals, chart, step))];
      }),
    );
  return [
    h("div", "measures", charts),
    card("Handoffs by route", routeBars(usage.routes, scope)),
    h("div", "card", keptOpen(disclosure("fold", "The charts as a table", asTable), "table")),
  ];
}

/** @param {Visit} visit */
export function overviewPage({ signal }) {
  const { bar, results } = filtered(signal, [projectFilter(), PERIOD_FILTER], dashboard);
  return [
    pageHeader("Overview", "How your agents are doing. Each figure opens the rows that it counts.", bar),
    results,
  ];
}
