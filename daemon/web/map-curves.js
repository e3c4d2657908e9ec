// The curves beside a map: its profile, its histogram and the PSD.

/** @import { Pair, Result } from "./types.js" */
/** @import { Pixels } from "./npy.js" */
import { get, route } from "./api.js";
import { plot } from "./chart.js";
import { gridOf } from "./format.js";
import { PSF_PITCH, unitOfView } from "./views.js";

/**
 * @param {Result} result
 * @param {string} view
 * @param {[Pair, Pair]} line
 */
export async function profileChart(result, view, [from, to]) {
  const curve = await get(route("measurements", result.id, "profile"), {
    view,
    from: String(from),
    to: String(to),
  });
  const unit = unitOfView(result, view), sized = Boolean(gridOf(result).pixel_mm);
  const y = curve.value.map((/** @type {number | null} */ value) =>
    value === null ? null : value / unit.nm
  );
  return plot({
    title: "Profile from A to B",
    x: sized ? curve.distance_mm : curve.distance_px,
    y,
    xLabel: `from A to B, ${sized ? "mm" : "pixels"}`,
    yLabel: unit.name,
  });
}

/**
 * @param {Result} result
 * @param {string} view
 */
export async function histogramChart(result, view) {
  const { from, to, pixels } = await get(route("measurements", result.id, "histogram"), {
    view,
    bins: 64,
  });
  const unit = unitOfView(result, view);
  const x = from.map((/** @type {number} */ low, /** @type {number} */ i) =>
    (low + to[i]) / 2 / unit.nm
  );
  return plot({
    title: "Histogram",
    x,
    y: pixels,
    style: "bars",
    xLabel: unit.name,
    yLabel: result.input.scattered ? "points" : "pixels",
  });
}

/** @param {Result} result */
export async function psdChart(result) {
  const { frequency_per_mm: x, value: y } = await get(route("measurements", result.id, "psd"));
  return plot({
    title: "Power spectral density",
    x,
    y,
    log: true,
    xLabel: "cycles per mm",
    yLabel: "nm² mm²",
  });
}

/** @param {Pixels} psf */
export function psfChart({ width, height, at }) {
  const columns = [...Array(width).keys()];
  return plot({
    title: "The PSF along x",
    x: columns.map((column) => PSF_PITCH * (column - (width >> 1))),
    y: columns.map((column) => at(column, height >> 1)),
    xLabel: "from the axis along x, λ/D",
    yLabel: "of a perfect part's peak",
  });
}

/** @param {Result} result */
export async function mtfCharts(result) {
  const curves = await get(route("measurements", result.id, "mtf"));
  return ["x", "y"].map((axis) =>
    plot({
      title: `The MTF along ${axis}`,
      x: curves.frequency,
      y: curves[axis],
      xLabel: "frequency, as a share of the cut-off",
      yLabel: `MTF along ${axis}`,
    })
  );
}
