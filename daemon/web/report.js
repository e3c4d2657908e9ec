// One page to print: a part's certificate, or a calibration's report.

/** @import { Result, PageContext } from "./types.js" */
import { link } from "./address.js";
import { get, route } from "./api.js";
import { closureSummary, doneCalibration, flatPanel, flatTermTable } from "./calibration.js";
import {
  acceptedDoubts,
  ancestorsOf,
  dateOf,
  decisionRule,
  letterhead,
  referenceText,
  signature,
  wavelengthText,
} from "./certificate.js";
import { facts, h, note, table } from "./dom.js";
import {
  calloutNote,
  figureList,
  headline,
  limitTable,
  partTable,
  subjectText,
  verdictBanner,
} from "./figures.js";
import { figure, inputText, quantityOf, titleOf, unitField, unitFor } from "./format.js";
import { hasPicture, resultMap } from "./map.js";
import { doneResult } from "./measurement.js";
import { phaseNote } from "./phase.js";
import { layOut, section, settings, typeset, UNKNOWN, utc } from "./sheet.js";
import { problem } from "./tasks.js";
import { amountText, termsNote, termsOf, termTitle } from "./terms.js";
import { warningList } from "./warnings.js";

const PRINTED_TERMS = 36;
const PRINTED_IDS = 20;
const PRINTED_FLAT_TERMS = 12;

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

/** @param {PageContext} context */
export async function reportPage(context) {
  const result = await doneResult(context.name, context), { input, verdict } = result;
  const [{ lab }, ancestors, reference] = await Promise.all([
    get(route("info")),
    ancestorsOf(result),
    referenceText(result),
  ]);
  const { when, basis } = dateOf(result, ancestors);
  const draw = () =>
    typeset(sheet, async () => {
      const unit = unitFor(result), terms = (await termsOf(result)).slice(0, PRINTED_TERMS);
      const map = hasPicture(result)
        ? await resultMap(result, {}, unit).catch(problem)
        : note("There is no map: the frame was not kept.");
      return [
        letterhead(
          lab,
          `Certificate of a ${quantityOf(result)} measurement`,
          titleOf(result),
          verdictBanner(result),
        ),
        h(
          "div",
          { class: "top" },
          map,
          h(
            "div",
            {},
            headline(result, unit),
            note(subjectText(result), quantityOf(result) === "surface" && " A bump is positive."),
            phaseNote(result, unit),
            facts([
              ["Lot", result.lot],
              ["Drawing", result.drawing],
              ["Operator", result.operator ?? UNKNOWN],
              ["Instrument", result.source ?? UNKNOWN],
              ["Measured", `${when}, ${basis}`],
              [
                result.reanalysis_of ? "Analysed again" : "Received",
                (result.reanalysis_of || input.measured_at) && utc(result.received_at),
              ],
              ["Reference calibration", reference],
              ["Accepted doubts", acceptedDoubts(result).join(", ") || "none"],
              ["Measurement", result.id],
              ["Analysed again from", result.reanalysis_of],
              ["Input", inputText(result)],
              ["Wavelength", wavelengthText(result)],
              [
                "Software",
                result.version ? `flatd ${result.version} on ${result.timing.backend}` : UNKNOWN,
              ],
            ]),
          ),
        ),
        warningList(result.warnings),
        verdict && section("Limits", limitColumns(result), calloutNote(result)),
        section("Uncertainty and decision rule", decisionRule(result)),
        result.parts && section("Parts", partTable(result, unit)),
        section("Figures", figureList(result, unit)),
        section(
          "Coefficients",
          termsNote(result, unit),
          facts(
            terms.map((one) => [termTitle(one), amountText(one.term, one.nm, unit)]),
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
        signature(),
      ];
    });
  /** @type {HTMLElement} */
  const sheet = layOut(
    context.main,
    `Certificate: ${titleOf(result)}`,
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
  await typeset(layOut(context.main, `Report: ${name}`, link("calibration", name)), async () => [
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
