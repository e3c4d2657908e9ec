// A lot's certificate: what was found of every part, and whether the lot conforms.

/** @import { Outcome, PageContext, Result } from "./types.js" */
/** @import { Entry } from "./lot-entries.js" */
/** @import { Column } from "./lot-listing.js" */
import { link } from "./address.js";
import { get, route } from "./api.js";
import {
  acceptedDoubts,
  decisionRule,
  distinct,
  letterhead,
  referencesOf,
  referenceText,
  signature,
  treatmentOf,
  wavelengthText,
} from "./certificate.js";
import { facts, field, fill, form, h, heading, note, table } from "./dom.js";
import { calloutNote, lineWords, mapHistoryText, stepOptions } from "./figures.js";
import { counted, NANOMETRES, quantityOf, titleOf } from "./format.js";
import { lotEntries, standingOf, STANDINGS } from "./lot-entries.js";
import { entryTables } from "./lot-listing.js";
import { layOut, section, UNKNOWN, utc } from "./sheet.js";
import { termsNote } from "./terms.js";

/** The steps that a drawing states with its limits, unlike a mask or a circle, which follow the part. */
const STATED_STEPS = /^(clear_(aperture|rectangle_mm)|obscuration|lowpass|highpass)/;

/** The options that say what a metric's figure means, each with the figures that it changes. */
const METRIC_OPTIONS = Object.entries({
  pvq_percent: /metrics\.pvq/,
  window_mm: /metrics\.subaperture/,
  slope_stencil: /metrics\.slope/,
  slope_lowpass_mm: /metrics\.slope/,
  use_wavelength_nm: /metrics\.(strehl|psf)/,
  index: /metrics\.parallelism/,
});

/**
 * Those that were given for the figures that have limits, as name=value.
 * @param {Result} result
 */
function metricOptions({ options, verdict }) {
  return METRIC_OPTIONS.filter(([name, figures]) =>
    options[name] && verdict?.limits.some(({ figure }) => figures.test(figure))
  ).map(([name]) => `${name}=${options[name]}`);
}

/** @param {Result} result */
function limitsATerm({ verdict }) {
  return verdict?.limits.some(({ figure }) => figure.includes("fit.coefficients"));
}

/**
 * A result's limits, with all that says what they are limits on. They are as they were written, so
 * that one in waves is the same at any wavelength. Each instrument may have its own uncertainty.
 * @param {Result} result
 */
function tolerancesKey(result) {
  const lines = result.verdict?.limits.map((line) => {
    const { relation, limit, drawing, uncertainty } = line;
    const bound = drawing?.wavelength_nm ? `${drawing.limit} ${drawing.unit}` : limit;
    return [lineWords(line, result).name, relation, bound, Boolean(uncertainty)].join();
  });
  return JSON.stringify([
    lines?.sort(),
    result.surface.removed,
    stepOptions(result).filter((step) => STATED_STEPS.test(step)),
    metricOptions(result),
    limitsATerm(result) && [result.fit.basis, result.fit.normalization],
  ]);
}

/**
 * All that the certificate states once for the parts that share it.
 * @param {Result} result
 */
function conditionsKey(result) {
  const { drawing, source, options, verdict } = result;
  return JSON.stringify([
    [drawing, source, wavelengthText(result), quantityOf(result), mapHistoryText(result)],
    [
      referencesOf(result),
      options.subtract,
      treatmentOf(result)?.referenced,
      treatmentOf(result)?.subtracted,
    ],
    [options.callout, options.uncertainty, result.input.wedge, metricOptions(result)],
    limitsATerm(result) && termsNote(result, NANOMETRES).textContent,
    verdict?.limits.map((line) => [lineWords(line, result).name, line.relation, line.limit]),
  ]);
}

/**
 * How many entries have each standing.
 * @param {Entry[]} entries
 */
