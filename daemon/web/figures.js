// A result's numbers and verdict.

/** @import { Figures, Limit, Outcome, Result } from "./types.js" */
/** @import { Unit } from "./format.js" */
import constants from "./constants.js";
import { facts, h, note, table } from "./dom.js";
import {
  capitalised,
  digitsToTell,
  figure,
  fringeNm,
  height,
  NANOMETRES,
  quantityOf,
} from "./format.js";
import { warningCount } from "./warnings.js";

/** @type {Record<string, string>} */
const WORDS = {
  pv: "PV",
  rms: "RMS",
  pvr: "PVr",
  pvq: "PVq",
  sa: "Sa",
  iso: "ISO",
  a: "A",
  b: "B",
  c: "C",
  rmst: "RMSt",
  rmsi: "RMSi",
  rmsa: "RMSa",
  cx: "column",
  cy: "row",
  psd: "PSD",
  psf: "PSF",
  strehl: "Strehl",
  radius50: "50% radius",
  radius80: "80% radius",
  subaperture: "sub-aperture",
};

/** @type {Record<string, string>} */
const SUFFIXES = {
  nm: "nm",
  m: "m",
  mm: "mm",
  deg: "°",
  urad: "µrad",
  px: "px",
  arcsec: "arcsec",
  ppm: "ppm",
  lambda_d: "λ/D",
};
const FIGURE_PATH = new RegExp(`^(.*?)(?:_(${Object.keys(SUFFIXES).join("|")}))?(\\[\\d+\\])?$`);

/**
 * A figure's path in words, and the unit that its name ends in.
 * @param {string} path
 */
export function describe(path) {
  const bare = path.replace(/^abs\((.*)\)$/, "$1");
  const [, stem, suffix, position = ""] = bare.replace(/^metrics\./, "").match(FIGURE_PATH) ?? [];
  const words = stem.split(/[._]/).map((word) => WORDS[word] ?? word).join(" ") + position;
  const name = capitalised(words) +
    (suffix === "deg" ? " angle" : suffix === "m" ? " of curvature" : "");
  return { name: bare === path ? name : `|${name}|`, unit: SUFFIXES[suffix] ?? "" };
}

/**
 * For a label or an axis.
 * @param {string} path A figure's, or an option's name.
 */
export function titleWithUnit(path) {
  const { name, unit } = describe(path);
  return unit ? `${name}, ${unit}` : name;
}

const BADGES = { pass: "✓ PASS", fail: "✕ FAIL", undecided: "? UNDECIDED" };

/**
 * Of a verdict, or of one of its lines.
 * @param {{pass: boolean, outcome?: Outcome}} judged
 * @returns {Outcome}
 */
export function outcomeOf({ pass, outcome }) {
  return outcome ?? (pass ? "pass" : "fail");
}

/**
 * A word and a sign, so that no verdict rests on its colour.
 * @param {Outcome} outcome
 */
export function badge(outcome) {
  return h("span", { class: `badge ${outcome}` }, BADGES[outcome]);
}

/**
 * @param {string} name
 * @param {number | null} nm
 * @param {Unit} unit
 * @param {string | false} [remark]
 */
export function headlineFigure(name, nm, unit, remark) {
  const lesser = !["PV", "RMS"].includes(name);
  return h(
    "div",
    { class: lesser && "lesser" },
    h("span", {}, name),
    h("strong", { "data-figure": name }, figure(nm === null ? null : nm / unit.nm)),
    h(
      "span",
      {},
      [nm !== null && (lesser ? unit.name : unit.said), remark].filter(Boolean).join(", "),
    ),
  );
}

/**
 * A high-pass takes off the part's form, and so its power and what PVr rests on.
 * @param {Result} result
 */
export function isHighPassed({ options }) {
  return Number(options.highpass_mm) > 0 || Number(options.highpass_px) > 0;
}

/**
 * @param {Result} result
 * @param {Unit} unit
 */
