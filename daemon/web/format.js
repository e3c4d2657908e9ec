// Numbers, units and times as text.

/** @import { Options, Result } from "./types.js" */
import { here, remember } from "./address.js";
import { field, select } from "./dom.js";

const UNITS = ["nm", "waves", "fringes"];

/**
 * To so many significant digits, though whole numbers are never rounded away.
 * @param {number | null | undefined} value
 */
export function figure(value, digits = 4) {
  if (typeof value !== "number" || !Number.isFinite(value)) return "–";
  const size = Math.abs(value);
  const text = size === 0
    ? "0"
    : size < 1e-4 || size >= 1e9
    ? value.toExponential(digits - 2)
    : value.toFixed(Math.max(digits - 1 - Math.floor(Math.log10(size)), 0));
  return text.replace(/^-/, "−");
}

/**
 * How many digits a value needs so as not to look equal to any of some others.
 * @param {number | null} value
 * @param {(number | null)[]} others
 */
export function digitsToTell(value, others) {
  let digits = 4;
  // They are compared as numbers, since 99.999 is written 100.00 where 100 is written 100.0.
  const shown = (/** @type {number | null} */ x) => Number(figure(x, digits).replace("−", "-"));
  while (digits < 15 && others.some((x) => x !== value && shown(x) === shown(value))) digits++;
  return digits;
}

/**
 * To so many decimals, for a column.
 * @param {number} value
 * @param {number} decimals
 */
export function fixed(value, decimals) {
  return value.toFixed(decimals).replace(/^-(?=[0.]*$)/, "").replace(/^-/, "−");
}

/** @typedef {{name: string, nm: number, decimals: number, said: string}} Unit */

/** @type {Unit} */
export const NANOMETRES = { name: "nm", nm: 1, decimals: 3, said: "nm" };

function chosenUnit() {
  const name = here().query.get("units") ?? localStorage.getItem("flatd-units") ?? "";
  return UNITS.includes(name) ? name : "nm";
}

/**
 * The height of one fringe, for a result that has a wavelength.
 * @param {Result} result
 */
export function fringeNm({ input, options }) {
  const wedge = input.wedge ?? options.wedge ?? (input.quantity === "wavefront" ? 1 : 0.5);
  return Number(input.wavelength_nm) * Number(wedge);
}

/**
 * A camera's counts, which the daemon raises to the power of any gamma.
 * @param {Result} result
 * @returns {Unit}
 */
export function countsOf({ options: { gamma } }) {
  const name = Number(gamma ?? 1) === 1 ? "counts" : `counts^${gamma}`;
  return { name, nm: 1, decimals: 1, said: name };
}

/**
 * The user's unit, at a result's wavelength. Without one, there are only nanometres.
 * @param {Result} result
 * @returns {Unit}
 */
export function unitFor(result) {
  const name = chosenUnit(), { wavelength_nm } = result.input;
  if (name === "nm") return NANOMETRES;
  if (!wavelength_nm) return { ...NANOMETRES, said: "nm (no wavelength)" };
  const nm = name === "waves" ? wavelength_nm : fringeNm(result);
  return { name, nm, decimals: 5, said: `${name} of ${Number(nm.toFixed(2))} nm` };
}

/**
 * What its heights are of.
 * @param {Result} result
 */
export function quantityOf({ input }) {
  return input.quantity ?? "surface";
}

/** @param {{options: Options}} measurement */
export function isInterferogram({ options }) {
  return (options.interferogram ?? "none") !== "none";
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {string} words */
export function capitalised(words) {
  return words[0].toUpperCase() + words.slice(1);
}

/** @param {() => unknown} onChange */
export function unitField(onChange) {
  return field(
    "Units",
    select("units", UNITS, chosenUnit(), (units) => {
      localStorage.setItem("flatd-units", units);
      remember({ units });
      onChange();
    }),
  );
}

/**
 * @param {number} nm
 * @param {Unit} unit
 */
export function height(nm, unit) {
  return `${figure(nm / unit.nm)} ${unit.name}`;
}

/**
 * In the browser's zone.
 * @param {string} stamp
 */
export function time(stamp) {
  const moment = new Date(stamp);
  return new Date(moment.getTime() - moment.getTimezoneOffset() * 60_000).toISOString().slice(0, 19)
    .replace("T", " ");
}

/** @param {number} seconds */
export function duration(seconds) {
  /** @type {[number, string][]} */
  const steps = [[86400, "days"], [3600, "h"], [60, "min"]];
  const [length, name] = steps.find(([length]) => seconds >= 2 * length) ?? [1, "s"];
  return `${Math.floor(Math.max(seconds, 0) / length)} ${name}`;
}

/** @param {Result} result */
export function titleOf(result) {
  return result.part ?? result.id;
}

/**
 * The grid that its maps lie on.
 * @param {Result} result
 */
export function gridOf(result) {
  return result.conditioning ?? result.input;
}

/**
 * The date in the frame's own file, on the instrument's clock unless it says UTC.
 * @param {Result} result
 */
export function measuredAt({ input }) {
  return input?.measured_at?.replace("T", " ").replace("Z", " UTC");
}

/** @param {Result} result */
export function inputText({ input: { format, width, height, valid_pixels, scattered } }) {
  return `${format}, ` +
    (scattered ? `${valid_pixels} scattered points` : `${width}\u00a0×\u00a0${height}`);
}