function tally(entries) {
  return Object.entries(STANDINGS).map(([name, words]) => ({
    name,
    ...words,
    count: entries.filter(({ standing }) => standing === name).length,
  }));
}

/**
 * As in the daemon's statistics, the yield is of those that were judged. It is never rounded up.
 * @param {Entry[]} entries
 */
function countTable(entries) {
  const counts = tally(entries), [passed, failed, undecided] = counts.map(({ count }) => count);
  const judged = passed + failed + undecided;
  const element = table(
    [
      ">Parts",
      ">Measurements",
      ...counts.map(({ title }) => `>${title}`),
      ">Yield of those judged",
    ],
    [[
      entries.filter(({ turn }) => turn === 1).length,
      entries.length,
      ...counts.map(({ count }) => count),
      judged ? `${Math.floor(1000 * passed / judged) / 10}%` : "–",
    ].map(String)],
  );
  element.classList.add("counts");
  return element;
}

/**
 * Only a lot in which every measurement passed, against one set of tolerances, conforms.
 * @param {Entry[]} entries
 * @returns {[style: Outcome, words: string, statement: string]}
 */
function conclusion(entries) {
  const others = tally(entries).filter(({ name, count }) => name !== "pass" && count > 0)
    .map(({ count, said }) => `${count} ${said}`).join(", ");
  const last = entries.filter(({ turn, turns }) => turn === turns).map(({ standing }) => standing);
  if (others) {
    const statement = `Of ${counted(entries.length, "measurement")}: ${others}.` +
      (last.every((standing) => standing === "pass")
        ? " Every part passed when it was last measured."
        : "");
    return last.includes("fail")
      ? ["fail", "✕ NOT ALL PASSED", statement]
      : ["undecided", "? NOT ALL PASSED", statement];
  }
  return distinct(entries.map(({ result }) => tolerancesKey(result))).length > 1
    ? [
      "undecided",
      "? TOLERANCES DIFFER",
      "Every part passed, but they were not all judged alike. Compare the sets of conditions below.",
    ]
    : [
      "pass",
      "✓ CONFORMS",
      "Every part listed here passed, so the lot conforms to the tolerances below.",
    ];
}

/**
 * What re-analyses changed, which the counts do not show.
 * @param {Entry[]} entries
 * @param {Result[]} withdrawn
 */
function reanalysisNotes(entries, withdrawn) {
  const turned = entries.filter(({ standing, earlier }) =>
    standing === "pass" &&
    (earlier.some((one) => one.standing === "fail" || one.standing === "undecided"))
  );
  const gone = withdrawn.map((result) =>
    `${titleOf(result)} (${STANDINGS[standingOf(result)].said})`
  );
  return [
    turned.length > 0 &&
    h(
      "p",
      {},
      `${
        counted(turned.length, "measurement")
      } passed only when analysed again, as the list remarks.`,
    ),
    gone.length > 0 &&
    h(
      "p",
      { class: "rule" },
      `Not listed, as a later analysis took them out of this lot: ${gone.join("; ")}.`,
    ),
  ];
}

/**
 * @param {Result} result The first that was measured so.
 * @param {string} title
 */
async function conditions(result, title) {
  const rows = result.verdict?.limits.map((line) => {
    const { name, unit, pair, drawnPair, uncertainty } = lineWords(line, result);
    return [
      name,
      drawnPair ? `${drawnPair[1]} (${pair[1]})` : pair[1],
      uncertainty ? `${uncertainty} ${unit}` : "not taken into account",
    ];
  });
  const treatment = [mapHistoryText(result), ...metricOptions(result)].join("; ");
  const element = section(
    title,
    facts([
      ["Drawing", result.drawing],
      ["Instrument", result.source ?? UNKNOWN],
      ["Wavelength", wavelengthText(result)],
      ["Reference calibration", await referenceText(result)],
    ]),
    note(`The ${quantityOf(result)}, with ${treatment}.`),
    rows && table(["Figure", ">Limit", ">Expanded uncertainty"], rows),
    limitsATerm(result) && termsNote(result, NANOMETRES),
    calloutNote(result),
    decisionRule(result),
  );
  element.classList.add("conditions");
  return element;
}

