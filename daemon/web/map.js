// A map's picture, with its colour bar.

/** @import { Grid, Options, Result } from "./types.js" */
/** @import { Unit } from "./format.js" */
import { request, route } from "./api.js";
import { h, note } from "./dom.js";
import { countsOf, figure, gridOf, unitFor } from "./format.js";

const SMALL_MAP_SIDE = 256;

/**
 * `unit` is for those that are not heights; `sized` ones need the size of a pixel. The `camera`
 * ones lie on the camera's grid and have no curves, and only an interferogram has those `ofFringes`.
 * @type {Record<string, {label: string, unit?: string, sized?: boolean, camera?: boolean, ofFringes?: boolean, palette?: string, scale?: string}>}
 */
export const VIEWS = {
  "surface": { label: "Surface" },
  "fit": { label: "Fit" },
  "residual": { label: "Residual", palette: "diverging", scale: "percentile" },
  "slope": { label: "Slope", unit: "µrad", sized: true, scale: "percentile" },
  "slope-x": {
    label: "Slope x",
    unit: "µrad",
    sized: true,
    palette: "diverging",
    scale: "percentile",
  },
  "slope-y": {
    label: "Slope y",
    unit: "µrad",
    sized: true,
    palette: "diverging",
    scale: "percentile",
  },
  "curvature": {
    label: "Curvature",
    unit: "nm/mm²",
    sized: true,
    palette: "diverging",
    scale: "percentile",
  },
  "subaperture": { label: "Sub-aperture", sized: true },
  "removal": { label: "Hit map" },
  "input": { label: "As read", camera: true },
  "intensity": {
    label: "Intensity",
    unit: "counts",
    camera: true,
    ofFringes: true,
    palette: "grey",
  },
  "modulation": { label: "Modulation", unit: "counts", camera: true, ofFringes: true },
  "wrapped": { label: "Wrapped phase", camera: true, ofFringes: true, palette: "grey" },
};

/**
 * @param {Result} result
 * @param {string} view
 * @returns {Unit}
 */
export function unitOfView(result, view) {
  const name = VIEWS[view].unit, heights = unitFor(result);
  return name === "counts" ? countsOf(result) : name ? { ...heights, name, nm: 1 } : heights;
}

/**
 * @param {Result} result
 * @param {string} view
 */
export function gridOfView(result, view) {
  return VIEWS[view]?.camera ? result.input : gridOf(result);
}

/**
 * Whether each pixel of a view is the frame's own pixel of that column and row, as a mask needs.
 * @param {Result} result
 * @param {string} view
 */
export function liesOnCamera({ conditioning }, view) {
  return VIEWS[view].camera || !conditioning ||
    conditioning.from_input.every((row, i) => row.every((entry, j) => entry === Number(i === j)));
}

/**
 * The bar is drawn from the picture's own palette, so the two cannot differ.
 * @param {ArrayBuffer} png
 */
function colourBar(png) {
  const view = new DataView(png), PLTE = 0x504c5445;
  let at = 8;
  while (view.getUint32(at + 4) !== PLTE) at += 12 + view.getUint32(at);
  const colours = view.getUint32(at) / 3 - 1; // the last is for no data
  const image = new ImageData(1, colours);
  for (let i = 0; i < colours; i++) {
    image.data.set([...new Uint8Array(png, at + 8 + 3 * i, 3), 255], 4 * (colours - 1 - i));
  }
  const canvas = h("canvas", { width: 1, height: colours });
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  return canvas;
}

/**
 * A round length, of up to a third of what is in view.
 * @param {Grid} grid
 */
export function ruler({ width, pixel_mm }, zoom = 1) {
  const whole = width * (pixel_mm ?? 1) / zoom, decade = 10 ** Math.floor(Math.log10(whole / 3));
  const length = decade * ([5, 2].find((multiple) => multiple * decade <= whole / 3) ?? 1);
  const element = h(
    "div",
    { class: "ruler" },
    `${Number(length.toPrecision(1))} ${pixel_mm ? "mm" : "px"}`,
  );
  element.style.width = `${100 * length / whole}%`;
  return element;
}

/**
 * @param {string} path Of a measurement, or of a flat.
 * @param {Grid} grid
 * @param {Options} options
 * @param {Unit} unit
 */
export async function mapFigure(path, grid, options, unit, largest = 1024) {
  const tall = grid.height * grid.pixel_aspect,
    size = Math.min(Math.round(Math.max(grid.width, tall)), largest);
  const response = await request(`${path}/map`, { ...options, format: "png", size });
  const png = await response.arrayBuffer(), bitmap = await createImageBitmap(new Blob([png]));
  const levels = (response.headers.get("Flatd-Levels") ?? "").split(",").map((level) =>
    Number(level) / unit.nm
  );
  const span = levels[4] - levels[0], offset = Math.abs(levels[2]) / span;
  const digits = 3 + (span > 0 && offset > 1 ? Math.min(Math.ceil(Math.log10(offset)), 9) : 0);
  const labels = levels.map((level) => figure(Math.abs(level) < 1e-9 * span ? 0 : level, digits))
    .reverse();
  const canvas = h("canvas", {
    width: bitmap.width,
    height: bitmap.height,
    role: "img",
    "aria-label": `Map, from ${labels[4]} to ${labels[0]} ${unit.name}`,
  });
  canvas.getContext("2d")?.drawImage(bitmap, 0, 0);
  bitmap.close();
  const cut = options.scale === "percentile" ? ["≥ ", "", "", "", "≤ "] : [];
  const element = h(
    "figure",
    { class: "map" },
    h(
      "div",
      { class: "sheet" },
      h("div", { class: "picture" }, canvas),
      ruler(grid),
      response.headers.has("Flatd-Small-Map") && note("A small copy: the frame is no longer held."),
    ),
    h(
      "figcaption",
      {},
      h("b", {}, unit.name),
      h(
        "div",
        { class: "scale" },
        colourBar(png),
        h("div", {}, labels.map((label, i) => h("span", {}, (cut[i] ?? "") + label))),
      ),
    ),
  );
  element.style.setProperty("--aspect", String(grid.width / tall));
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
 */
export function resultMap(result, options, unit, largest) {
  const size = result.frame === "gone" ? SMALL_MAP_SIDE : largest;
  const grid = gridOfView(result, String(options.view));
  return mapFigure(route("measurements", result.id), grid, options, unit, size);
}
