// A fit's coefficients, as bars and as a table.

/** @import { Result } from "./types.js" */
/** @import { Unit } from "./format.js" */
import { request, route } from "./api.js";
import { h, note, table } from "./dom.js";
import { fixed } from "./format.js";

/** @typedef {{index: string, name: string}} Label */

const MOST_BARS = 13;

/** @type {Map<string, Label[]>} */
const known = new Map();

/**
 * The daemon's own numbers and names for some terms, from their CSV.
 * @param {string} path
 * @param {string} key The same for every list of the same terms.
 */
export async function termLabels(path, key) {
  if (!known.has(key)) {
    const [, ...rows] = (await (await request(`${path}/coefficients`)).text()).trim().split("\r\n");
    known.set(
      key,
      rows.map((row) => row.split(",")).map((cells) => ({ index: cells[1], name: cells[4] })),
    );
  }
  return known.get(key) ?? [];
}

/** @param {{index: string | number, name: string, term: number[]}} term */
export function termTitle({ index, name, term }) {
  return `${index}. ${name || term.join(", ")}`;
}

/**
 * A mode of a stored basis is [k]. Those come first, and Fringe terms follow them.
 * @param {number[]} term
 */
const isMode = (term) => term.length === 1;

/** @param {Result} result */
export async function termsOf({ id, fit }) {
  const key = `${fit.basis} ${fit.terms.filter(isMode).length} ${fit.terms.length}`;
  const labels = await termLabels(route("measurements", id), key);
  return fit.terms.map((term, i) => ({ ...labels[i], term, nm: fit.coefficients_nm[i] }));
}

/** @typedef {Awaited<ReturnType<typeof termsOf>>} Terms */

/**
 * @param {Result} result
 * @param {Unit} unit
 */
export function termsNote({ fit }, unit) {
  const modes = fit.terms.filter(isMode).length, others = fit.terms.length - modes;
  const scale = fit.normalization === "rms" ? "RMS" : "peak";
  const kinds = [
    modes > 0 && `${modes} ${modes === 1 ? "mode" : "modes"} of ${fit.basis} as stored`,
    others > 0 && `${others} ${modes > 0 ? "fringe" : fit.basis} terms at unit ${scale}`,
  ];
  return note(`${kinds.filter(Boolean).join(" and ")}, in ${unit.name}, before any is removed.`);
}

/**
 * A mode has its user's scale, so its amount may be of any size.
 * @param {number[]} term
 * @param {number} nm
 * @param {Unit} unit
 */
export function amountText(term, nm, unit, decimals = unit.decimals) {
  const value = nm / unit.nm, size = Math.abs(value);
  return isMode(term) && size > 0 && (size < 10 ** (1 - decimals) || size >= 1e6)
    ? value.toExponential(2).replaceAll("-", "−")
    : fixed(value, decimals);
}

/**
 * Piston and tilt are the mount's, and would dwarf the part's own terms.
 * @param {Terms} terms
 * @param {Unit} unit
 */
export function termBars(terms, unit) {
  const modes = terms.filter(({ term }) => isMode(term));
  const shown = [...modes, ...terms.slice(modes.length + 3)].slice(0, MOST_BARS);
  const largest = Math.max(...shown.map(({ nm }) => Math.abs(nm))) || 1;
  return h(
    "div",
    { class: "bars" },
    shown.map(({ name, term, nm }) => {
      const bar = h("i"), share = 50 * Math.abs(nm) / largest;
      Object.assign(bar.style, { width: `${share}%`, left: `${nm < 0 ? 50 - share : 50}%` });
      return h(
        "div",
        {},
        h("span", {}, name || term.join(", ")),
        h("span", { class: "track" }, bar),
        h("span", { class: "number" }, amountText(term, nm, unit, unit.decimals - 1)),
      );
    }),
  );
}

/**
 * @param {Result} result
 * @param {Terms} terms
 * @param {Unit} unit
 */
export function termTable({ fit }, terms, unit) {
  const rows = terms.map((
    { index, name, term, nm },
  ) => [index, isMode(term) ? "" : term.join(",\u00a0"), name, amountText(term, nm, unit)]);
  const orders = fit.basis === "legendre" ? "i,\u00a0j" : "n,\u00a0m";
  const element = table([">#", orders, "Name", `>${unit.name}`], rows);
  element.classList.add("terms");
  return element;
}
