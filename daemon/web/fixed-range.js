// A colour scale's fixed range. The address holds it in the daemon's unit, whatever the user's.

/** @import { Pair } from "./types.js" */
/** @import { Unit } from "./format.js" */
import { here, remember } from "./address.js";
import { fill, h, numberIn, numberInput } from "./dom.js";
import { NANOMETRES } from "./format.js";

/** @param {string} view */
const keyOf = (view) => `flatd-range-${view}`;

/**
 * Whether the address's range is this view's. A page may still be drawing when the user has left it.
 * @param {string} view
 */
function isInAddress(view) {
  const { page, query } = here();
  return ["live", "measurement"].includes(page) && (query.get("view") ?? "surface") === view;
}

/**
 * @param {string[]} ends
 * @returns {Pair | null} Null unless they are two numbers, the lower first.
 */
function rangeOf(ends) {
  const [low, high] = ends.map((end) => end.trim() ? Number(end) : NaN);
  return ends.length === 2 && low < high && Number.isFinite(high - low) ? [low, high] : null;
}

/**
 * @param {string} view
 * @param {Pair | null} range
 */
function fix(view, range) {
  if (range) sessionStorage.setItem(keyOf(view), String(range));
  else sessionStorage.removeItem(keyOf(view));
  if (isInAddress(view)) remember({ range: range && String(range) });
}

/**
 * The address's range, or else the one that this view last had in this tab, so that it lasts from
 * part to part.
 * @param {string} view
 */
export function fixedRange(view) {
  const given = isInAddress(view) ? here().query.get("range") : null;
  const kept = sessionStorage.getItem(keyOf(view));
  const range = rangeOf((given ?? kept ?? "").split(","));
  if (range && given !== kept) fix(view, range);
  return range;
}

/** @param {() => unknown} changed */
export function rangeControl(changed) {
  let view = "", unit = NANOMETRES, shown = "";
  const ends = ["low", "high"].map((end) =>
    numberInput(`range_${end}`, `The colour scale's ${end} end`, "auto")
  );
  const title = h("span"), advice = h("small", { role: "status" });

  function change() {
    const typed = rangeOf(ends.map(numberIn)), cleared = !ends.some(numberIn);
    fill(
      advice,
      !typed && !cleared && "Give both ends, the lower first, or neither. Use a decimal point.",
    );
    if (!typed && !cleared) return;
    const [low, high] = (typed ?? []).map((end) => Number((end * unit.nm).toPrecision(12)));
    fix(view, typed && [low, high]);
    changed();
  }

  return {
    element: h(
      "div",
      { class: "field" },
      title,
      h("div", { class: "range", change }, ends[0], "to", ends[1], advice),
    ),
    /**
     * Says what is in force. What the user is typing stays until that changes.
     * @param {string} newView
     * @param {Unit} newUnit
     * @param {Pair | null} range
     */
    follow(newView, newUnit, range = fixedRange(newView)) {
      view = newView, unit = newUnit;
      const state = `${view} ${unit.nm} ${range}`;
      fill(title, `Fixed range, ${unit.name}`);
      if (state === shown) return;
      shown = state;
      ends.forEach((end, i) =>
        end.value = range ? String(Number((range[i] / unit.nm).toPrecision(5))) : ""
      );
      fill(
        advice,
        !range && here().query.has("range") && "The range in the address is not LOW,HIGH.",
      );
    },
  };
}
