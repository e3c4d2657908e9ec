// A fit's coefficients, as bars and as a table.

/** @import { Result } from "./types.js" */
/** @import { Unit } from "./format.js" */
import { request, route } from "./api.js";
import { h, note, table } from "./dom.js";
import { fixed } from "./format.js";

/** @typedef {{index: string, name: string}} Label */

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

/** @param {Result} result */
export async function termsOf({ id, fit }) {
  const labels = await termLabels(route("measurements", id), `${fit.basis} ${fit.terms.length}`);
  return fit.terms.map((term, i) => ({ ...labels[i], term, nm: fit.coefficients_nm[i] }));
}

/** @typedef {Awaited<ReturnType<typeof termsOf>>} Terms */

/**
 * @param {Result} result
 * @param {Unit} unit
 */
export function termsNote({ fit }, unit) {
  return note(
    `${fit.terms.length} ${fit.basis} terms at unit ${
      fit.normalization === "rms" ? "RMS" : "peak"
    }, in ${unit.name}, before any is removed.`,
  );
}

/**
 * Piston and tilt are the mount's, and would dwarf the part's own terms.
 * @param {Terms} terms
 * @param {Unit} unit
 */
export function termBars(terms, unit) {
  const shown = terms.slice(3, 16), largest = Math.max(...shown.map(({ nm }) => Math.abs(nm))) || 1;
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
        h("span", { class: "number" }, fixed(nm / unit.nm, unit.decimals - 1)),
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
  ) => [index, term.join(", "), name, fixed(nm / unit.nm, unit.decimals)]);
  return table([">#", fit.basis === "legendre" ? "i, j" : "n, m", "Name", `>${unit.name}`], rows);
}
