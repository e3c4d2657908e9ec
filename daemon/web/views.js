// The views of a measurement: their units, their grids, and what each needs.

/** @import { Result } from "./types.js" */
/** @import { Unit } from "./format.js" */
import { countsOf, gridOf, isInterferogram, unitFor } from "./format.js";
import { FRAME_GONE } from "./tasks.js";

const NEEDS_SIZE =
  "This needs the size of a pixel, which the frame does not give. Enter it under Analysis.";
const NEEDS_LIGHT =
  "This needs a wavelength, which the frame does not give. Enter it under Analysis.";
export const NEEDS_GRID = "This needs a grid, and these points are scattered.";
const NEEDS_FRINGES = "Only a measurement of a camera's fringes has this view.";

/**
 * @typedef {object} View
 * @property {string} label
 * @property {string} [unit] Unless it is of heights.
 * @property {string} [palette]
 * @property {string} [scale]
 * @property {string} [about] How it lies, for one that has no circle, profile or histogram.
 * @property {boolean} [sized] It needs the size of a pixel.
 * @property {boolean} [lit] It needs a wavelength.
 * @property {boolean} [camera] It lies on the camera's grid.
 * @property {boolean} [ofFringes] Only an interferogram has it.
 * @property {boolean} [diffraction] It lies on a grid of its own, not on the part.
 */

/** A pixel of the PSF, in λ/D. */
export const PSF_PITCH = 0.25;

const AS_SEEN = {
  camera: true,
  about: "It lies as the camera saw it, before any flip, turn or binning.",
};
const OF_LIGHT = { unit: "relative", lit: true };

/** @type {Record<string, View>} */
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
  "fringes": {
    label: "Synthetic fringes",
    ...OF_LIGHT,
    palette: "grey",
    about: "These are the fringes that its heights would make.",
  },
  "psf": {
    label: "PSF",
    ...OF_LIGHT,
    diffraction: true,
    scale: "percentile",
    about: "The axis is in the middle, and a perfect part's peak is 1.",
  },
  "mtf": {
    label: "MTF",
    ...OF_LIGHT,
    diffraction: true,
    about: "Zero frequency is in the middle, and the cut-off at the edges.",
  },
  "input": { label: "As read", ...AS_SEEN },
  "intensity": {
    label: "Intensity",
    unit: "counts",
    ...AS_SEEN,
    ofFringes: true,
    palette: "grey",
  },
  "modulation": { label: "Modulation", unit: "counts", ...AS_SEEN, ofFringes: true },
  "wrapped": { label: "Wrapped phase", ...AS_SEEN, ofFringes: true, palette: "grey" },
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
  const moved = conditioning?.from_input.some((row, i) =>
    row.some((x, j) => x !== Number(i === j))
  );
  return VIEWS[view].camera || !(VIEWS[view].diffraction || moved);
}

/**
 * Why a result cannot show a view, or "" if it can.
 * @param {Result} result
 * @param {string} view
 */
export function obstacle(result, view) {
  const { sized, lit, camera, ofFringes } = VIEWS[view], { input, options } = result;
  if (result.frame === "gone") return FRAME_GONE;
  if (ofFringes && !isInterferogram(result)) return NEEDS_FRINGES;
  if ((sized || lit || camera) && input.scattered) return NEEDS_GRID;
  if (sized && !gridOf(result).pixel_mm) return NEEDS_SIZE;
  return lit && !input.wavelength_nm && !options.use_wavelength_nm ? NEEDS_LIGHT : "";
}