function powerFigure(result, unit) {
  const { metrics, fit, surface } = result, nm = metrics.power_nm ?? fit.power_nm;
  if (typeof nm !== "number") return null;
  if (isHighPassed(result)) return headlineFigure("Power", null, unit, "filtered out");
  const remark = [
    result.null && "follows the focus",
    surface.removed.includes("power") && "removed",
  ];
  const isRounding = Math.abs(nm) < 1e-5 * surface.pv_nm;
  return headlineFigure("Power", isRounding ? 0 : nm, unit, remark.filter(Boolean).join(", "));
}

/**
 * PV and RMS, and for a measurement also its power and PVr, where it has them.
 * @param {Result | Figures} of
 * @param {Unit} unit
 */
export function headline(of, unit) {
  const result = "surface" in of ? of : null, pvr = result?.metrics.pvr_nm;
  const { pv_nm, rms_nm } = "surface" in of ? of.surface : of;
  return h(
    "div",
    { class: "headline" },
    headlineFigure("PV", pv_nm, unit),
    headlineFigure("RMS", rms_nm, unit),
    result && powerFigure(result, unit),
    typeof pvr === "number" && headlineFigure("PVr", pvr, unit),
  );
}

/** @param {Result} result */
export function removedText({ surface }) {
  return surface.removed.length ? `${surface.removed.join(", ")} removed` : "nothing removed";
}

/**
 * The options that changed which heights are judged, as name=value.
 * @param {Result} result
 */
export function stepOptions({ options }) {
  return Object.entries(constants.measure)
    .filter(([name, row]) =>
      row.shapes_map && `${options[name] ?? row.default}` !== `${row.default}`
    )
    .map(([name]) => `${name}=${options[name]}`)
    .filter((text) => text !== "islands=all"); // not the default, but it drops nothing
}

/**
 * What a drawing states is put in a drawing's words.
 * @param {string} step As name=value.
 */
function stepWords(step) {
  const [name, value] = step.split("="), percent = Number((100 * Number(value)).toPrecision(12));
  return {
    clear_aperture_mm: `a clear aperture of ${value} mm`,
    clear_aperture: `a clear aperture of ${percent}% of the diameter`,
    clear_rectangle_mm: `a clear aperture of ${value.replace(",", " × ")} mm`,
    obscuration: `a central obscuration of ${percent}% of the diameter`,
  }[name] ?? step;
}

/**
 * All that stands between the frame and its PV.
 * @param {Result} result
 */
export function mapHistoryText(result) {
  const { average, combination, stitch, homogeneity } = result;
  return [
    removedText(result),
    ...average ? [`${average.ids.length} maps averaged`] : [],
    ...combination ? [`${combination.maps.length} maps combined`] : [],
    ...stitch ? [`${stitch.maps.length} maps stitched`] : [],
    ...homogeneity ? [`the index's change times ${homogeneity.thickness_mm} mm`] : [],
    ...stepOptions(result).map(stepWords),
  ].join("; ");
}

/** @param {Result} result */
export function subjectText(result) {
  const { parts, worst_part } = result,
    whose = parts ? ` of part ${worst_part}, the worst of ${parts.length}` : "";
  return `The ${quantityOf(result)}${whose}, with ${mapHistoryText(result)}.`;
}

/**
 * For a frame with several parts.
 * @param {Result} result
 * @param {Unit} unit
 */
export function partTable({ parts }, unit) {
  return parts && table(
    ["Part", "Column, row", `>PV, ${unit.name}`, `>RMS, ${unit.name}`, "Result"],
    parts.map(({ number, aperture, surface, verdict }) => [
      String(number),
      `${aperture.cx.toFixed(0)}, ${aperture.cy.toFixed(0)}`,
      figure(surface.pv_nm / unit.nm),
      figure(surface.rms_nm / unit.nm),
      verdict ? badge(outcomeOf(verdict)) : "–",
    ]),
  );
}

/**
 * A position in a list counts from 0, and a basis's own numbers may not. So it is named instead.
 * @param {string} name
 * @param {Result} result
 */
function nameItem(name, { fit, metrics }) {
  const bands = /** @type {Band[]} */ (metrics.bands);
  return name.replace(
    /Fit coefficients\[(\d+)\]/,
    (_, i) =>
      fit.terms[i].length === 1 ? `Mode ${fit.terms[i][0]}` : `Term (${fit.terms[i].join(", ")})`,
  )
    .replace(/Bands\[(\d+)\] RMS/, (_, i) => bandName(bands[i]));
}

