// One page to print, for a measurement or for a calibration.

/** @import { Options, Result, PageContext } from "./types.js" */
/** @import { Child } from "./dom.js" */
import { link } from "./address.js";
import { closureSummary, doneCalibration, flatPanel, flatTermTable } from "./calibration.js";
import { facts, fill, h, heading, note, table } from "./dom.js";
import {
  calloutNote,
  figureList,
  headline,
  limitTable,
  partTable,
  subjectText,
  verdictBanner,
} from "./figures.js";
import {
  capitalised,
  figure,
  inputText,
  measuredAt,
  quantityOf,
  titleOf,
  unitField,
  unitFor,
} from "./format.js";
import { hasPicture, resultMap } from "./map.js";
import { doneResult } from "./measurement.js";
import { phaseNote } from "./phase.js";
import { problem, show } from "./tasks.js";
import { amountText, termsNote, termsOf } from "./terms.js";
import { warningList } from "./warnings.js";

const PRINTED_TERMS = 36;
const PRINTED_IDS = 20;
const PRINTED_FLAT_TERMS = 12;
const UNKNOWN = "not recorded";

/** The height that both A4 and Letter have within their margins, in CSS pixels. */
const PAGE_HEIGHT = 950;

/** @param {string} stamp */
function utc(stamp) {
  return `${stamp.slice(0, 19).replace("T", " ")} UTC`;
}

/**
 * A report goes to customers, and the retry key is the lab's own.
 * @param {Options} options
 */
function settings({ key: _, ...options }) {
  return h(
    "p",
    { class: "settings" },
    Object.entries(options).flatMap((
      [name, value],
    ) => [h("span", {}, `${name}=`, h("b", {}, String(value))), " "]),
  );
}

/**
 * @param {string} title
 * @param {(Child | Child[])[]} children
 */
function section(title, ...children) {
  return h("section", {}, h("h3", {}, title), ...children);
}

/** @param {Result} result */
function limitColumns(result) {
  const limits = result.verdict?.limits ?? [], half = Math.ceil(limits.length / 2);
  const columns = limits.length > 8 ? [limits.slice(0, half), limits.slice(half)] : [limits];
  return h("div", { class: "columns" }, columns.map((some) => limitTable(result, some)));
}

/** @param {NonNullable<Result["average"]>} average */
function averageSection(
  { ids, repeatability_nm, references, treatment: { circle: _, ...history } },
) {
  const listed = ids.slice(0, PRINTED_IDS).join(" ") + (ids.length > PRINTED_IDS ? " …" : "");
  return section(
    `The ${ids.length} maps of this average, which were treated before the settings above`,
    settings({
      ...history,
      references: JSON.stringify(references),
      repeatability_nm: figure(repeatability_nm),
      ids: listed,
    }),
  );
}

/**
 * A long report is set smaller, so that its verdict and its settings stay on one sheet.
 * @param {HTMLElement} sheet
 * @param {() => Promise<Child[]>} make
 */
async function typeset(sheet, make) {
  await show(sheet, make);
  for (let size = 12; size >= 7; size -= 0.5) {
    sheet.style.fontSize = `${size}px`;
    if (sheet.offsetHeight <= PAGE_HEIGHT) break;
  }
}

/**
 * @param {HTMLElement} main
 * @param {string} title
 * @param {string} back
 * @param {Child} [control]
 */
function layOut(main, title, back, control) {
  const sheet = h("article", { class: "report" });
  fill(
    main,
    heading(
      `Report: ${title}`,
      h(
        "span",
        { class: "actions" },
        control,
        h("a", { class: "button", href: back }, "Back"),
        h("button", { class: "primary", click: () => print() }, "Print"),
      ),
    ),
    h("div", { class: "desk" }, h("div", { class: "paper" }, sheet)),
  );
  return sheet;
}

