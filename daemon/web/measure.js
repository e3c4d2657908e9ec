// Measuring files from the browser.

/** @import { Options, Result, PageContext } from "./types.js" */
import { link, typedOptions } from "./address.js";
import { ApiError, get, post, route } from "./api.js";
import constants from "./constants.js";
import { card, field, fill, form, h, heading, note, select, valuesOf } from "./dom.js";
import { badge, outcomeOf } from "./figures.js";
import { height, quantityOf, unitFor } from "./format.js";
import { problem } from "./tasks.js";
import { warningList } from "./warnings.js";

/** @type {(string | [string, string])[]} */
const HEIGHT_UNITS = constants.measure.unit.keywords.map((
  unit,
) => [unit, unit.replace("um", "µm")]);

/** @type {File[]} Dropped on another page, and on their way here. */
let arriving = [];

/**
 * @param {HTMLElement} zone
 * @param {(files: File[]) => unknown} take
 */
export function acceptDrops(zone, take) {
  const hasFiles = (/** @type {DragEvent} */ event) => event.dataTransfer?.types.includes("Files");
  zone.addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    event.stopPropagation();
    zone.classList.add("dropping");
  });
  zone.addEventListener("dragleave", () => zone.classList.remove("dropping"));
  zone.addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    event.stopPropagation();
    zone.classList.remove("dropping");
    take([...event.dataTransfer?.files ?? []]);
  });
}

/**
 * @param {string} label
 * @param {(files: File[]) => unknown} take
 */
export function fileButton(label, take, multiple = false) {
  const input = h("input", { type: "file", multiple });
  input.addEventListener("change", () => {
    take([...input.files ?? []]);
    input.value = "";
  });
  return h("label", { class: "button" }, input, label);
}

/** @param {File[]} files */
export function measureDropped(files) {
  arriving = files;
  if (!dispatchEvent(new Event("dropped", { cancelable: true }))) return;
  location.hash = link("measure");
}

/**
 * The fields that say how a file is to be read. They last as long as the tab, from file to file.
 * @param {string} purpose Each has its own.
 */
export async function readingFields(purpose) {
  /** @type {{profiles: {name: string}[]}} */
  const { profiles } = await get(route("profiles")),
    key = (/** @type {string} */ name) => `flatd-${purpose}-${name}`;
  const controls = {
    "Profile": select("profile", [["", "None"], ...profiles.map(({ name }) => name)], ""),
    "Unit, for files that name none": select("unit", [["", "Ask"], ...HEIGHT_UNITS], ""),
    "Other options": h("input", {
      name: "more",
      class: "wide",
      placeholder: "trim=3 & pixel_mm=0.2",
      spellcheck: "false",
    }),
  };
  return Object.entries(controls).map(([label, control]) => {
    control.value = sessionStorage.getItem(key(control.name)) ?? "";
    for (const type of ["input", "change"]) {
      control.addEventListener(
        type,
        () => sessionStorage.setItem(key(control.name), control.value),
      );
    }
    return field(label, control);
  });
}

/**
 * Its frame is kept, so that its links go on working.
 * @param {File} file
 * @param {Record<string, string>} values Of a form.
 * @param {Options} answers For this file alone.
 * @returns {Promise<Result>}
 */
export function measureFile(file, { more, part, unit, ...values }, answers) {
  return post(route("measurements"), {
    source: "dashboard",
    keep: "frame",
    ...values,
    default_unit: unit,
    part: part || file.name,
    ...typedOptions(more),
    ...answers,
  }, file);
}

/**
 * Asks for the unit or the wavelength that a refusal wants. No answer is offered, which would be a guess.
 * @param {unknown} error
 * @param {(answer: Options) => unknown} retry
 */
export function scaleQuestion(error, retry) {
  const wanted = error instanceof ApiError && error.code === "ambiguous" &&
    error.message.match(/\badd (unit|wavelength_nm)\b/)?.[1];
  if (!wanted) return null;
  const [label, control] = wanted === "unit"
    ? ["This file's heights are in", select("answer", [["", "Choose…"], ...HEIGHT_UNITS], "")]
    : ["This file's wavelength, nm", h("input", { name: "answer", type: "number", step: "any" })];
  control.required = true;
  return form(
    ({ answer }) => retry({ [wanted]: answer }),
    field(label, control),
    h("button", { class: "primary" }, "Measure it"),
  );
}

/** @param {Result} result */
function summary(result) {
  const unit = unitFor(result);
  return [
    h(
      "a",
      { href: link("measurement", result.id) },
      `PV ${height(result.surface.pv_nm, unit)}, RMS ${height(result.surface.rms_nm, unit)}`,
    ),
    note(`of the ${quantityOf(result)}`),
    result.verdict && badge(outcomeOf(result.verdict)),
    warningList(result.warnings),
  ];
}

/** @param {PageContext} context */
export async function measurePage({ main, signal }) {
  const list = h("ul", { class: "files", "aria-live": "polite" });
  const settings = form(
    () => {},
    field("Part", h("input", { name: "part", placeholder: "The file's name" })),
    await readingFields("measure"),
  );

  /**
   * @param {File} file
   * @param {HTMLElement} row
   * @param {boolean} alone
   * @param {Options} answers
   */
  async function send(file, row, alone, answers = {}) {
    const name = h("b", {}, file.name);
    fill(row, name, note("Measuring…"));
    try {
      const result = await measureFile(file, valuesOf(settings), answers);
      fill(row, name, summary(result));
      if (alone && !signal.aborted) location.hash = link("measurement", result.id);
    } catch (error) {
      fill(
        row,
        name,
        problem(error),
        scaleQuestion(error, (answer) => send(file, row, alone, { ...answers, ...answer })),
        h("button", { click: () => send(file, row, alone) }, "Try again with the options above"),
      );
    }
  }

  /** @param {File[]} files */
  async function take(files) {
    for (const file of files) await send(file, list.appendChild(h("li")), files.length === 1);
  }

  addEventListener("dropped", (event) => (event.preventDefault(), take(arriving.splice(0))), {
    signal,
  });
  const element = card(
    "",
    settings,
    h(
      "div",
      { class: "dropzone" },
      h("p", {}, "Drop phase maps here, or on any page."),
      fileButton("Choose files", take, true),
    ),
    list,
  );
  element.classList.add("narrow");
  fill(main, heading("Measure"), element);
  take(arriving.splice(0));
}