/** @typedef {{shortest_mm: number, longest_mm: number}} Band */

/** @param {Band} band */
function bandName({ shortest_mm, longest_mm }) {
  return `RMS, ${[shortest_mm, longest_mm].map((mm) => Number(mm.toPrecision(4))).join("–")} mm`;
}

/**
 * With enough digits that a value never looks equal to its limit, or to an edge of its guard band.
 * @param {{value: number | null, limit: number, uncertainty?: number}} line
 * @param {string} relation
 * @param {string} unit
 */
function valueAndLimit({ value, limit, uncertainty = 0 }, relation, unit) {
  const digits = digitsToTell(value, [limit - uncertainty, limit, limit + uncertainty]);
  const bound = figure(Number(limit.toPrecision(digits + 2)), digits + 2).replace(
    /(\.\d*?)0+$/,
    "$1",
  ).replace(/\.$/, "");
  return [
    figure(value, digits),
    `${relation.replace("<=", "≤").replace(">=", "≥")}\u00a0${bound} ${
      limit === 1 ? unit.replace(/s$/, "") : unit
    }`,
  ];
}

/**
 * The margin is left out where it would say which way a withheld line leans.
 * @param {Limit} line
 * @param {string} band Its uncertainty, if it has one.
 */
function marginCell(line, band) {
  const withheld = line.within_uncertainty ? "within" : "–";
  return h(
    "div",
    {},
    outcomeOf(line) === "undecided" ? withheld : figure(line.margin, 3),
    band && h("div", { class: "drawn", title: "The expanded uncertainty" }, band),
  );
}

/**
 * The lines that are too near their limits to be judged.
 * @param {Result["verdict"]} verdict
 */
export function withinUncertainty(verdict) {
  return verdict?.limits.filter((line) => line.within_uncertainty) ?? [];
}

/**
 * A line of a verdict in words. Each pair is its value and its limit.
 * @param {Limit} line
 * @param {Result} result
 */
export function lineWords(line, result) {
  const { name, unit } = describe(line.figure), { drawing, relation } = line;
  return {
    name: nameItem(name, result).replace(/^(\|?)Surface/, `$1${capitalised(quantityOf(result))}`),
    unit,
    pair: valueAndLimit(line, relation, unit),
    drawnPair: drawing && drawing.unit !== unit && valueAndLimit(drawing, relation, drawing.unit),
    uncertainty: line.uncertainty ? `±${Number(line.uncertainty.toPrecision(4))}` : "",
  };
}

/**
 * @param {Limit} line
 * @param {Result} result
 */
function limitRow(line, result) {
  const { name, pair, drawnPair, uncertainty } = lineWords(line, result);
  return [
    badge(outcomeOf(line)),
    name,
    ...pair.map((text, i) =>
      h("div", {}, text, drawnPair && h("div", { class: "drawn" }, drawnPair[i]))
    ),
    marginCell(line, uncertainty),
  ];
}

/**
 * In the units of the result's JSON and of its drawing, whatever the user's.
 * @param {Result} result
 * @param {Limit[]} limits
 */
export function limitTable(result, limits = result.verdict?.limits ?? []) {
  const element = table(
    ["Result", "Figure", ">Value", ">Limit", ">Margin"],
    limits.map((line) => limitRow(line, result)),
  );
  element.classList.add("limits");
  return element;
}

/**
 * An option's text, without the word that clears what it would inherit.
 * @param {unknown} option
 */
export function withoutNone(option) {
  return String(option ?? "").replace(/^\s*none\s*(,\s*|$)/i, "");
}

/**
 * The callout, and the wavelength of any waves or fringes in the limits.
 * @param {Result} result
 */
