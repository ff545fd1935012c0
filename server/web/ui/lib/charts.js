import { h, region } from "./dom.js";
import { clock, size } from "./format.js";
import { card } from "./parts.js";

const longestSpan = 300_000;
const shortestSpan = 30_000;
const longestGap = 5000;

/** Adds `{ time, ... }` to a history, which keeps five minutes. */
export function record(history, sample) {
  if (history.at(-1)?.time === sample.time) return;
  // Nothing is known of the time when nobody looked, so the lines break there.
  if (sample.time - history.at(-1)?.time > longestGap) history.push({ time: sample.time - 1 });
  history.push(sample);
  while (history[0].time < sample.time - longestSpan) history.shift();
}

/** How fast a counter grew between two samples. It can start again, as after a restart. */
export const growth = (now, before, seconds) => (now >= before && seconds > 0 ? (now - before) / seconds : null);

// A canvas knows nothing of the style sheet's variables.
function colour(name, opacity = 1) {
  const probe = document.body.appendChild(h("span", { hidden: true }));
  probe.style.color = `var(--${name})`;
  const [red, green, blue] = getComputedStyle(probe).color.match(/[\d.]+/g);
  probe.remove();
  return `rgba(${red}, ${green}, ${blue}, ${opacity})`;
}

const tones = ["first", "second"];

const isAlone = ({ dataset, dataIndex }) =>
  [-1, 1].every((step) => (dataset?.data[dataIndex + step]?.y ?? null) === null);

function optionsFor(format, history, highest) {
  const end = history.at(-1)?.time ?? Date.now();
  const span = Math.max(end - (history[0]?.time ?? end), shortestSpan);
  const step = span <= 60_000 ? 15_000 : span <= 150_000 ? 30_000 : 60_000;
  const ticks = { color: colour("muted"), font: { family: getComputedStyle(document.body).fontFamily, size: 11 } };
  const labelled = (axis) => {
    axis.ticks = [];
    for (let value = Math.ceil(axis.min / step) * step; value <= axis.max; value += step) axis.ticks.push({ value });
  };
  // Sizes are round in powers of two.
  const stepSize = format === size && highest > 0 ? 2 ** Math.ceil(Math.log2(highest / 3)) : undefined;
  return {
    animation: false,
    maintainAspectRatio: false,
    parsing: false,
    interaction: { mode: "index", intersect: false },
    elements: {
      point: { radius: (point) => (isAlone(point) ? 1.5 : 0) },
      line: { borderWidth: 1.75, cubicInterpolationMode: "monotone" },
    },
    scales: {
      x: {
        type: "linear",
        min: end - span,
        max: end,
        afterBuildTicks: labelled,
        grid: { display: false, drawBorder: false },
        ticks: { ...ticks, callback: clock, maxRotation: 0, align: "inner", autoSkipPadding: 16 },
      },
      y: {
        min: 0,
        max: highest > 0 ? undefined : 1,
        grid: { color: colour("line"), drawBorder: false, drawTicks: false },
        ticks: {
          ...ticks,
          callback: (value) => (highest > 0 || value === 0 ? format(value) : ""),
          maxTicksLimit: 4,
          padding: 8,
          stepSize,
        },
      },
    },
    plugins: {
      legend: { display: false },
      tooltip: {
        callbacks: {
          title: ([point]) => clock(point.parsed.x),
          label: ({ dataset, parsed }) => ` ${dataset.label}: ${format(parsed.y)}`,
        },
      },
    },
  };
}

/** A card with one or two lines. `series` gives the label of each field of the samples that it draws. */
export function chartCard(page, title, series, format) {
  const canvas = h("canvas", { role: "img", "aria-label": `${title} over the last few minutes` });
  const legend = region();
  const element = card(title, legend, h("div.chart", canvas));
  let chart;
  page.onLeave(() => chart?.destroy());

  element.draw = (history) => {
    const datasets = Object.entries(series).map(([field, label], index) => ({
      label,
      data: history.map((sample) => ({ x: sample.time, y: sample[field] ?? null })),
      borderColor: colour(tones[index]),
      backgroundColor: colour(tones[index], 0.1),
      fill: index === 0,
      order: -index,
    }));
    const entry = ({ label, data }, index) =>
      h("span", h("i", { class: tones[index] }), h("span.muted", label), h("b", format(data.at(-1)?.y)));
    legend.show(h("div.legend", datasets.map(entry)));

    chart ??= new globalThis.Chart(canvas, { type: "line" });
    chart.data.datasets = datasets;
    chart.options = optionsFor(format, history, Math.max(...datasets.flatMap(({ data }) => data.map(({ y }) => y))));
    chart.update();
  };
  return element;
}

/** Remembers the depths of the rows on a page, and draws each as a small line. */
export class Sparklines {
  static #length = 30;
  #depths = new Map();
  #time;

  add(time, rows) {
    const isNew = time !== this.#time;
    this.#time = time;
    const extended = (row) => {
      const known = this.#depths.get(Sparklines.#name(row));
      return known && !isNew ? known : [...(known ?? [row.depth]), row.depth].slice(-Sparklines.#length);
    };
    this.#depths = new Map(rows.map((row) => [Sparklines.#name(row), extended(row)]));
  }

  of(row) {
    const depths = this.#depths.get(Sparklines.#name(row));
    const [lowest, highest] = [Math.min(...depths), Math.max(...depths)];
    const y = (depth) => (highest === lowest ? 11 : 20 - (18 * (depth - lowest)) / (highest - lowest));
    const points = depths.map((depth, index) => `${(96 * index) / (depths.length - 1)},${y(depth)}`).join(" ");
    return h(
      "svg.sparkline",
      { class: highest === lowest && "flat", viewBox: "0 0 96 22", "aria-hidden": "true" },
      h("polyline", { points }),
    );
  }

  static #name = ({ db, key }) => JSON.stringify([db, key]);
}
