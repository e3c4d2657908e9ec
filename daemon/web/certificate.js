// What every certificate states, of a part or of a lot.

/** @import { Result } from "./types.js" */
/** @import { Child } from "./dom.js" */
import { get, nullIfMissing, route } from "./api.js";
import { h, note } from "./dom.js";
import { lineWords, withoutNone } from "./figures.js";
import { measuredAt } from "./format.js";
import { UNKNOWN, utc } from "./sheet.js";

/**
 * Each once, in the order of first use.
 * @param {(string | null | undefined)[]} texts
 */
export function distinct(texts) {
  return [...new Set(texts.map((text) => text ?? UNKNOWN))];
}

/**
 * @param {string | null} lab
 * @param {string} kind
 * @param {string} title
 * @param {Child} verdict
 */
export function letterhead(lab, kind, title, verdict) {
  const name = lab ? h("p", { class: "lab" }, lab) : note(`Laboratory ${UNKNOWN}`);
  return h("header", {}, h("div", {}, name, note(kind), h("h2", {}, title)), verdict);
}

export function signature() {
  return h(
    "div",
    { class: "signature" },
    ["Approved by", "Signature", "Date"].map((label) => h("span", {}, label)),
  );
}

/**
 * Null if it has been deleted.
 * @param {string[]} segments
 */
function stored(...segments) {
  return get(route(...segments)).catch(nullIfMissing);
}

/**
 * The results from which one was analysed again, the latest first, as far as they are stored.
 * @param {Result} result
 * @param {Map<string, Result>} known Those that need no request, by id.
 */
export async function ancestorsOf(result, known = new Map()) {
  /** @type {Result[]} */
  const ancestors = [];
  for (let id = result.reanalysis_of; id; id = ancestors.at(-1)?.reanalysis_of ?? null) {
    const parent = known.get(id) ?? await stored("measurements", id);
    if (!parent) break;
    ancestors.push(parent);
  }
  const { original } = result;
  if (original && ancestors.at(-1)?.id !== original) { // a draft or a deletion broke the chain
    const first = known.get(original) ?? await stored("measurements", original);
    if (first) ancestors.push(first);
  }
  return ancestors;
}

/**
 * How the maps that it was made from were treated, if it was made from others.
 * @param {Result} result
 */
export function treatmentOf({ average, combination, stitch, homogeneity }) {
  return (average ?? combination ?? stitch ?? homogeneity)?.treatment;
}

/**
 * When a part was measured, and what says so. A re-analysis keeps its first result's date.
 * @param {Result} result
 * @param {Result[]} ancestors
 */
export function dateOf(result, ancestors) {
  const own = measuredAt(result), first = ancestors.at(-1) ?? result;
  if (!own && first.reanalysis_of) {
    return { when: UNKNOWN, day: null, basis: "its first analysis is not stored" };
  }
  const when = own ?? utc(first.received_at);
  const basis = own
    ? "the file's own date"
    : treatmentOf(result)
    ? "when its maps were put together"
    : "when flatd received it";
  return { when, day: when.slice(0, 10), basis };
}

/** @param {Result} result */
export function wavelengthText({ input }) {
  return input.wavelength_nm ? `${Number(input.wavelength_nm.toFixed(3))} nm` : UNKNOWN;
}

/**
 * The calibrated flats that corrected a result or its maps, each with its calibration's SHA-256.
 * @param {Result} result
 */
export function referencesOf({ resources: { reference }, average }) {
  return { ...average?.references, ...reference && { [reference.name]: reference.sha256 } };
}

/**
 * What was taken off for the bench's own error. A calibration is dated only if the one that now
 * has its name is the one that was used.
 * @param {Result} result
 */
export async function referenceText(result) {
  const flats = await Promise.all(
    Object.entries(referencesOf(result)).map(async ([flat, sha256]) => {
      const calibration = await stored("calibrations", flat.split("/")[0]);
      return calibration?.sha256 === sha256
        ? `${flat}, solved ${calibration.created_at.slice(0, 10)}`
        : `${flat}, since deleted or replaced`;
    }),
  );
  const treatment = treatmentOf(result), { subtract } = result.options;
  return [
    flats.join(" and ") || (treatment?.referenced ? "that of its maps" : "none"),
    subtract && `less the measurement ${subtract}`,
    treatment?.subtracted && "its maps had another subtracted",
  ].filter(Boolean).join("; ");
}

/**
 * Their codes, for every part in the frame.
 * @param {Pick<Result, "warnings" | "parts">} result
 */
export function acceptedDoubts({ warnings, parts = [] }) {
  const all = [...warnings, ...parts.flatMap((part) => part.warnings)];
  return [...new Set(all.filter(({ accepted }) => accepted).map(({ code }) => code))];
}

/**
 * The uncertainties that its verdict allowed for, and how.
 * @param {Result} result
 */
export function decisionRule(result) {
  const lines = result.verdict?.limits.map((line) => lineWords(line, result)) ?? [];
  const list = (/** @type {string[]} */ items) => distinct(items).join("; ");
  const guarded = list(
    lines.filter((line) => line.uncertainty).map(({ name, uncertainty, unit }) =>
      `${name} ${uncertainty}\u00a0${unit}`.trim()
    ),
  );
  const bare = list(lines.filter((line) => !line.uncertainty).map(({ name }) => name));
  const stated = withoutNone(result.options.uncertainty);
  const sentences = lines.length === 0
    ? [
      "No limits were set, so this says nothing of conformity.",
      stated
        ? `The laboratory states its expanded uncertainty as ${stated}.`
        : "No uncertainty was taken into account.",
    ]
    : guarded
    ? [
      `The laboratory states its expanded uncertainty as: ${guarded}.`,
      "A figure passes only if it is inside its limit by more than its uncertainty, and fails " +
      "only if it is outside by more than that. Otherwise it is undecided.",
      bare && `No uncertainty was taken into account for: ${bare}.`,
    ]
    : [
      "No uncertainty was taken into account: each figure was compared with its limit as it reads.",
    ];
  return h("p", { class: "rule" }, sentences.filter(Boolean).join(" "));
}
