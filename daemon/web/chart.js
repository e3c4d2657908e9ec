// Lines and histograms, drawn at the size that they are given.

import { fill, h, svg } from "./dom.js";

/**
 * @typedef {object} Chart
 * @property {string} title For those who cannot see it.
 * @property {number[]} x
 * @property {(number | null)[]} y A null breaks the line.
 * @property {string} xLabel
 * @property {string} yLabel
 * @property {"line" | "dots" | "bars"} [style]
 * @property {boolean} [log] Both axes.
 * @property {number[]} [limits] Drawn across it.
 * @property {number[]} [xLimits] Drawn upright.
 * @property {number[]} [guides] Lines across it that are no tolerance.
 * @property {number} [binWidth] Of bars that count things.
 * @property {{at: number, href: string, title: string}[]} [circled] These points become links.
 * @property {boolean[]} [failed] These dots become crosses.
 * @property {boolean[]} [doubted] And these, unless they failed, become rings.
 */

/**
 * @param {number[]} values
 * @param {number} from In pixels.
 * @param {number} to
 * @param {number} spacing The least between ticks, in pixels.
 * @param {{log?: boolean, margin?: number, whole?: boolean}} kind
 */
export function axis(values, from, to, spacing, { log = false, margin = 0, whole = false }) {
  const warp = log ? Math.log10 : Number,
    warped = values.map((value) => warp(value)).filter(Number.isFinite);
  let low = warped.length ? Math.min(...warped) : 0, high = warped.length ? Math.max(...warped) : 1;
  const room = high - low > 1e-9 * Math.abs(high)
    ? margin * (high - low)
    : Math.abs(high) / 20 || 1;
  low = low >= 0 && !log ? Math.max(low - room, 0) : low - room, high += room;
  const least = Math.max((high - low) * spacing / Math.abs(to - from), log || whole ? 1 : 0);
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = decade * ([1, 2, 5].find((multiple) => multiple * decade >= least) ?? 10);
  const first = Math.ceil(low / step), count = Math.floor(high / step) - first + 1;
  const ticks = Array.from({ length: count }, (_, i) => (first + i) * step);
  return {
    ticks: log ? ticks.map((power) => 10 ** power) : ticks,
    at: (/** @type {number} */ value) => from + (to - from) * (warp(value) - low) / (high - low),
  };
}

/** @param {number} value */
export function tickText(value) {
  const short = Number(value.toPrecision(10)), size = Math.abs(short);
  return (size !== 0 && (size < 1e-3 || size >= 1e6) ? short.toExponential() : String(short))
    .replace(/^-/, "−");
}

/**
 * @param {Chart} chart
 * @param {(value: number) => number} x
 * @param {(value: number) => number} y
 */
function marks(chart, x, y) {
  const points = chart.x.map((value, i) => [x(value), y(chart.y[i] ?? NaN)]);
  const drawn = (/** @type {number} */ i) => i >= 0 && points[i].every(Number.isFinite);
  const path = (/** @type {string} */ kind, /** @type {(i: number) => string | false} */ piece) =>
    svg("path", { class: kind, d: points.map((_, i) => drawn(i) && piece(i) || "").join("") });
  if (chart.style === "bars") {
    const bars = path("bar", (i) => `M${points[i]}V${y(0)}`);
    const width = chart.binWidth ?? chart.x[1] - chart.x[0];
    bars.setAttribute("stroke-width", String(Math.max(0.9 * (x(width) - x(0)), 1) || 20));
    return [bars];
  }
  const line = path("line", (i) => `${drawn(i - 1) ? "L" : "M"}${points[i]}`);
  return chart.style !== "dots" ? [line] : [
    line,
    path("dot", (i) => !chart.failed?.[i] && !chart.doubted?.[i] && `M${points[i]}h0`),
    path(
      "ring",
      (i) =>
        !chart.failed?.[i] && Boolean(chart.doubted?.[i]) &&
        `M${points[i]}m-4,0a4,4 0 1 0 8,0a4,4 0 1 0 -8,0`,
    ),
    path("cross", (i) => Boolean(chart.failed?.[i]) && `M${points[i]}m-4,-4l8,8m0,-8l-8,8`),
    ...(chart.circled ?? []).map(({ at, href, title }) =>
      svg(
        "a",
        { href },
        svg("title", {}, title),
        svg("circle", { cx: points[at][0], cy: points[at][1], r: 10 }),
      )
    ),
  ];
}

/**
 * @param {Chart} chart
 * @param {number} width
 * @param {number} height
 */
function draw(chart, width, height) {
  const { log, style, limits = [], xLimits = [], guides = [], binWidth = 0 } = chart,
    [right, top, bottom] = [width - 14, 24, height - 38];
  const heights = [
    ...chart.y.map((value) => value ?? NaN),
    ...limits,
    ...guides,
    ...style === "bars" ? [0] : [],
  ];
  const y = axis(heights, bottom, top, 20, { log, margin: 0.08, whole: binWidth > 0 });
  const left = 12 + 7.5 * Math.max(3, ...y.ticks.map((tick) => tickText(tick).length));
  const widths = binWidth
    ? [chart.x[0] - binWidth / 2, chart.x[chart.x.length - 1] + binWidth / 2]
    : [];
  const x = axis([...chart.x, ...widths, ...xLimits], left, right, 60, {
    log,
    margin: style === "bars" ? 0.02 : 0,
    whole: style === "dots",
  });
  const text = (
    /** @type {string} */ words,
    /** @type {number} */ x,
    /** @type {number} */ y,
    anchor = "middle",
  ) => svg("text", { x, y, "text-anchor": anchor }, words);
  const dashed = [...limits, ...xLimits];
  return svg(
    "svg",
    { width, height, role: chart.circled ? "group" : "img", "aria-label": chart.title },
    y.ticks.flatMap((
      tick,
    ) => [
      svg("path", { class: "grid", d: `M${left},${y.at(tick)}H${right}` }),
      text(tickText(tick), left - 6, y.at(tick) + 4, "end"),
    ]),
    x.ticks.flatMap((
      tick,
    ) => [
      svg("path", { class: "grid", d: `M${x.at(tick)},${top}V${bottom}` }),
      text(tickText(tick), x.at(tick), bottom + 16),
    ]),
    text(chart.xLabel, (left + right) / 2, height - 4),
    text(chart.yLabel, 0, 12, "start"),
    limits.map((limit) => svg("path", { class: "limit", d: `M${left},${y.at(limit)}H${right}` })),
    guides.map((guide) => svg("path", { class: "guide", d: `M${left},${y.at(guide)}H${right}` })),
    dashed.length > 0 &&
      text(
        `dashed: limit ${
          dashed.map((limit) => tickText(Number(limit.toPrecision(6)))).join(" and ")
        }`,
        right,
        12,
        "end",
      ),
    marks(chart, x.at, y.at),
    xLimits.map((limit) => svg("path", { class: "limit", d: `M${x.at(limit)},${top}V${bottom}` })),
  );
}

/** @param {Chart} chart */
export function plot(chart) {
  const element = h("div", { class: "chart" });
  const observer = new ResizeObserver(() => {
    if (!element.isConnected) observer.disconnect();
    else if (element.clientWidth > 100) {
      fill(element, draw(chart, element.clientWidth, element.clientHeight));
    }
  });
  observer.observe(element);
  return element;
}
