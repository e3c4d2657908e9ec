// Stored results, a page at a time.

/** @import { HistoryPage, Result, PageContext } from "./types.js" */
import { changed, here, link, remember } from "./address.js";
import { download, get, route } from "./api.js";
import constants from "./constants.js";
import { card, field, fill, form, h, heading, note, select, table } from "./dom.js";
import { badge, outcomeOf, withinUncertainty } from "./figures.js";
import { figure, measuredAt, quantityOf, time, titleOf, unitField, unitFor } from "./format.js";
import { show } from "./tasks.js";
import { warningList } from "./warnings.js";

const PAGE = 25;
const CSV_ROWS = constants.history.limit.max;
const HEADINGS = [
  "Pick",
  "Part",
  "Verdict",
  ">PV",
  ">RMS",
  "Unit",
  "Received",
  "Source",
  "Removed",
  "Notes",
  "Frame",
];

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
 * @param {Result} result
 * @param {HTMLElement} box
 */
function row(result, box) {
  const done = !result.error, unit = done && unitFor(result);
  const codes = result.error
    ? [result.error.code]
    : result.warnings.filter(({ kind }) => kind !== "doubt").map(({ code }) => code);
  if (withinUncertainty(result.verdict).length > 0) codes.unshift("within uncertainty of a limit");
  return [
    done && box,
    h("a", { href: link("measurement", result.id) }, titleOf(result)),
    result.error
      ? h("span", { class: "badge none" }, "Not measured")
      : result.verdict && badge(outcomeOf(result.verdict)),
    unit && figure(result.surface.pv_nm / unit.nm),
    unit && figure(result.surface.rms_nm / unit.nm),
    unit && unit.said + (quantityOf(result) === "wavefront" ? ", wavefront" : ""),
    [
      time(result.received_at),
      measuredAt(result) && h("div", { class: "note" }, `measured ${measuredAt(result)}`),
    ],
    result.source && h("a", { href: link("live", "", { source: result.source }) }, result.source),
    String(result.options.remove).replaceAll(",", ", "),
    codes.join(", ").replaceAll("_", " "),
    result.frame,
  ];
}

/**
 * A result's doubts have a line of their own, under its figures.
 * @param {Result[]} results
 * @param {(result: Result) => HTMLElement} tickBox
 */
function resultTable(results, tickBox) {
  const element = table(HEADINGS, results.map((result) => row(result, tickBox(result))));
  element.querySelectorAll("tbody tr").forEach((line, i) => {
    const doubts = !results[i].error &&
      warningList(results[i].warnings.filter(({ kind }) => kind === "doubt"));
    if (doubts) {
      line.after(h("tr", { class: "doubts" }, h("td", { colspan: HEADINGS.length }, doubts)));
    }
  });
  return element;
}

/** @param {PageContext} context */
export async function historyPage({ main, query }) {
  const { source, part, verdict, from, to, before, after } = Object.fromEntries(query);
  const filters = { source, part, verdict, since: midnight(from), until: midnight(to, 1) };
  const results = h("div"), trouble = h("div"), compare = h("span");
  const picked = () => here().query.get("compare")?.split(",") ?? [];

  function offerComparison() {
    const [a, b] = picked();
    fill(
      compare,
      b
        ? h(
          "a",
          { class: "button primary", href: link("compare", "", { a, b }) },
          "Compare the two",
        )
        : note(a ? "Tick one more to compare them." : "Tick two to compare them."),
    );
    for (const box of results.querySelectorAll("input")) box.checked = picked().includes(box.value);
  }

  /** @param {Result} result */
  function tickBox({ id, part }) {
    const change = () => {
      remember({
        compare: (picked().includes(id)
          ? picked().filter((other) =>
            other !== id
          )
          : [...picked(), id].slice(-2)).join(),
      });
      offerComparison();
    };
    return h("input", {
      type: "checkbox",
      value: id,
      "aria-label": `Compare ${part ?? id}`,
      change,
    });
  }

  async function draw() {
    await show(results, async () => {
      /** @type {HistoryPage} */
      const { measurements, next } = await get(route("measurements"), {
        ...filters,
        before,
        after,
        limit: PAGE,
      });
      const page = after ? measurements.reverse() : measurements;
      /** @type {(label: string, open: unknown, bounds: {before?: number | null, after?: number | null}) => HTMLElement} */
      const turn = (label, open, bounds) =>
        h("button", {
          disabled: !open,
          click: () => location.hash = changed({ before: null, after: null, ...bounds }),
        }, label);
      return [
        page.length ? resultTable(page, tickBox) : note("No stored result matches."),
        h(
          "div",
          { class: "controls" },
          turn("Newest", before || after, {}),
          turn("← Newer", page.length && (after ? next : before), { after: page[0]?.seq }),
          turn("Older →", page.length && (after || next), { before: page.at(-1)?.seq }),
          compare,
        ),
      ];
    });
    offerComparison();
  }

  fill(
    main,
    heading(
      "History",
      h(
        "span",
        { class: "actions" },
        unitField(draw),
        h("button", {
          title: `Up to the newest ${CSV_ROWS} that match`,
          click: () =>
            show(trouble, () =>
              download(
                route("measurements"),
                { ...filters, limit: CSV_ROWS, format: "csv" },
                "history.csv",
              )),
        }, "Download CSV"),
      ),
    ),
    trouble,
    card(
      "",
      form(
        (values) => {
          const address = changed({ ...values, before: null, after: null });
          if (address === location.hash) draw();
          else location.hash = address;
        },
        field("Source", h("input", { name: "source", value: source })),
        field("Part", h("input", { name: "part", value: part })),
        field(
          "Verdict",
          select("verdict", [["", "Any"], ...constants.history.verdict.keywords], verdict ?? ""),
        ),
        field("From", h("input", { name: "from", type: "date", value: from })),
        field("To", h("input", { name: "to", type: "date", value: to })),
        h("button", { class: "primary" }, "Filter"),
      ),
      results,
    ),
  );
  await draw();
}
