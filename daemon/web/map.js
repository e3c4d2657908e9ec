// A map's picture, with its ruler and its colour scale.

/** @import { Grid, Options, Pair, Result } from "./types.js" */
/** @import { Unit } from "./format.js" */
import { request, route } from "./api.js";
import { colourScale, markEnds, outsideKey, outsideMarks, widened } from "./colour-scale.js";
import constants from "./constants.js";
import { h, note } from "./dom.js";
import { gridOfView } from "./views.js";

const SMALL_MAP_SIDE = 256;
export const USUAL_SIDE = 1024, LARGEST_SIDE = Number(constants.map.size.max);

/**
 * A round length, of up to a third of what is in view.
 * @param {Grid & {pitchUnit?: string}} grid `pitchUnit` is for one whose pitch is not in mm.
 */
export function ruler({ width, pixel_mm, pitchUnit = "mm" }, zoom = 1) {
  const whole = width * (pixel_mm ?? 1) / zoom, decade = 10 ** Math.floor(Math.log10(whole / 3));
  const length = decade * ([5, 2].find((multiple) => multiple * decade <= whole / 3) ?? 1);
  const element = h(
    "div",
    { class: "ruler" },
    `${Number(length.toPrecision(1))} ${pixel_mm ? pitchUnit : "px"}`,
  );
  element.style.width = `${100 * length / whole}%`;
  return element;
}

/**
 * The longer side of the smallest picture that shows every pixel. A picture's own are square.
 * @param {Grid} grid
 */
export function fullSide({ width, height, pixel_aspect }) {
  return Math.ceil(Math.max(width, height * pixel_aspect) / Math.min(pixel_aspect, 1));
}

/**
 * @param {string} path
 * @param {Options} options
 */
async function fetchPicture(path, options) {
  const response = await request(`${path}/map`, { ...options, format: "png" });
  return {
    png: await response.arrayBuffer(),
    levels: (response.headers.get("Flatd-Levels") ?? "").split(",").map(Number),
    isSmallMap: response.headers.has("Flatd-Small-Map"),
  };
}

/**
 * A picture on a fixed range, with what lies outside it marked. If anything does, the picture has
 * every pixel, since a reduction could average a spike back into the range.
 * @param {string} path
 * @param {Options} options
 * @param {Pair} range
 * @param {number} full The size that has every pixel.
 */
async function fetchOnRange(path, options, [low, high], full) {
  const plain = await fetchPicture(path, { ...options, palette: null, scale: null, size: 1 });
  /** @type {Pair} */
  const extremes = [Math.min(...plain.levels), Math.max(...plain.levels)];
  const exceeded = extremes[0] < low || extremes[1] > high;
  const picture = await fetchPicture(path, {
    ...options,
    scale: null,
    range: String(widened([low, high])),
    size: exceeded && !plain.isSmallMap ? full : options.size,
  });
  markEnds(picture.png);
  return { ...picture, levels: [low, high], extremes: exceeded ? extremes : null };
}

/**
 * @param {string} path Of a measurement, or of a flat.
 * @param {Grid} grid
 * @param {Options} options
 * @param {Unit} unit
 * @param {Pair | null} [fixed] The ends of the colour scale.
 */
export async function mapFigure(path, grid, options, unit, largest = USUAL_SIDE, fixed = null) {
  const full = Math.min(fullSide(grid), LARGEST_SIDE),
    asked = { ...options, size: Math.min(full, largest) };
  const { png, levels, isSmallMap, extremes } = fixed
    ? await fetchOnRange(path, asked, fixed, full)
    : { ...await fetchPicture(path, asked), extremes: null };
  const scale = colourScale(png, levels, fixed ? "fixed" : options.scale, unit);
  const bitmap = await createImageBitmap(new Blob([png]));
  const canvas = h("canvas", {
    width: Math.min(bitmap.width, grid.width),
    height: Math.min(bitmap.height, grid.height),
    role: "img",
    "aria-label": `Map, ${scale.span}`,
  });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  if (context) context.imageSmoothingEnabled = false;
  context?.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  bitmap.close();
  const element = h(
    "figure",
    { class: "map" },
    h(
      "div",
      { class: "sheet" },
      h("div", { class: "picture" }, canvas, extremes && outsideMarks(canvas)),
      ruler(grid),
      fixed && extremes && outsideKey(fixed, extremes, unit),
      isSmallMap && note("A small copy: the frame is no longer held."),
      !isSmallMap && largest === LARGEST_SIDE && fullSide(grid) > largest &&
        note(
          `This picture is reduced to ${largest} pixels a side. Point at it for a pixel's own value.`,
        ),
    ),
    scale.element,
  );
  element.style.setProperty("--aspect", String(grid.width / (grid.height * grid.pixel_aspect)));
  return element;
}

/**
 * Whether its surface can be drawn. What keep=auto kept leaves a small map when it goes.
 * @param {Result} result
 */
export function hasPicture({ frame, options, verdict, part }) {
  return frame !== "gone" || (options.keep === "auto" && Boolean(verdict || part));
}

/**
 * @param {Result} result
 * @param {Options} options
 * @param {Unit} unit
 * @param {number} [largest]
 * @param {Pair | null} [fixed]
 */
export function resultMap(result, options, unit, largest, fixed) {
  const size = result.frame === "gone" ? SMALL_MAP_SIDE : largest;
  const grid = gridOfView(result, String(options.view));
  return mapFigure(route("measurements", result.id), grid, options, unit, size, fixed);
}