export function calloutNote(result) {
  const { verdict, options } = result;
  const nm = verdict?.callout_wavelength_nm, callout = withoutNone(options.callout);
  const drawings = verdict?.limits.map(({ drawing }) => drawing) ?? [];
  const units = new Set(drawings.filter((one) => !one?.wavelength_nm).map((one) => one?.unit));
  const counted = units.has("waves")
    ? "waves"
    : units.has("nm") && !units.has("fringes")
    ? ""
    : "fringes";
  const own = drawings.flatMap((one) => one?.wavelength_nm ? [one] : []);
  const heights = [...new Set(own.map(({ unit }) => unit))].map((unit) =>
    unit === "waves"
      ? `a wave is ${Number(own[0].wavelength_nm?.toFixed(2))} nm`
      : `a fringe is ${Number(fringeNm(result).toFixed(2))} nm`
  );
  const sentences = [
    callout && `Callout ${callout}${nm && counted ? `, in ${counted} at ${nm} nm` : ""}.`,
    own.length > 0 && `In the ${callout ? "other " : ""}limits, ${heights.join(" and ")}.`,
  ].filter(Boolean);
  return sentences.length > 0 && note(sentences.join(" "));
}

/** @param {Result} result */
export function verdictBanner({ verdict, warnings, options, seq }) {
  const count = warningCount(warnings), near = withinUncertainty(verdict).length;
  return h(
    "div",
    { class: "verdict" },
    verdict ? badge(outcomeOf(verdict)) : h("span", { class: "badge none" }, "No limits set"),
    options.draft && seq === null ? h("small", { class: "draft" }, "Trial, not saved") : null,
    near > 0 && h("small", {}, `within uncertainty of ${near > 1 ? `${near} limits` : "a limit"}`),
    count && h("small", {}, `with ${count}`),
  );
}

/**
 * @param {string} path
 * @param {unknown} value
 * @param {Unit} unit
 * @returns {[string, string][]}
 */
function metricLines(path, value, unit) {
  if (Array.isArray(value)) {
    return value.map((band) => [bandName(band), height(band.rms_nm, unit)]);
  }
  if (value && typeof value === "object") {
    return Object.entries(value).flatMap(([name, item]) =>
      metricLines(`${path}.${name}`, item, unit)
    );
  }
  const { name, unit: own } = describe(path);
  if (typeof value !== "number") return [[name, String(value ?? "–")]];
  if (path.endsWith("coverage")) return [[name, `${figure(100 * value, 3)}%`]];
  return [[
    name,
    own === "nm"
      ? height(value, unit)
      : `${Number.isInteger(value) ? value : figure(value)}${own === "°" ? "" : " "}${own}`,
  ]];
}

/**
 * Every figure but the surface's PV and RMS.
 * @param {Result} result
 */
export function figureList(
  { surface, residual, aperture, fit, metrics, verdict, input, homogeneity, stitch, null: conic },
  unit = NANOMETRES,
) {
  // Beside a callout, a reader would take any fringes for the callout's.
  const drawn = unit.name === "fringes" && verdict?.callout_wavelength_nm;
  const [counted, share] = input.quantity === "wavefront" ? ["waves", 1] : ["fringes", 0.5];
  const isoUnit = drawn ? { ...unit, name: `${counted} at ${drawn} nm`, nm: drawn * share } : unit;
  return facts([
    ["Peak", height(surface.peak_nm, unit)],
    ["Valley", height(surface.valley_nm, unit)],
    ["Residual PV", height(residual.pv_nm, unit)],
    ["Residual RMS", height(residual.rms_nm, unit)],
    ["Circle centre", `${aperture.cx.toFixed(1)}, ${aperture.cy.toFixed(1)}`],
    ["Circle radius", `${aperture.radius.toFixed(1)} px`],
    ["Circle diameter", aperture.diameter_mm ? `${figure(aperture.diameter_mm)} mm` : null],
    ["Pixels", `${aperture.pixels} (${(100 * aperture.coverage).toFixed(1)}%)`],
    ["Condition", figure(fit.condition, 3)],
    ["Homogeneity PV", homogeneity && `${figure(homogeneity.pv_ppm)} ppm`],
    ["Homogeneity RMS", homogeneity && `${figure(homogeneity.rms_ppm)} ppm`],
    ["Mismatch in the overlaps", stitch && height(stitch.mismatch_nm, unit)],
    ["Null, spherical", conic && height(conic.spherical_nm, unit)],
    ...Object.entries(metrics).flatMap(([name, value]) =>
      metricLines(`metrics.${name}`, value, name === "iso" ? isoUnit : unit)
    ),
  ]);
}
