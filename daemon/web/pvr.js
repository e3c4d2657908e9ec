// PVr for a result that was measured without it.

/** @import { Result } from "./types.js" */
/** @import { Unit } from "./format.js" */
import { post, request, route } from "./api.js";
import { h } from "./dom.js";
import { headline, headlineFigure, isHighPassed } from "./figures.js";
import { sentence } from "./tasks.js";
import { openDoubts, warningList } from "./warnings.js";

/** @type {WeakMap<Result, Promise<Result>>} */
const drafts = new WeakMap();

/**
 * A re-analysis takes the present mask of a name, and the present flatd's rules, so it need not be
 * of the same heights.
 * @param {Result} result
 * @param {Result} draft
 */
function hasSameHeights(result, draft) {
  /** @type {(of: Result) => string} */
  const basis = ({ resources, aperture, worst_part }) =>
    JSON.stringify([
      resources.mask?.sha256,
      resources.reference?.sha256,
      aperture.pixels,
      worst_part,
    ]);
  /** @type {(of: Result) => number[]} */
  const figures = ({ surface, aperture }) => [surface.pv_nm, surface.rms_nm, aperture.radius];
  return basis(result) === basis(draft) &&
    figures(result).every((value, i) => Math.abs(value - figures(draft)[i]) <= 1e-5 * value);
}

/**
 * The draft is deleted at once, since it would take the place of a result in the daemon's memory.
 * @param {Result} result
 * @returns {Promise<Result>}
 */
async function draftWithPvr(result) {
  const path = route("measurements", result.id, "reanalyze");
  const draft = await post(path, { metrics: "pvr", draft: true });
  await request(route("measurements", draft.id), {}, { method: "DELETE" }).catch(() => {});
  if (hasSameHeights(result, draft)) return draft;
  throw new Error("a new analysis no longer gives these heights; its mask may have been replaced");
}

/**
 * The headline, which gets a PVr from a draft if it lacks one, with any doubt that only that raises.
 * @param {Result} result
 * @param {Unit} unit
 */
export function headlineWithPvr(result, unit) {
  const element = headline(result, unit);
  if ("pvr_nm" in result.metrics || result.frame === "gone" || isHighPassed(result)) return element;
  const waiting = headlineFigure("PVr", null, unit), doubts = h("div", { hidden: true });
  const draft = drafts.get(result) ?? draftWithPvr(result);
  drafts.set(result, draft);
  waiting.setAttribute("aria-busy", "true");
  element.append(waiting);
  draft.then(({ metrics: { pvr_nm }, warnings }) => {
    const isNew = (/** @type {{code: string}} */ { code }) =>
      !result.warnings.some((warning) => warning.code === code);
    const list = warningList(openDoubts(warnings).filter(isNew));
    if (list) doubts.replaceWith(list);
    waiting.replaceWith(headlineFigure("PVr", typeof pvr_nm === "number" ? pvr_nm : null, unit));
  }, (error) => {
    const missing = headlineFigure("PVr", null, unit, "not available");
    missing.title = sentence(error.message);
    waiting.replaceWith(missing);
  });
  return [element, doubts];
}
