// A lot: its yield, one figure's control chart and histogram, and any gauge study.

/** @import { HistoryPage, PageContext, Result } from "./types.js" */
/** @import { Gauge, Lot, Point, Statistics } from "./lot-types.js" */
import { changed, link } from "./address.js";
import { ApiError, download, get, route } from "./api.js";
import { plot } from "./chart.js";
import constants from "./constants.js";
import { card, facts, field, fill, form, h, heading, note, select, table } from "./dom.js";
import { badge, describe, titleWithUnit } from "./figures.js";
import { capitalised, digitsToTell, figure, time } from "./format.js";
import { sentence, show } from "./tasks.js";

const USUAL_FIGURES = ["surface.pv_nm", "surface.rms_nm", "residual.pv_nm", "residual.rms_nm"];
const LISTED_BEYOND = 20;
const LEFT_OUT = {
  reanalysed: "replaced by a re-analysis",
  failed: "not measured",
  no_value: "without this figure",
  doubted: "in doubt",
};

/**
 * The paths of the numbers in a result's metrics, but for the sizes that were asked for.
 * @param {unknown} value
 * @param {string} path
 * @returns {string[]}
 */
function numberPaths(value, path) {
  if (typeof value === "number") return /(_mm|\.count)$/.test(path) ? [] : [path];
  return typeof value !== "object"
    ? []
    : Object.entries(value ?? {}).flatMap(([name, member]) =>
      numberPaths(member, Array.isArray(value) ? `${path}[${name}]` : `${path}.${name}`)
    );
}

/**
 * A limit on a magnitude is shown on both sides of the figure.
 * @param {Result[]} results
 */
function limitedFigures(results) {
  const lines = results.flatMap(({ verdict }) => verdict?.limits ?? []);
  return [...new Set(lines.map((line) => line.figure.replace(/^abs\((.*)\)$/, "$1")))];
}

/**
 * The one with the least Cpk, if there is a choice and any has one.
 * @param {string} lot
 * @param {string[]} paths
 */
async function leastCapable(lot, paths) {
  let worst = "", least = Infinity;
  for (const path of paths.length > 1 ? paths : []) {
    /** @type {Pick<Statistics, "cpk">} */
    const { cpk } = await get(route("statistics"), { lot, figure: path }).catch((error) => {
      // A figure that is unlike from part to part must not keep the others from being shown.
      if (error instanceof ApiError && error.status === 422) return { cpk: null };
      throw error;
    });
    if (cpk !== null && cpk < least) [worst, least] = [path, cpk];
  }
  return worst;
}

/**
 * Those with limits come first.
 * @param {Result[]} results
 */
function figuresOf(results) {
  const measured = results.flatMap(({ metrics }) => numberPaths(metrics, "metrics"));
  return [...limitedFigures(results), ...USUAL_FIGURES, ...measured];
}

/**
 * @param {number | null} value
 * @param {string} unit
 */
function amount(value, unit, digits = 4) {
  return value === null ? null : `${figure(value, digits)}\u00a0${unit}`;
}

/** @param {number | null} share */
function percent(share) {
  return share === null ? null : `${(100 * share).toFixed(1)}%`;
}

/** @param {Point} point */
function nameOf({ part, id, number }) {
  return (part ?? id ?? "Deleted") + (number ? `, number ${number}` : "");
}

