// The newest result, for the wall.

/** @import { HistoryPage, Result, PageContext } from "./types.js" */
/** @import { Unit } from "./format.js" */
import { changed, link, remember } from "./address.js";
import { ApiError, get, route } from "./api.js";
import { plot } from "./chart.js";
import { card, field, fill, h, heading, note, select } from "./dom.js";
import { headline, limitTable, mapHistoryText, outcomeOf, verdictBanner } from "./figures.js";
import { fixedRange, rangeControl } from "./fixed-range.js";
import { duration, NANOMETRES, quantityOf, time, titleOf, unitField, unitFor } from "./format.js";
import { resultMap } from "./map.js";
import { follow } from "./stream.js";
import { problem, skipping } from "./tasks.js";
import { termBars, termsNote, termsOf } from "./terms.js";
import { unseenVerdicts } from "./unseen.js";
import { openDoubts, warningList } from "./warnings.js";
import { welcome } from "./welcome.js";

const TREND_LENGTH = 60;
const SLOW_MS = 4000;
const PICTURE_SIZE = 640; // the same on every screen, so that the daemon draws each map once

/** @type {[string, string][]} */
const STALE_AFTER = [["10", "10 s"], ["60", "1 min"], ["600", "10 min"], ["3600", "1 h"], [
  "86400",
  "1 day",
]];

/** @type {[string, string[], (result: Result) => unknown][]} A title, its figures' paths, its value. */
const TRENDS = [
  ["PV", ["surface.pv_nm"], ({ surface }) => surface.pv_nm],
  ["RMS", ["surface.rms_nm"], ({ surface }) => surface.rms_nm],
  [
    "Power",
    ["metrics.power_nm", "fit.power_nm"],
    ({ metrics, fit }) => metrics.power_nm ?? fit.power_nm,
  ],
];

/**
 * @param {Result[]} results Oldest first. The newest one's limits are drawn.
 * @param {Unit} unit
 */
function trends(results, unit) {
  const newest = results[results.length - 1];
  return TRENDS.map(([title, paths, valueOf]) => {
    const limitsOf = (/** @type {Result} */ result) =>
      result.verdict?.limits.filter(({ figure }) =>
        paths.includes(figure.replace(/^abs\((.*)\)$/, "$1"))
      ) ?? [];
    const y = results.map((result) => {
      const nm = quantityOf(result) === quantityOf(newest) && valueOf(result);
      return typeof nm === "number" ? nm / unit.nm : null;
    });
    const doubted = results.map((result, i) =>
      y[i] !== null &&
      (openDoubts(result.warnings).length > 0 ||
        limitsOf(result).map(outcomeOf).includes("undecided"))
    );
    return card(
      title,
      plot({
        title: `The trend of ${title}`,
        style: "dots",
        x: results.map((_, i) => i + 1 - results.length),
        y,
        failed: results.map((result) => limitsOf(result).map(outcomeOf).includes("fail")),
        doubted,
        limits: limitsOf(newest).flatMap(({ figure, limit }) =>
          paths.includes(figure) ? [limit] : [limit, -limit]
        ).map((nm) => nm / unit.nm),
        xLabel: `results since ${time(results[0].received_at)}`,
        yLabel: unit.name + (doubted.includes(true) ? " · ○ in doubt" : ""),
      }),
    );
  });
}

/**
 * Tells the stylesheet how long the figures are, so that it can size them to fit.
 * @param {HTMLElement} figures
 */
function sizedToFit(figures) {
  const largest = [...figures.querySelectorAll(":not(.lesser) > strong")];
  const lengths = largest.map(({ textContent }) => String(textContent).length);
  figures.style.setProperty("--digits", String(Math.max(...lengths)));
  return figures;
}

/**
 * Everything is fetched before any of it is shown, so that a map never stands beside another's figures.
 * @param {Result} result
 * @param {Result[]} recent
 */
async function board(result, recent) {
  const title = h(
    "h2",
    { class: "part" },
    h("a", { href: link("measurement", result.id) }, titleOf(result)),
  );
  const when = [result.source, time(result.received_at)]
    .filter(Boolean).join(" · ");
  if (result.error) {
    return [
      card(
        "",
        title,
        note(when),
        h("div", { class: "verdict" }, h("span", { class: "badge fail" }, "✕ Not measured")),
        problem(new ApiError(result.error)),
      ),
    ];
  }
  const unit = unitFor(result),
    missed =
      result.verdict?.limits.filter((line) =>
        outcomeOf(line) === "fail" || line.within_uncertainty
      ) ?? [];
  const [map, bars] = await Promise.all([
    resultMap(result, {}, unit, PICTURE_SIZE, fixedRange("surface")).catch(problem),
    termsOf(result).then((terms) => [termBars(terms, unit), termsNote(result, unit)], problem),
  ]);
  return [
    h(
      "div",
      { class: "wall" },
      card("", map),
      card(
        "",
        title,
        note(
          [when, quantityOf(result) === "wavefront" && "wavefront", mapHistoryText(result)].filter(
            Boolean,
          ).join(" · "),
        ),
        result.reanalysis_of && h("p", { class: "again" }, "An earlier frame, analysed again"),
        verdictBanner(result),
        sizedToFit(headline(result, unit)),
        warningList(result.warnings),
        missed.length > 0 && limitTable(result, missed),
      ),
      card("Terms", bars),
    ),
    h("div", { class: "thirds" }, trends(recent, unit)),
  ];
}

