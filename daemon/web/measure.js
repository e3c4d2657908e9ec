// Measuring files from the browser.

/** @import { Result, Visit } from "./types.js" */
import { link, typedOptions } from "./address.js";
import { get, post, route } from "./api.js";
import { card, field, fill, form, h, heading, note, select, valuesOf } from "./dom.js";
import { badge } from "./figures.js";
import { height, unitFor } from "./format.js";
import { problem } from "./tasks.js";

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
    "Unit of heights": select("unit", [
      ["", "The file's own"],
      "nm",
      ["um", "µm"],
      "mm",
      "m",
      "waves",
      "fringes",
      "rad",
    ], ""),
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
 * @returns {Promise<Result>}
 */
export function measureFile(file, { more, part, ...values }) {
  return post(route("measurements"), {
    source: "dashboard",
    keep: "frame",
    ...values,
    part: part || file.name,
    ...typedOptions(more),
  }, file);
}

/** @param {Result} result */
function summary(result) {
  const unit = unitFor(result);
  return h(
    "a",
    { href: link("measurement", result.id) },
    `PV ${height(result.surface.pv_nm, unit)}, RMS ${height(result.surface.rms_nm, unit)} `,
    result.verdict && badge(result.verdict.pass),
  );
}

/** @param {Visit} visit */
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
   */
  async function send(file, row, alone) {
    const name = h("b", {}, file.name);
    fill(row, name, note("Measuring…"));
    try {
      const result = await measureFile(file, valuesOf(settings));
      fill(row, name, summary(result));
      if (alone && !signal.aborted) location.hash = link("measurement", result.id);
    } catch (error) {
      fill(
        row,
        name,
        problem(error),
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