/** @param {Statistics} found */
function summaryCard(found) {
  const { outcomes, limits, left_out } = found, { unit } = describe(found.figure);
  const one = (/** @type {string} */ name, /** @type {string | null} */ text) =>
    h("div", {}, h("span", {}, name), h("strong", { "data-figure": name }, text ?? "–"));
  /** Rounded down, so that no lot reads better than it is. */
  const down = (/** @type {number | null} */ value, /** @type {number} */ step) =>
    value === null ? null : Math.floor(value / step + 1e-9) * step;
  const index = (/** @type {number | null} */ value) =>
    down(value, 0.01)?.toFixed(2).replace("-", "−") ?? null;
  const digits = Math.max(
    digitsToTell(found.min, [limits.lower]),
    digitsToTell(found.max, [limits.upper]),
  );
  const leftOut = Object.entries(LEFT_OUT).flatMap(([cause, words]) =>
    left_out[cause] ? [`${left_out[cause]} ${words}`] : []
  );
  return card(
    "",
    h(
      "div",
      { class: "headline" },
      one("Yield", percent(down(found.yield, 0.001))),
      one("Values", String(found.count)),
      one("Cpk", index(found.cpk)),
      one("Ppk", index(found.ppk)),
    ),
    h(
      "p",
      { class: "outcomes" },
      /** @type {const} */ (["pass", "fail", "undecided"]).map((outcome) =>
        outcomes[outcome] > 0 && h("span", {}, badge(outcome), ` ${outcomes[outcome]}`)
      ),
      found.unjudged > 0 && h("span", {}, `${found.unjudged} without a verdict`),
    ),
    facts([
      ["Mean", amount(found.mean, unit)],
      ["Standard deviation", amount(found.sd, unit)],
      ["Least", amount(found.min, unit, digits)],
      ["Most", amount(found.max, unit, digits)],
      ["Lower limit", amount(limits.lower, unit, digits)],
      ["Upper limit", amount(limits.upper, unit, digits)],
    ]),
    leftOut.length > 0 && note(`Left out of the values: ${leftOut.join(", ")}.`),
    found.notes.map(({ message }) => note(message)),
  );
}

/** @param {Statistics} found */
function controlCard({ figure: path, points, chart, count }) {
  const { centre, lower, upper, beyond, beyond_count } = chart, first = points[0].index;
  const listed = beyond.slice(-LISTED_BEYOND),
    address = (/** @type {Point} */ point) => link("measurement", point.id ?? "");
  return card(
    "Control chart",
    plot({
      title: `${describe(path).name} of each part, in the order of measurement`,
      style: "dots",
      x: points.map(({ index }) => index + 1),
      y: points.map(({ value }) => value),
      xLabel: "Order of measurement",
      yLabel: titleWithUnit(path),
      failed: points.map(({ outcome }) => outcome === "fail"),
      doubted: points.map(({ outcome }) => outcome === "undecided"),
      guides: [lower, centre, upper].filter((value) => value !== null),
      circled: beyond.filter(({ index }) => index >= first).map((point) => (
        { at: point.index - first, href: address(point), title: nameOf(point) }
      )),
    }),
    note(
      lower !== null &&
        `The lines are the mean and the control limits, ${figure(lower)} and ${figure(upper)}. ${
          beyond_count ? `Beyond them, and circled: ${beyond_count}.` : "No value is beyond them."
        } `,
      "A cross is a part that failed any limit, and a ring one that is undecided.",
      first > 0 && ` These are the last ${points.length} of ${count}.`,
    ),
    listed.length > 0 && table(
      [">Order", "Part", `>${titleWithUnit(path)}`, "Verdict", "Operator"],
      listed.map((point) => [
        String(point.index + 1),
        h("a", { href: address(point) }, nameOf(point)),
        figure(point.value),
        point.outcome && badge(point.outcome),
        point.operator,
      ]),
    ),
    beyond_count > listed.length && note(`The last ${listed.length} are listed.`),
  );
}

/** @param {Statistics} found */
function histogramCard({ figure: path, histogram: { edges, counts }, limits }) {
  return card(
    "Histogram",
    plot({
      title: `How ${describe(path).name} is distributed, beside its tolerance`,
      style: "bars",
      x: counts.map((_, i) => (edges[i] + edges[i + 1]) / 2),
      y: counts,
      xLabel: titleWithUnit(path),
      yLabel: "Parts",
      binWidth: edges[1] - edges[0],
      xLimits: [limits.lower, limits.upper].filter((limit) => limit !== null),
    }),
  );
}

/**
 * Whether several operators took part, and most measurements were repeated.
 * @param {Point[]} points
 */
function looksLikeStudy(points) {
  const named = points.filter(({ part, operator }) => part && operator);
  const parts = new Set(named.map(nameOf)), operators = new Set(named.map((one) => one.operator));
  return operators.size > 1 && named.length >= 2 * parts.size;
}

