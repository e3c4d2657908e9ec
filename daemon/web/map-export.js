// Downloads of a measurement's maps, curves and tables.

/** @import { Options, Pair, Result } from "./types.js" */
import { download, route } from "./api.js";
import { field, h, select } from "./dom.js";
import { show } from "./tasks.js";

/** @type {[string, string][]} */
export const MAP_FORMATS = [
  ["png", "PNG"],
  ["npy", "NumPy"],
  ["csv", "CSV"],
  ["fits", "FITS"],
  ["zygo-dat", "Zygo .dat"],
  ["zemax-sag", "Zemax grid sag"],
  ["codev-int", "CODE V .int"],
  ["x3p", "X3P"],
  ["xyz", "x, y, z list"],
];

/**
 * What is on screen.
 * @typedef {object} Exported
 * @property {Result} result
 * @property {Options} shown The view, with any option of its own.
 * @property {Options} colours
 * @property {[Pair, Pair]} line
 */

/**
 * @param {string} choice
 * @param {Exported} exported
 */
async function save(choice, { result, shown, colours, line }) {
  const { view } = shown, path = route("measurements", result.id), name = `${result.id}-${view}`;
  /** @type {Record<string, () => Promise<void>>} */
  const tables = {
    result: () => download(path, {}, `${result.id}.json`),
    coefficients: () => download(`${path}/coefficients`, {}, name),
    profile: () =>
      download(`${path}/profile`, {
        view,
        from: String(line[0]),
        to: String(line[1]),
        format: "csv",
      }, name),
    histogram: () => download(`${path}/histogram`, { view, format: "csv" }, name),
    psd: () => download(`${path}/psd`, { format: "csv" }, name),
  };
  const options = { ...shown, format: choice, ...choice === "png" && colours };
  await (tables[choice]?.() ?? download(`${path}/map`, options, `${name}.png`));
}

/**
 * @param {() => Exported} onScreen
 * @param {HTMLElement} trouble For a refusal.
 */
export function exportControls(onScreen, trouble) {
  const exported = select("export", [
    ...MAP_FORMATS.map((
      [value, label],
    ) => /** @type {[string, string]} */ ([value, `Map as ${label}`])),
    ["coefficients", "Coefficients as CSV"],
    ["profile", "Profile as CSV"],
    ["histogram", "Histogram as CSV"],
    ["psd", "PSD as CSV"],
    ["result", "Result as JSON"],
  ], "png");
  const curveExports = [...exported.options].filter(({ value }) => /profile|histogram/.test(value));
  return {
    elements: [
      field("Export", exported),
      h(
        "button",
        { click: () => show(trouble, () => save(exported.value, onScreen())) },
        "Download",
      ),
    ],
    /** @param {boolean} hasCurves Whether the view has a profile and a histogram. */
    offer(hasCurves) {
      for (const curve of curveExports) curve.disabled = !hasCurves;
      if (exported.selectedOptions[0].disabled) exported.value = "png";
    },
  };
}
