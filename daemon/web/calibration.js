// The outcome of a three-flat test.

/** @import { Calibration, Pair, PageContext } from "./types.js" */
import { link } from "./address.js";
import { ApiError, download, get, route } from "./api.js";
import { card, facts, field, fill, h, heading, note, select, table } from "./dom.js";
import { badge, headline } from "./figures.js";
import { warningList } from "./warnings.js";
import { figure, fixed, NANOMETRES, time } from "./format.js";
import { MAP_FORMATS } from "./map-export.js";
import { mapFigure } from "./map.js";
import { finished, problem, show } from "./tasks.js";
import { termLabels } from "./terms.js";

const MOST_LISTED = 40;

/**
 * @param {PageContext} context
 * @returns {Promise<Calibration>}
 */
export async function doneCalibration({ main, name, signal }) {
  /** @param {Calibration} waiting */
  const meanwhile = ({ status, progress }) =>
    fill(
      main,
      heading(name),
      card(
        "",
        h("p", {}, status === "queued" ? "Waiting for its turn…" : "Solving…"),
        progress && h("progress", { value: progress.iteration, max: progress.iterations }),
      ),
    );
  const calibration = await finished(() => get(route("calibrations", name)), meanwhile, signal);
  signal.throwIfAborted();
  if (calibration.error) {
    throw new ApiError({
      ...calibration.error,
      detail: `the calibration ${name} failed: ${calibration.error.detail}`,
    });
  }
  return calibration;
}

/** @param {Pair[]} terms */
function termList(terms) {
  const rest = terms.length - MOST_LISTED;
  return terms.slice(0, MOST_LISTED).map((term) => `(${term.join(", ")})`).join(" ") +
      (rest > 0 ? ` and ${rest} more` : "") || "None";
}

/** @param {Calibration} calibration */
export function closureSummary({ closure, noise, unobservable, weak, warnings }) {
  const verdict = closure.verdict === "unchecked"
    ? h("span", { class: "badge none" }, "Closure unchecked")
    : badge(closure.verdict === "pass" ? "pass" : "fail");
  return [
    h("div", { class: "verdict" }, verdict),
    facts([
      ["Closure", `${figure(closure.rms_nm, 3)} nm RMS, with a limit of ${closure.limit_nm}`],
      ["Noise", `${figure(noise.pixel_nm, 3)} nm a pixel, from ${noise.source}`],
      ["Blind terms (n, m)", termList(unobservable)],
      ["Weak terms (n, m)", termList(weak)],
    ]),
    warningList(warnings),
  ];
}

/**
 * @param {Calibration} calibration
 * @param {string} flat
 */
export async function flatPanel({ name, grid, flats }, flat) {
  return [
    await mapFigure(route("calibrations", name, "flats", flat), grid, {}, NANOMETRES).catch(
      problem,
    ),
    headline(flats[flat], NANOMETRES),
  ];
}

/** @param {Calibration} calibration */
export async function flatTermTable({ name, order, flats }, most = Infinity) {
  const names = Object.keys(flats),
    labels = await termLabels(route("calibrations", name, "flats", names[0]), `flat ${order}`);
  const rows = flats[names[0]].terms.slice(0, most).map((
    term,
    i,
  ) => [
    term.join(", "),
    labels[i].name,
    ...names.map((flat) => {
      const nm = flats[flat].coefficients_nm[i], doubt = flats[flat].uncertainty_nm[i];
      if (nm === null) return "blind";
      const band = doubt !== null && h("span", {}, `± ${fixed(Math.ceil(doubt * 1e4) / 1e4, 4)}`);
      return h("span", { class: "uncertain" }, fixed(nm, 4), band && [" ", band]);
    }),
  ]);
  return table(["n, m", "Name", ...names.map((flat) => `>${flat}, nm RMS`)], rows);
}

/** @param {PageContext} context */
export async function calibrationPage(context) {
  const calibration = await doneCalibration(context),
    { name, method, order, created_at, measurements } = calibration;
  const names = Object.keys(calibration.flats),
    trouble = h("div"),
    format = select("export", MAP_FORMATS, "png");
  const flats = await Promise.all(
    names.map(async (flat) =>
      card(
        `Flat ${flat}`,
        await flatPanel(calibration, flat),
        h(
          "div",
          { class: "controls" },
          h("button", {
            click: () =>
              show(trouble, () =>
                download(route("calibrations", name, "flats", flat, "map"), {
                  format: format.value,
                }, `${name}-${flat}.png`)),
          }, "Download"),
          note("As the reference: ", h("code", {}, `reference=${name}/${flat}`)),
        ),
      )
    ),
  );
  const rows = measurements.map((
    { id, reference, test, angle_deg, closure_rms_nm },
  ) => [
    h("a", { href: link("measurement", id) }, id),
    reference,
    test,
    `${angle_deg}°`,
    figure(closure_rms_nm, 3),
  ]);
  fill(
    context.main,
    heading(
      name,
      h(
        "span",
        { class: "note" },
        `${
          time(created_at)
        } · ${method}, order ${order} · each flat as seen facing it, without piston and tilt`,
      ),
      h(
        "span",
        { class: "actions" },
        field("Export as", format),
        h("a", { class: "button", href: link("calibration-report", name) }, "Report"),
      ),
    ),
    trouble,
    h(
      "div",
      { class: "halves" },
      card("Closure", closureSummary(calibration)),
      card(
        "Measurements",
        table(["Measurement", "Reference", "Test", ">Angle", ">Closure, nm"], rows),
      ),
    ),
    h("div", { class: "thirds compare" }, flats),
    card("Coefficients", await flatTermTable(calibration)),
  );
}