/**
 * @param {string} lot
 * @param {Entry[]} entries
 * @param {Result[]} withdrawn
 */
async function certificate(lot, entries, withdrawn) {
  const { lab, node } = await get(route("info"));
  const results = [...new Set(entries.map(({ result }) => result))],
    measured = results.filter(({ error }) => !error);
  const [style, words, statement] = conclusion(entries);

  /** @type {Map<string, {number: number, first: Result}>} */
  const sets = new Map();
  const setOf = new Map(measured.map((result) => {
    const key = conditionsKey(result),
      set = sets.get(key) ?? { number: sets.size + 1, first: result };
    sets.set(key, set);
    return [result, set];
  }));
  const operators = distinct(results.map(({ operator }) => operator));
  const days = distinct(entries.flatMap(({ date }) => date.day ?? [])).sort();
  const bases = distinct(entries.map(({ date }) => date.basis));
  /** @type {Column[]} */
  const varying = [];
  if (operators.length > 1) varying.push(["~Operator", ({ result }) => result.operator ?? "–"]);
  if (sets.size > 1) {
    varying.push([">Set", ({ result }) => String(setOf.get(result)?.number ?? "–")]);
  }

  return [
    letterhead(
      lab,
      "Certificate of a lot",
      lot,
      h("div", { class: "verdict" }, h("span", { class: `badge ${style}` }, words)),
    ),
    h("p", { class: "statement" }, statement),
    reanalysisNotes(entries, withdrawn),
    countTable(entries),
    h(
      "section",
      {},
      facts([
        ["Operator", operators.join("; ")],
        ["Measured", distinct([days[0], days.at(-1)]).join(" to ")],
        [
          "Accepted doubts",
          distinct(measured.flatMap((result) => acceptedDoubts(result))).join(", ") || "none",
        ],
        [
          "Software",
          distinct(measured.map(({ version }) => version && `flatd ${version}`)).join("; "),
        ],
        ["Records kept on", node],
        ["Issued", utc(new Date().toISOString())],
      ]),
    ),
    await Promise.all(
      [...sets.values()].map(({ number, first }) =>
        conditions(first, `Conditions and tolerances${sets.size > 1 ? `, set ${number}` : ""}`)
      ),
    ),
    signature(),
    entryTables(lot, entries, varying, bases),
    h(
      "p",
      { class: "rule" },
      `Dates are by the instrument's clock or in UTC: ${
        bases.map((basis, i) => `(${i + 1}) ${basis}`).join("; ")
      }. `,
      "✕ marks a figure that failed, and ? one that is undecided. ",
      "A file that flatd refused leaves no record, so check the number of parts. ",
      `This ends the certificate of lot ${lot}, which lists ${
        counted(entries.length, "measurement")
      }.`,
    ),
  ];
}

/** @param {PageContext} context */
export async function lotCertificatePage({ main, query, signal }) {
  const lot = query.get("lot") ?? "";
  // An empty filter would choose the whole history.
  const { entries, withdrawn } = lot
    ? await lotEntries(lot, signal)
    : { entries: [], withdrawn: [] };
  if (entries.length > 0) {
    const content = await certificate(lot, entries, withdrawn);
    signal.throwIfAborted();
    const sheet = layOut(main, `Certificate: lot ${lot}`, link("lot", "", { lot }));
    sheet.classList.add("of-lot");
    return fill(sheet, ...content);
  }
  fill(
    main,
    heading("Certificate of a lot"),
    lot && note(`No stored measurement has the lot “${lot}”.`),
    form(
      (values) => location.hash = link("certificate", "", values),
      field("Lot", h("input", { name: "lot", value: lot, required: true })),
      h("button", { class: "primary" }, "Open"),
    ),
  );
}
