// The tables in which a lot's certificate lists every part.

/** @import { Outcome } from "./types.js" */
/** @import { Entry } from "./lot-entries.js" */
import { acceptedDoubts, distinct } from "./certificate.js";
import { h } from "./dom.js";
import { badge, lineWords, outcomeOf, withinUncertainty } from "./figures.js";
import { capitalised, figure, quantityOf } from "./format.js";
import { STANDINGS } from "./lot-entries.js";
import { openDoubts } from "./warnings.js";

/** How many figures fit across the page beside each part's date, and in any further table. */
const FIRST_FIGURES = 7, FURTHER_FIGURES = 8;

/** @type {Record<Outcome, string>} */
const MARKS = { pass: "", undecided: "?\u00a0", fail: "✕\u00a0" };

/**
 * An entry's PV, its RMS and each figure that was limited, by the heading of its column.
 * @param {Entry} entry
 */
function figuresOf({ result, piece }) {
  /** @type {Map<string, {text: string, outcome: Outcome}>} */
  const cells = new Map();
  if (result.error) return cells;
  const quantity = capitalised(quantityOf(result));
  cells.set(`${quantity} PV, nm`, { text: figure(piece.surface.pv_nm), outcome: "pass" });
  cells.set(`${quantity} RMS, nm`, { text: figure(piece.surface.rms_nm), outcome: "pass" });
  for (const line of piece.verdict?.limits ?? []) {
    const { name, unit, pair } = lineWords(line, result), column = unit ? `${name}, ${unit}` : name;
    const before = cells.get(column)?.outcome ?? "pass", outcome = outcomeOf(line);
    if (before === "pass" || outcome === "fail") cells.set(column, { text: pair[0], outcome });
  }
  return cells;
}

/**
 * Whatever a reader must know beside an entry's outcome.
 * @param {Entry} entry
 */
function remarks({ result, piece, earlier, turn, turns }) {
  const list = (/** @type {string} */ title, /** @type {string[]} */ items) =>
    items.length > 0 && `${title}: ${distinct(items).join(", ")}.`;
  return [
    turns > 1 && `Measurement ${turn} of ${turns} of this part.`,
    result.reanalysis_of &&
    (list(
      "Analysed again; earlier outcome",
      earlier.map(({ standing, part }) =>
        STANDINGS[standing].said + (part && part !== result.part ? ` as ${part}` : "")
      ),
    ) || "Analysed again."),
    ...result.error ? [`Cause: ${result.error.detail}.`] : [
      list(
        "Within uncertainty of the limit",
        withinUncertainty(piece.verdict).map((line) => lineWords(line, result).name),
      ),
      list("Doubts", openDoubts(piece.warnings).map(({ code }) => code)),
      list("Accepted doubts", acceptedDoubts(piece)),
    ],
  ].filter(Boolean).join(" ");
}

/** @typedef {[heading: string, cell: (entry: Entry, index: number) => Node | string]} Column */

/**
 * Its title and headings come again on each page, and an entry stays with its remarks.
 * @param {string} title
 * @param {Entry[]} entries
 * @param {Column[]} columns A heading that starts with ">" is of numbers, and one with "~" may wrap.
 * @param {(entry: Entry) => string} [remarksOf]
 */
function entryTable(title, entries, columns, remarksOf) {
  const kind = (/** @type {string} */ heading) =>
    heading.startsWith(">") ? "number" : heading.startsWith("~") && "words";
  const colspan = columns.length;
  const element = h(
    "table",
    { class: "entries" },
    h(
      "thead",
      {},
      h("tr", { class: "running" }, h("th", { colspan }, title)),
      h(
        "tr",
        {},
        columns.map(([text]) =>
          h("th", { scope: "col", class: kind(text) }, text.replace(/^[>~]/, ""))
        ),
      ),
    ),
  );
  entries.forEach((entry, i) => {
    const said = remarksOf?.(entry);
    element.append(h(
      "tbody",
      {},
      h("tr", {}, columns.map(([text, cell]) => h("td", { class: kind(text) }, cell(entry, i)))),
      said && h("tr", { class: "remarks" }, h("td"), h("td", { colspan: colspan - 1 }, said)),
    ));
  });
  return element;
}

/** @param {Entry} entry */
function outcomeCell({ standing }) {
  return standing === "unjudged" || standing === "unmeasured"
    ? h("b", {}, STANDINGS[standing].title)
    : badge(standing);
}

/**
 * @param {string} lot
 * @param {Entry[]} entries
 * @param {Column[]} varying What differs from one entry to another, beside its date and figures.
 * @param {string[]} bases The kinds of date, each of which has a note.
 */
export function entryTables(lot, entries, varying, bases) {
  const cells = entries.map(figuresOf);
  /** @type {Column[]} */
  const figures = distinct(cells.flatMap((some) => [...some.keys()])).map((
    column,
  ) => [`>${column}`, (_, i) => {
    const cell = cells[i].get(column);
    return cell ? MARKS[cell.outcome] + cell.text : "–";
  }]);
  /** @type {Column[]} */
  const names = [[">Record", ({ result }) => String(result.seq)], ["~Part", ({ name }) => name]];
  const room = FIRST_FIGURES - varying.length;
  const tables = [entryTable(`Lot ${lot}: the parts`, entries, [
    ...names,
    [
      "Measured",
      ({ date }) =>
        h(
          "span",
          {},
          date.day ?? "–",
          h("sup", {}, ` ${bases.indexOf(date.basis) + 1}`),
        ),
    ],
    ...varying,
    ...figures.slice(0, room),
    ["Result", outcomeCell],
  ], remarks)];
  for (let at = room; at < figures.length; at += FURTHER_FIGURES) {
    tables.push(
      entryTable(`Lot ${lot}: further figures`, entries, [
        ...names,
        ...figures.slice(at, at + FURTHER_FIGURES),
      ]),
    );
  }
  return tables;
}
