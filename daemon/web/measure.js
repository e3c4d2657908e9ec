// Measuring files from the browser.

/** @import { PageContext } from "./types.js" */
import { link, remember } from "./address.js";
import { askOfFringes, batchView, refreshBatch, takeFiles } from "./batch.js";
import constants from "./constants.js";
import { card, fill, h, heading } from "./dom.js";
import { fileSettings } from "./file-settings.js";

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
export async function measurePage({ main, query, signal }) {
  const settings = await fileSettings("measure", constants.form.common, { onChange: refreshBatch });
  if (signal.aborted) return;
  const batch = batchView(settings, signal), profile = query.get("profile");
  if (profile) {
    remember({ profile: null }); // or going back to this page would undo later changes
    await settings.choose(profile);
  }
  addEventListener("dropped", (event) => (event.preventDefault(), takeFiles(arriving.splice(0))), {
    signal,
  });
  const zones = h(
    "div",
    { class: "zones" },
    dropZone("Drop phase maps here, or on any page.", "Choose files", takeFiles),
    dropZone("Drop a camera's fringes here.", "Choose frames", askOfFringes),
  );
  fill(
    main,
    heading("Measure"),
    h("div", { class: "bench" }, card("", zones, batch), card("Settings", settings.elements)),
  );
  takeFiles(arriving.splice(0));
}
