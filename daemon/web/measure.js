// Measuring files from the browser.

/** @import { Options, Result, PageContext } from "./types.js" */
/** @import { Child } from "./dom.js" */
import { link, typedOptions } from "./address.js";
import { ApiError, get, post, route } from "./api.js";
import constants from "./constants.js";
import { card, field, fill, form, h, heading, note, select, valuesOf } from "./dom.js";
import { badge, outcomeOf } from "./figures.js";
import { height, isInterferogram, quantityOf, unitFor } from "./format.js";
import { checkPauses, filesThat, inOrder, isLoneFrame, isPicture, LongPause } from "./frames.js";
import { frameOrder, fringeQuestion } from "./fringe-question.js";
import { problem } from "./tasks.js";
import { warningList } from "./warnings.js";

/**
 * One measurement to be.
 * @typedef {object} Job
 * @property {File[]} files One, or the frames of a stack.
 * @property {HTMLElement} row
 * @property {boolean} alone It is the only file, so its page opens.
 * @property {Options} [fringes] How the user said that they were taken.
 * @property {boolean} [mayPause] The user said that they are one stack, whatever their times.
 */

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
 * @param {File[]} files One, or a stack's frames in order, which go by the name of the first.
 * @param {Record<string, string>} values Of a form.
 * @param {Options} answers For this measurement alone.
 * @returns {Promise<Result>}
 */
export function measureFiles(files, { more, part, unit, ...values }, answers) {
  const stack = new FormData();
  for (const file of files) stack.append("frame", file, "frame");
  return post(route("measurements"), {
    source: "dashboard",
    keep: "frame",
    ...values,
    default_unit: unit,
    part: part || files[0].name,
    ...typedOptions(more),
    ...answers,
  }, files.length > 1 ? stack : files[0]);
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

/** @param {File[]} files */
function filesText(files) {
  return files.length > 1 ? `${files.length} files` : files[0].name;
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

/**
 * Those of the profile and of the text. A profile that has gone is refused with each file.
 * @param {Record<string, string>} values Of a form.
 * @returns {Promise<Options>}
 */
async function optionsInForce({ profile, more }) {
  const stored = profile && await get(route("profiles", profile)).catch(() => ({}));
  return { ...stored, ...typedOptions(more) };
}

/**
 * @param {string} words
 * @param {string} label
 * @param {(files: File[]) => unknown} take
 */
function dropZone(words, label, take) {
  const zone = h("div", { class: "dropzone" }, h("p", {}, words), fileButton(label, take, true));
  acceptDrops(zone, take);
  return zone;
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
   * Gives the refusal, if there is one.
   * @param {Job} job
   * @param {Options} scale
   */
  async function send(job, scale = {}) {
    const { files, row, alone, fringes } = job;
    /** @type {Child[]} */
    let title = [h("b", {}, filesText(files))];
    try {
      const ordered = inOrder(files);
      if (files.length > 1) title = [h("b", {}, ordered[0].name), ...frameOrder(ordered)];
      if (!job.mayPause) checkPauses(ordered);
      fill(row, title, note("Measuring…"));
      const result = await measureFiles(ordered, valuesOf(settings), { ...fringes, ...scale });
      fill(row, title, summary(result));
      if (alone && !signal.aborted) location.hash = link("measurement", result.id);
    } catch (error) {
      fill(
        row,
        title,
        problem(error),
        scaleQuestion(error, (answer) => send(job, { ...scale, ...answer })),
        error instanceof LongPause &&
          h("button", { click: () => send({ ...job, mayPause: true }) }, "They are one stack"),
        h("button", { click: () => send(job) }, "Try again with the options above"),
        fringes && h("button", { click: () => (row.remove(), ask(files)) }, "Change the answers"),
      );
      return error;
    }
  }

  /**
   * @param {File[]} files
   * @param {HTMLElement[]} refusals The rows of those that were tried as heights.
   */
  async function ask(files, refusals = []) {
    if (!files.length) return;
    const row = h("li"), inForce = await optionsInForce(valuesOf(settings));
    fill(
      row,
      h("b", {}, filesText(files)),
      note("How were the fringes taken?"),
      await fringeQuestion(files, inForce, (fringes) => (row.remove(), take(files, fringes))),
      refusals.length > 0 && h(
        "details",
        { open: refusals.length === 1 },
        h("summary", {}, "Or measure as heights"),
        h("ul", { class: "files" }, refusals),
      ),
    );
    list.appendChild(row).scrollIntoView({ block: "nearest" });
  }

  /**
   * Each file is a measurement, but for the frames of a stack. Fringes of no known kind are asked about.
   * @param {File[]} files
   * @param {Options} [fringes] The answers, if they have been.
   */
  async function take(files, fringes) {
    const options = { ...await optionsInForce(valuesOf(settings)), ...fringes },
      isKnown = isInterferogram({ options }),
      isStack = String(options.interferogram).toLowerCase() === "stack";
    const frames = isStack ? await filesThat(files, isLoneFrame) : [],
      unknown = isKnown ? [] : await filesThat(files, isPicture),
      others = files.filter((file) => !frames.includes(file) && !unknown.includes(file)),
      refusals = [];
    for (const some of [frames, ...others.map((file) => [file])].filter(({ length }) => length)) {
      const row = list.appendChild(h("li"));
      const error = await send({ files: some, row, alone: files.length === 1, fringes });
      if (!isKnown && error instanceof ApiError && error.message.includes("interferogram=")) {
        unknown.push(...some), refusals.push(row);
      }
    }
    await ask(unknown, refusals);
  }

  addEventListener("dropped", (event) => (event.preventDefault(), take(arriving.splice(0))), {
    signal,
  });
  const element = card(
    "",
    settings,
    h(
      "div",
      { class: "zones" },
      dropZone("Drop phase maps here, or on any page.", "Choose files", take),
      dropZone("Drop a camera's fringes here.", "Choose frames", ask),
    ),
    list,
  );
  element.classList.add("narrow");
  fill(main, heading("Measure"), element);
  take(arriving.splice(0));
}