/** @param {PageContext} context */
export async function reportPage(context) {
  const result = await doneResult(context.name, context), { input, verdict } = result;
  const draw = () =>
    typeset(sheet, async () => {
      const unit = unitFor(result), terms = (await termsOf(result)).slice(0, PRINTED_TERMS);
      const map = hasPicture(result)
        ? await resultMap(result, {}, unit).catch(problem)
        : note("There is no map: the frame was not kept.");
      return [
        h(
          "header",
          {},
          h(
            "div",
            {},
            note(`${capitalised(quantityOf(result))} measurement`),
            h("h2", {}, titleOf(result)),
          ),
          verdictBanner(result),
        ),
        h(
          "div",
          { class: "top" },
          map,
          h(
            "div",
            {},
            headline(result.surface, unit),
            note(subjectText(result), quantityOf(result) === "surface" && " A bump is positive."),
            phaseNote(result, unit),
            facts([
              ["Measured", measuredAt(result)],
              ["Received", utc(result.received_at)],
              ["Source", result.source],
              ["Measurement", result.id],
              ["Analysed again from", result.reanalysis_of],
              ["Input", inputText(result)],
              [
                "Wavelength",
                input.wavelength_nm ? `${Number(input.wavelength_nm.toFixed(3))} nm` : UNKNOWN,
              ],
              [
                "Software",
                result.version ? `flatd ${result.version} on ${result.timing.backend}` : UNKNOWN,
              ],
            ]),
          ),
        ),
        warningList(result.warnings),
        verdict && section("Limits", limitColumns(result), calloutNote(result)),
        result.parts && section("Parts", partTable(result, unit)),
        section("Figures", figureList(result, unit)),
        section(
          "Coefficients",
          termsNote(result, unit),
          facts(
            terms.map((
              { index, name, term, nm },
            ) => [`${index}. ${name || term.join(", ")}`, amountText(term, nm, unit)]),
          ),
          result.fit.terms.length > PRINTED_TERMS &&
            note(`Only the first ${PRINTED_TERMS} are printed.`),
        ),
        section("Settings", settings(result.options)),
        result.average && averageSection(result.average),
        section(
          "Checksums",
          settings({
            "input XXH128": input.xxh128 ?? UNKNOWN,
            ...Object.fromEntries(
              Object.entries(result.resources).map((
                [kind, { sha256 }],
              ) => [`${kind} SHA-256`, sha256]),
            ),
          }),
        ),
      ];
    });
  /** @type {HTMLElement} */
  const sheet = layOut(
    context.main,
    titleOf(result),
    link("measurement", result.id),
    unitField(() => draw()),
  );
  await draw();
}

/** @param {PageContext} context */
export async function calibrationReportPage(context) {
  const calibration = await doneCalibration(context),
    { name, measurements, files, aperture } = calibration;
  const rows = measurements.map((
    { id, reference, test, angle_deg, closure_rms_nm },
    i,
  ) => [id, `${test} against ${reference}`, `${angle_deg}°`, figure(closure_rms_nm, 3), files[i]]);
  const readings = new Map(
    measurements.map(({ options: { part: _, key: __, ...rest } }) => [JSON.stringify(rest), rest]),
  );
  await typeset(layOut(context.main, name, link("calibration", name)), async () => [
    h(
      "header",
      {},
      h("div", {}, note("Absolute flatness, by the three-flat test"), h("h2", {}, name)),
      facts([["Solved", utc(calibration.created_at)], [
        "Software",
        calibration.version ? `flatd ${calibration.version}` : UNKNOWN,
      ], [
        "Circle",
        `${aperture.cx.toFixed(1)}, ${aperture.cy.toFixed(1)}, radius ${
          aperture.radius.toFixed(1)
        } px`,
      ]]),
    ),
    h(
      "div",
      { class: "flats" },
      await Promise.all(
        Object.keys(calibration.flats).map(async (flat) =>
          section(`Flat ${flat}`, await flatPanel(calibration, flat))
        ),
      ),
    ),
    note(
      "Each flat as seen facing it, without piston, tilt or any blind term. A bump is positive.",
    ),
    h("div", { class: "closure" }, section("Closure", closureSummary(calibration))),
    section(
      "The lowest terms, with one standard deviation",
      await flatTermTable(calibration, PRINTED_FLAT_TERMS),
    ),
    section(
      "Measurements",
      table(["Measurement", "Set-up", ">Angle", ">Closure, nm", "Input XXH128"], rows),
    ),
    section(
      "Settings",
      settings(calibration.options),
      [...readings.values()].map(settings),
      settings({ "calibration SHA-256": calibration.sha256 }),
    ),
  ]);
}