/** @param {Gauge} study */
function gaugeFigures(study) {
  const { unit } = describe(study.figure);
  return h(
    "div",
    { class: "spread" },
    h(
      "div",
      {},
      facts([
        ["Repeatability", amount(study.repeatability_sd, unit)],
        ["Reproducibility", amount(study.reproducibility_sd, unit)],
        ["Gauge, both together", amount(study.gauge_sd, unit)],
        ["Between parts", amount(study.part_sd, unit)],
        ["Share of the tolerance", percent(study.tolerance_share)],
        ["Share of the variation", percent(study.variation_share)],
      ]),
      note(
        `Standard deviations, from ${study.parts} parts, ${study.operators} operators and ${study.trials} trials. `,
        study.tolerance_share !== null &&
          `Six of the gauge's are set against a tolerance of ${amount(study.tolerance, unit)}.`,
      ),
      study.notes.map(({ message }) => note(message)),
    ),
    table(
      ["Source", ">DF", ">Sum of squares", ">Mean square", ">F"],
      study.anova.map(({ source, df, ss, ms, f }) => [
        capitalised(source),
        String(df),
        ...[ss, ms, f].map((value) => figure(value)),
      ]),
    ),
  );
}

/** @param {HTMLElement} main */
async function listLots(main) {
  /** @type {{lots: Lot[]}} */
  const { lots } = await get(route("lots"), { limit: 200 });
  fill(
    main,
    heading("Lots"),
    card(
      "",
      form(
        ({ lot }) => location.hash = link("lot", "", { lot }),
        field("Lot", h("input", { name: "lot", required: true })),
        h("button", { class: "primary" }, "Open"),
      ),
      lots.length === 0
        ? note("No result has a lot yet. Give one when you measure, and it will be listed here.")
        : table(
          ["Lot", ">Measurements", "Drawing", "Last measured"],
          lots.map(({ lot, measurements, drawing, received_at }) => [
            h("a", { href: link("lot", "", { lot }) }, lot),
            String(measurements),
            drawing,
            time(received_at),
          ]),
        ),
    ),
  );
}

/** @param {PageContext} context */
export async function lotPage({ main, query }) {
  const lot = query.get("lot");
  if (!lot) return listLots(main);
  /** @type {HistoryPage} */
  const { measurements } = await get(route("measurements"), { lot, limit: 20 });
  if (measurements.length === 0) {
    const others = h("a", { href: link("lot") }, "See those that there are.");
    return fill(main, heading(`Lot ${lot}`), note("No stored result is of this lot. ", others));
  }
  const offered = figuresOf(measurements);
  const chosen = query.get("figure") || await leastCapable(lot, limitedFigures(measurements)) ||
    offered[0];
  /** @type {Statistics} */
  const found = await get(route("statistics"), { lot, figure: chosen, points: true });
  const trouble = h("div"), gauge = looksLikeStudy(found.points) && h("div", { id: "gauge" });
  const csv = { lot, limit: constants.history.limit.max, format: "csv", columns: "limits" };
  fill(
    main,
    heading(
      `Lot ${lot}`,
      h(
        "span",
        { class: "actions" },
        field(
          "Figure",
          select(
            "figure",
            [...new Set([...offered, found.figure])].map((path) => [path, titleWithUnit(path)]),
            found.figure,
            (figure) => location.hash = changed({ figure }),
          ),
        ),
        h("a", { class: "button", href: link("history", "", { lot }) }, "Results"),
        h("button", {
          title: `Up to the newest ${csv.limit}, re-analysed ones too`,
          click: () => show(trouble, () => download(route("measurements"), csv, "lot.csv")),
        }, "Download CSV"),
        h("a", { class: "button primary", href: link("certificate", "", { lot }) }, "Certificate"),
      ),
    ),
    trouble,
    h(
      "div",
      { class: "lot" },
      summaryCard(found),
      found.points.length > 0 && [histogramCard(found), controlCard(found)],
      gauge && card("Gauge study", gauge),
    ),
  );
  if (gauge) {
    await show(
      gauge,
      () =>
        get(route("statistics", "gauge"), { lot, figure: chosen })
          .then(gaugeFigures, (error) => note(sentence(error.message))),
    );
  }
}
