// Stored results, a page at a time.

/** @import { HistoryPage, Options, PageContext } from "./types.js" */
import { changed } from "./address.js";
import { get, request, route, save } from "./api.js";
import constants from "./constants.js";
import { card, field, fill, form, h, heading, note, select } from "./dom.js";
import { unitField } from "./format.js";
import { historyTable } from "./history-table.js";
import { selection } from "./selection.js";
import { show } from "./tasks.js";

const PAGE = 25;
const CSV_ROWS = constants.history.limit.max;

/** The filters that take a name, and their labels. */
const NAMES = {
  part_prefix: "Part begins with",
  part: "Part is exactly",
  lot: "Lot",
  drawing: "Drawing",
  operator: "Operator",
  source: "Source",
};

/**
 * The start of a day, or of the next, in the browser's zone.
 * @param {string | null} date
 */
function midnight(date, later = 0) {
  const moment = new Date(`${date}T00:00`);
  moment.setDate(moment.getDate() + later);
  return Number.isNaN(moment.getTime()) ? date : moment.toISOString();
}

/**
 * @param {URLSearchParams} query
 * @returns {Options}
 */
function filtersOf(query) {
  return {
    ...Object.fromEntries(
      [...Object.keys(NAMES), "verdict"].map((name) => [name, query.get(name)]),
    ),
    since: midnight(query.get("from")),
    until: midnight(query.get("to"), 1),
  };
}

/**
 * A part's exact name has a field only when a link has brought one.
 * @param {URLSearchParams} query
 * @param {() => unknown} again For filters that have not changed.
 */
function filterForm(query, again) {
  const entry = (/** @type {string} */ name, type = "text") =>
    h("input", { name, type, value: query.get(name) });
  const verdicts = constants.history.verdict.keywords;
  const element = form(
    (values) => {
      const address = changed({ ...values, before: null, after: null });
      if (address === location.hash) again();
      else location.hash = address;
    },
    Object.entries(NAMES).filter(([name]) => name !== "part" || query.get(name))
      .map(([name, label]) => field(label, entry(name))),
    field("Verdict", select("verdict", [["", "Any"], ...verdicts], query.get("verdict") ?? "")),
    field("From", entry("from", "date")),
    field("To", entry("to", "date")),
    h("button", { class: "primary" }, "Filter"),
  );
  element.classList.add("filters");
  return element;
}

/**
 * @param {string} label
 * @param {unknown} isOpen
 * @param {{before?: number | null, after?: number | null}} bounds
 */
function pageButton(label, isOpen, bounds) {
  return h("button", {
    disabled: !isOpen,
    click: () => location.hash = changed({ before: null, after: null, ...bounds }),
  }, label);
}

/**
 * @param {Options} filters
 * @param {HTMLElement} outcome
 */
function csvControls(filters, outcome) {
  const boxes = constants.history.columns.keywords.map((name) =>
    h("input", { type: "checkbox", name })
  );

  async function download() {
    const columns = boxes.filter(({ checked }) => checked).map(({ name }) => name).join();
    const options = { ...filters, columns, limit: CSV_ROWS, format: "csv" };
    const response = await request(route("measurements"), options);
    await save(response, "history.csv");
    return response.headers.has("Flatd-Next") && h(
      "p",
      { class: "problem", role: "alert" },
      "The file holds only the newest of these results, since no more fit in one. " +
        "Narrow the filters to get the rest.",
    );
  }

  return [
    h("button", { click: () => show(outcome, download) }, "Download CSV"),
    ...boxes.map((box) => h("label", {}, box, `with ${box.name}`)),
  ];
}

/** @param {PageContext} context */
export async function historyPage({ main, query, signal }) {
  const filters = filtersOf(query), before = query.get("before"), after = query.get("after");
  const results = h("div"), trouble = h("div"), selected = selection(draw, signal);
  const isByName = Object.keys(NAMES).some((name) => filters[name]);

  async function draw() {
    /** @type {HistoryPage["measurements"]} */
    let page = [];
    await show(results, async () => {
      /** @type {HistoryPage} */
      const { measurements, next } = await get(route("measurements"), {
        ...filters,
        before,
        after,
        limit: PAGE,
      });
      page = after ? measurements.reverse() : measurements;
      return [
        page.length
          ? historyTable(page, selected.tickBox)
          : note("No stored result matches.", isByName && " Capitals and small letters differ."),
        h(
          "div",
          { class: "controls" },
          pageButton("Newest", before || after, {}),
          pageButton("← Newer", page.length && (after ? next : before), { after: page[0]?.seq }),
          pageButton("Older →", page.length && (after || next), { before: page.at(-1)?.seq }),
        ),
      ];
    });
    await selected.setListed(page);
  }

  fill(
    main,
    heading(
      "History",
      h("span", { class: "actions" }, unitField(draw), csvControls(filters, trouble)),
    ),
    trouble,
    card("", filterForm(query, draw), results, selected.bar),
  );
  await draw();
}