/** @param {PageContext} context */
export function livePage({ main, query, signal }) {
  const source = query.get("source") ?? "",
    body = h("div", { id: "board" }),
    state = h("span", { id: "state", class: "state" }),
    unseen = unseenVerdicts(source);
  const sources = select(
    "source",
    [["", "Any"], ...source ? [source] : []],
    source,
    (source) => location.hash = changed({ source }),
  );
  const staleAfter = Number(query.get("stale")) > 0 ? String(Number(query.get("stale"))) : "600";
  const stale = select(
    "stale",
    [...new Map([[staleAfter, `${staleAfter} s`], ...STALE_AFTER])].sort(([a], [b]) =>
      Number(a) - Number(b)
    ),
    staleAfter,
    (stale) => remember({ stale }),
  );
  const range = rangeControl(() => newest && present(newest));
  range.follow("surface", NANOMETRES);
  /** @type {Result[]} */
  let recent = [];
  /** @type {Result | undefined} */
  let latest; // on screen
  /** @type {Result | undefined} */
  let newest;
  let trouble = "connecting", clockAheadMs = 0, drawingSince = Infinity;

  /** @param {Result} result */
  function noteSource({ source }) {
    if (source && ![...sources.options].some(({ value }) => value === source)) {
      sources.append(h("option", { value: source }, source));
    }
  }

  function tell() {
    const age = latest ? (Date.now() + clockAheadMs - Date.parse(latest.received_at)) / 1e3 : 0;
    const [kind, words] = trouble === "connecting"
      ? ["waiting", "Connecting…"]
      : trouble
      ? ["lost", `✕ Disconnected: ${trouble}`]
      : Date.now() - drawingSince > SLOW_MS
      ? ["stale", "⚠ Stale: a newer result is slow to load"]
      : !latest
      ? ["live", "● Waiting for a frame"]
      : age > Number(stale.value)
      ? ["stale", `⚠ Stale: nothing new for ${duration(age)}`]
      : ["live", `● Live, ${duration(age)} ago`];
    main.dataset.state = kind;
    fill(state, words);
  }

  /** @param {Result} result */
  async function draw(result) {
    const earlier = recent.filter(({ id, seq }) =>
      id !== result.id && !(seq && result.seq && seq > result.seq)
    );
    if (!result.error) recent = [...earlier, result].slice(-TREND_LENGTH);
    const parts = await board(result, recent), focused = body.contains(document.activeElement);
    fill(body, parts);
    if (!result.error) range.follow("surface", unitFor(result));
    if (focused) body.querySelector("a")?.focus({ preventScroll: true });
    latest = result, drawingSince = Infinity;
    tell();
  }

  /** @param {string} source */
  async function stored(source) {
    /** @type {HistoryPage} */
    const { measurements } = await get(route("measurements"), { source, limit: TREND_LENGTH });
    measurements.forEach(noteSource);
    return measurements.filter(({ error }) => !error).reverse();
  }

  async function catchUp() {
    [recent] = await Promise.all([stored(source), source && stored("")]);
    unseen.startAfter(recent);
    if (!newest && !recent.length) fill(body, welcome(source));
  }

  let caughtUp = Promise.resolve();
  const present = skipping(async (/** @type {Result} */ result) => {
    drawingSince = Date.now();
    await caughtUp;
    await Promise.all([draw(result), unseen.checkUpTo(result)]);
  });

  fill(
    main,
    heading(
      "Live",
      state,
      h(
        "span",
        { class: "actions" },
        field("Source", sources),
        field("Stale after", stale),
        range.element,
        unitField(() => newest && present(newest)),
      ),
    ),
    unseen.element,
    body,
  );
  const timer = setInterval(tell, 1000);
  signal.addEventListener("abort", () => clearInterval(timer));
  tell();
  follow(source, {
    connected(aheadMs) {
      trouble = "", clockAheadMs = Math.abs(aheadMs) > 2000 ? aheadMs : 0;
      caughtUp = catchUp().catch((error) => fill(body, problem(error)));
      tell();
    },
    result(result) {
      newest = result;
      noteSource(result);
      present(result);
    },
    lost(why) {
      trouble = why;
      tell();
    },
  }, signal);
}
