import { h } from "../lib/dom.js";

/**
 * @typedef {object} Series
 * @property {string} name
 * @property {(number | null)[]} values
 */

/** @param {number} peak Rounded up to a number whose half is also round. */
function axisTop(peak) {
  const magnitude = 10 ** Math.floor(Math.log10(peak || 1));
  return ([2, 4, 6, 8].find((factor) => factor * magnitude >= peak) ?? 10) * magnitude;
}

/**
 * Columns over time. A later series is drawn in front of an earlier one, so give the larger first.
 * @param {string[]} labels One for each column.
 * @param {Series[]} series
 * @param {(value: number) => string} format
 */
export function columnChart(labels, series, format) {
  const peak = Math.max(0, ...series[0].values.map(Number));
  const top = axisTop(peak);
  const columns = labels.map((label, index) => {
    const readings = series.map(
      ({ name, values }) => `${name}: ${values[index] === null ? "none" : format(values[index])}`,
    );
    const bars = series.map(({ values }) => h("i", { "--share": Number(values[index]) / top }));
    return h("div", "column", bars, h("span", "reading", [label, ...readings].join("\n")));
  });
  const description = peak
    ? `${series[0].name} peaked at ${format(peak)}, ${labels[series[0].values.indexOf(peak)]}`
    : "None in this period";
  const ticks = [labels[0], labels[labels.length >> 1], labels.at(-1)];
  return h(
    "div",
    { class: "chart", role: "img", "aria-label": description },
    h(
      "div",
      "y-axis",
      [top, top / 2, 0].map((value) => h("span", {}, peak > 0 && format(value))),
    ),
    h("div", "plot", peak ? columns : h("p", {}, description)),
    h(
      "div",
      "x-axis",
      ticks.map((label) => h("span", {}, label)),
    ),
  );
}

/** @param {Series[]} series */
export function legend(series) {
  return (
    series.length > 1 &&
    h(
      "div",
      "legend",
      series.map(({ name }) => h("span", {}, name)),
    )
  );
}
