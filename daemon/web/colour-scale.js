// A picture's colour bar and its ticks, and the marks for what lies outside a fixed range.

/** @import { Options, Pair } from "./types.js" */
/** @import { Unit } from "./format.js" */
import { axis, tickText } from "./chart.js";
import { h } from "./dom.js";
import { figure, height } from "./format.js";

/** A picture's palette has so many colours for values, and then one for no data. */
const COLOURS = 255;

/** For what is below a fixed range and above it. No palette has anything like them. */
const OUTSIDE_RGB = [[0, 255, 255], [255, 0, 255]];

/** As shares of the bar: the least between two ticks, and between a tick and an end. */
const TICK_SPACING = 0.13, END_SPACING = 0.1;

/** So many marks at most span a map, so that each is large enough to see. */
const MARKS_ACROSS = 256;

/**
 * A PNG's palette, in place, as red, green and blue bytes.
 * @param {ArrayBuffer} png
 */
function paletteOf(png) {
  const view = new DataView(png), PLTE = 0x504c5445;
  let at = 8;
  while (view.getUint32(at + 4) !== PLTE) at += 12 + view.getUint32(at);
  return new Uint8Array(png, at + 8, view.getUint32(at));
}

/** @param {Uint8Array} bytes */
function crc32(bytes) {
  let crc = ~0;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = crc >>> 1 ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc >>> 0;
}

/**
 * The range to ask the daemon for, so that only values outside this one get its first or last colour.
 * @param {Pair} range
 */
export function widened([low, high]) {
  const step = (high - low) / (COLOURS - 2) * 1.0001; // a value that is at an end is inside
  return [low - step, high + step];
}

/**
 * Gives a picture on a widened range the colours for what is outside.
 * @param {ArrayBuffer} png
 */
export function markEnds(png) {
  const palette = paletteOf(png), { byteOffset: start, length } = palette;
  palette.set(OUTSIDE_RGB[0]);
  palette.set(OUTSIDE_RGB[1], 3 * (COLOURS - 1));
  new DataView(png).setUint32(start + length, crc32(new Uint8Array(png, start - 4, length + 4)));
}

/**
 * A coarser layer of the marks, since a lone pixel of a large map is smaller than the screen's.
 * @param {HTMLCanvasElement} picture
 */
export function outsideMarks(picture) {
  const { width, height } = picture, cell = Math.max(width, height) / MARKS_ACROSS;
  const image = cell > 1 && picture.getContext("2d")?.getImageData(0, 0, width, height);
  if (!image) return null;
  const marks = new ImageData(Math.ceil(width / cell), Math.ceil(height / cell));
  const [from, to] = [image, marks].map(({ data }) => new Uint32Array(data.buffer));
  const [below, above] = new Uint32Array(
    Uint8Array.from(OUTSIDE_RGB.flatMap((rgb) => [...rgb, 255])).buffer,
  );
  for (let i = 0; i < from.length; i++) {
    if (from[i] !== below && from[i] !== above) continue;
    const row = Math.floor((Math.floor(i / width) + 0.5) * marks.height / height);
    to[row * marks.width + Math.floor((i % width + 0.5) * marks.width / width)] = from[i];
  }
  const layer = h("canvas", { class: "marks", width: marks.width, height: marks.height });
  layer.getContext("2d")?.putImageData(marks, 0, 0);
  return layer;
}

/**
 * @param {Pair} range
 * @param {Pair} extremes Of the whole map.
 * @param {Unit} unit
 */
export function outsideKey([low, high], [least, most], unit) {
  /** @type {(end: 0 | 1, words: string) => HTMLElement} */
  const entry = (end, words) => {
    const swatch = h("i");
    swatch.style.background = `rgb(${OUTSIDE_RGB[end]})`;
    return h("span", {}, swatch, words);
  };
  return h(
    "p",
    { class: "outside" },
    most > high && entry(1, `Above the range, up to ${height(most, unit)}`),
    least < low && entry(0, `Below the range, down to ${height(least, unit)}`),
  );
}

/**
 * The bar is drawn from the picture's own palette, so the two cannot differ.
 * @param {ArrayBuffer} png
 * @param {number} spare How many colours at each end are not on the scale.
 */
function colourBar(png, spare) {
  const palette = paletteOf(png), count = COLOURS - 2 * spare, image = new ImageData(1, count);
  for (let i = 0; i < count; i++) {
    const at = 3 * (spare + i);
    image.data.set([...palette.subarray(at, at + 3), 255], 4 * (count - 1 - i));
  }
  const canvas = h("canvas", { width: 1, height: count });
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  return canvas;
}

/**
 * Each label has its share of the way up the bar. An equalised scale is not linear, so it is
 * labelled only where the daemon says what its values are.
 * @param {number[]} levels At even steps along the bar.
 * @param {Options[string]} scale
 * @returns {[number, string][]} From the bottom up.
 */
function labelsOf(levels, scale) {
  const low = levels[0], high = levels[levels.length - 1], span = high - low;
  const offset = Math.abs(low + high) / 2 / span;
  const digits = 3 + (span > 0 && offset > 1 ? Math.min(Math.ceil(Math.log10(offset)), 9) : 0);
  const text = (/** @type {number} */ level) =>
    scale === "fixed" && level === Number(level.toPrecision(6))
      ? tickText(level)
      : figure(Math.abs(level) < 1e-9 * span ? 0 : level, digits);
  if (scale === "equalized") {
    return levels.map((level, i) => [i / (levels.length - 1), text(level)]);
  }
  const ticks = span > 0 ? axis([low, high], 0, 1, TICK_SPACING, {}).ticks : [];
  /** @type {[number, string][]} */
  const round = ticks.map((tick) => [(tick - low) / span, tickText(tick)]);
  const [below, above] = scale === "percentile" ? ["≤ ", "≥ "] : ["", ""];
  return [
    [0, below + text(low)],
    ...round.filter(([share]) => share >= END_SPACING && share <= 1 - END_SPACING),
    [1, above + text(high)],
  ];
}

/**
 * @param {ArrayBuffer} png
 * @param {number[]} levels As the daemon gives them.
 * @param {Options[string]} scale The daemon's, or "fixed".
 * @param {Unit} unit
 */
export function colourScale(png, levels, scale, unit) {
  const inUnit = levels.map((level) => Number((level / unit.nm).toPrecision(14)));
  const labels = labelsOf(inUnit, scale).reverse();
  const ticks = labels.map(([share, text]) => {
    const tick = h("span", { class: share % 1 === 0 && scale !== "fixed" && "end" }, text);
    tick.style.top = `${100 * (1 - share)}%`;
    return tick;
  });
  return {
    span: `from ${labels[labels.length - 1][1]} to ${labels[0][1]} ${unit.name}`,
    element: h(
      "figcaption",
      {},
      h("b", {}, unit.name),
      h("div", { class: "scale" }, colourBar(png, Number(scale === "fixed")), h("div", {}, ticks)),
    ),
  };
}
