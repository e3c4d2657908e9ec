// How a result's heights came from fringes, and how good those were.

/** @import { Phase, Result } from "./types.js" */
/** @import { Unit } from "./format.js" */
import { facts, h, note, table } from "./dom.js";
import { countsOf, figure, fixed, fringeNm, height } from "./format.js";

/** As in the daemon. Up to this, a ripple cannot be told from the lighting. */
const ENOUGH_DIVERSITY = 0.3;

/**
 * A figure that this kind of phase lacks is left out.
 * @param {number | null | undefined} value
 * @param {(value: number) => string} words
 */
function known(value, words) {
  return typeof value === "number" ? words(value) : null;
}

/** @param {number} share */
function percent(share) {
  return `${figure(100 * share, 2)}%`;
}

/**
 * The figures that matter most, as names and values.
 * @param {Result} result
 * @param {Phase} phase
 * @param {Unit} unit
 * @returns {[string, string | null][]}
 */
function mainFigures(result, phase, unit) {
  const printThrough = (/** @type {number} */ rad) =>
    (phase.diversity ?? 1) <= ENOUGH_DIVERSITY
      ? "unknown with so few fringes"
      : rad === 0
      ? "none seen"
      : `about ${figure(rad / (2 * Math.PI) * fringeNm(result) / unit.nm, 2)} ${unit.name} RMS`;
  return [
    ["Fringes across", known(phase.fringes, (count) => figure(count, 3))],
    ["Contrast", known(phase.contrast, percent)],
    [
      "Misfit",
      phase.frames?.length === 3 // which the model always fits
        ? "unknown with 3 frames"
        : known(phase.misfit, (share) => `${percent(share)} of modulation`),
    ],
    ["Print-through", known(phase.ripple_rad, printThrough)],
    ["Phase breaks", String(phase.breaks)],
  ];
}

/** @param {Result} result */
function sourceText({ options, phase }) {
  return {
    stack: `fringes, in ${phase?.frames?.length} phase-shifted frames`,
    mosaic: "fringes, in a polarisation mosaic",
    single: "fringes, in a single frame",
  }[String(options.interferogram)] ?? "wrapped phase";
}

/**
 * For a report.
 * @param {Result} result
 * @param {Unit} unit
 */
export function phaseNote(result, unit) {
  if (!result.phase) return null;
  const figures = mainFigures(result, result.phase, unit).filter(([, value]) => value)
    .map(([name, value]) => `${name.toLowerCase()} ${value}`);
  return note(`The heights came from ${sourceText(result)}: ${figures.join(", ")}.`);
}

/**
 * @param {Result} result
 * @param {Phase} phase
 */
function frameTable({ options }, { frames, calibrated }) {
  return frames && h(
    "div",
    {},
    note(
      calibrated
        ? "These were found from the fringes. A tilt is the extra phase at the right or top edge."
        : "These are nominal, and were not measured.",
    ),
    table(
      [
        options.interferogram === "mosaic" ? "Pixel of the cell" : "Frame",
        ">Step, °",
        ">Tilt x, °",
        ">Tilt y, °",
        ">Gain",
      ],
      frames.map(({ step_deg, tilt_x_deg, tilt_y_deg, gain }, i) => [
        String(i + 1),
        ...[step_deg, tilt_x_deg, tilt_y_deg].map((degrees) => fixed(degrees, 1)),
        fixed(gain, 3),
      ]),
    ),
  );
}

/**
 * Every figure, and then the frames' own, if there are any.
 * @param {Result} result
 * @param {Unit} unit
 */
export function phaseColumns(result, unit) {
  const { phase } = result;
  if (!phase) return null;
  const counts = (/** @type {number} */ level) => height(level, countsOf(result)),
    ofOne = (/** @type {number} */ share) => `${fixed(share, 2)} of 1`;
  const figures = facts([
    ...mainFigures(result, phase, unit),
    ["Area that strays from a smooth figure", known(phase.stray, percent)],
    ["Smoothed over", known(phase.window_px, (side) => `${figure(side, 3)} px`)],
    ["Fringes told from lighting", known(phase.diversity, ofOne)],
    ["Distance from null", known(phase.spread, ofOne)],
    ["Saturated from", known(phase.full_scale, counts)],
    ["Masked under a modulation of", known(phase.least_modulation, counts)],
    ["Masked over a misfit of", known(phase.most_misfit, counts)],
    ["Islands", String(phase.islands)],
    ["Islands left out", known(phase.unjoined_islands || null, String)],
    ["Sign", phase.flipped && `negated, to agree with ${result.options.sign}`],
  ]);
  return [
    h("div", {}, note(`The heights came from ${sourceText(result)}.`), figures),
    frameTable(result, phase),
  ];
}
