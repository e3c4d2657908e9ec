// The table of a page of the history.

/** @import { Result } from "./types.js" */
/** @import { Child } from "./dom.js" */
import { link } from "./address.js";
import { h, table } from "./dom.js";
import { badge, outcomeOf, withinUncertainty } from "./figures.js";
import { height, measuredAt, quantityOf, time, titleOf, unitFor } from "./format.js";
import { warningList } from "./warnings.js";

/**
 * @param {Result} result
 * @param {"pv_nm" | "rms_nm"} name
 */
function figureText(result, name) {
  return !result.error && height(result.surface[name], unitFor(result));
}

/**
 * Nothing for a surface in nanometres, since each figure has the name of its unit.
 * @param {Result} result
 */
function unitCell(result) {
  const { name, said } = unitFor(result), isWavefront = quantityOf(result) === "wavefront";
  return (isWavefront || said !== name) &&
    h("span", {}, h("span", { class: "unit" }, said), isWavefront && ", wavefront");
}

/** @param {Result} result */
function notesText({ error, warnings, verdict, reanalysis_of }) {
  const notes = error ? [error] : warnings.filter(({ kind }) => kind !== "doubt");
  return [
    reanalysis_of && "analysed again",
    withinUncertainty(verdict).length > 0 && "within uncertainty of a limit",
    ...notes.map(({ code }) => code.replaceAll("_", " ")),
  ].filter(Boolean).join(", ");
}

/** @type {Record<string, (result: Result) => Child>} By their headings, as `table` takes them. */
const COLUMNS = {
  "Part": (result) => h("a", { href: link("measurement", result.id) }, titleOf(result)),
  "Verdict": ({ error, verdict }) =>
    error
      ? h("span", { class: "badge none" }, "Not measured")
      : verdict && badge(outcomeOf(verdict)),
  ">PV": (result) => figureText(result, "pv_nm"),
  ">RMS": (result) => figureText(result, "rms_nm"),
  "Unit": (result) => !result.error && unitCell(result),
  "Received": (result) =>
    h(
      "span",
      {},
      time(result.received_at),
      measuredAt(result) && h("div", { class: "note" }, `measured ${measuredAt(result)}`),
    ),
  "Lot": ({ lot }) => lot && h("a", { href: link("lot", "", { lot }) }, lot),
  "Drawing": ({ drawing }) => drawing && h("span", { class: "name" }, drawing),
  "Operator": ({ operator }) => operator && h("span", { class: "name" }, operator),
  "Source": ({ source }) => source && h("a", { href: link("live", "", { source }) }, source),
  "Removed": ({ options }) => String(options.remove).replaceAll(",", ", "),
  "Notes": notesText,
  "Frame": ({ frame }) => frame,
};

/**
 * Whenever the columns do not fit side by side, each result becomes a few lines of its own.
 * @param {HTMLElement} element
 */
function stackWhenNarrow(element) {
  const fullWidth = element.appendChild(h("div")); // its height, unlike the table's, never changes
  new ResizeObserver(() => {
    element.classList.remove("stacked");
    element.classList.toggle("stacked", element.scrollWidth > element.clientWidth);
  }).observe(fullWidth);
}

/**
 * A column that would be empty is left out. A result's doubts have a line of their own.
 * @param {Result[]} results
 * @param {(result: Result) => HTMLElement} tickBox
 */
export function historyTable(results, tickBox) {
  const columns = Object.entries({ "Pick": tickBox, ...COLUMNS })
    .map(([heading, cell]) => ({ heading, cells: results.map(cell) }))
    .filter(({ cells }) => cells.some(Boolean));
  const element = table(
    columns.map(({ heading }) => heading),
    results.map((_, i) => columns.map(({ cells }) => cells[i])),
  );
  element.classList.add("history");
  stackWhenNarrow(element);
  const headings = element.querySelectorAll("th");
  element.querySelectorAll("tbody tr").forEach((line, i) => {
    // Once they are stacked, each cell shows its own heading.
    line.querySelectorAll("td").forEach((cell, j) => cell.dataset.heading = headings[j].innerText);
    const doubts = !results[i].error &&
      warningList(results[i].warnings.filter(({ kind }) => kind === "doubt"));
    if (doubts) {
      line.after(h("tr", { class: "doubts" }, h("td", { colspan: columns.length }, doubts)));
    }
  });
  return element;
}
