// Deleting measurements: the question, the progress, and what became of each.

/** @import { Result } from "./types.js" */
/** @import { ApiError } from "./api.js" */
import { request, route } from "./api.js";
import { fill, h, note } from "./dom.js";
import { counted, time, titleOf } from "./format.js";
import { problem } from "./tasks.js";

const measurements = (/** @type {number} */ count) => counted(count, "measurement");

/** @param {Result[]} results */
function nameList(results) {
  return h(
    "ul",
    {},
    results.map((result) =>
      h("li", {}, titleOf(result), " ", h("span", { class: "note" }, time(result.received_at)))
    ),
  );
}

/** @param {{result: Result, error: ApiError}[]} refusals Those with one cause are listed together. */
function refusalList(refusals) {
  const causes = new Map(refusals.map(({ error }) => [error.message, error]));
  return [...causes].flatMap(([message, cause]) => [
    problem(cause),
    nameList(refusals.filter(({ error }) => error.message === message).map(({ result }) => result)),
  ]);
}

/**
 * @param {HTMLElement} parent
 * @param {Result[]} results Newest first, so that a difference goes before what was subtracted from it.
 * @param {number} spared How many more are selected, but not in view.
 * @param {AbortSignal} signal
 * @param {(ids: string[]) => Promise<void>} onDeleted
 */
export function askToDelete(parent, results, spared, signal, onDeleted) {
  let isStopped = false;
  const dialog = h("dialog", { class: "card", "aria-label": "Delete" });
  dialog.addEventListener("close", () => (isStopped = true, dialog.remove()));
  const closer = (/** @type {string} */ label) =>
    h("button", { autofocus: true, click: () => dialog.close() }, label);

  async function deleteEach() {
    const progress = h("progress", { max: results.length, value: 0 }), deleted = [], refusals = [];
    const stop = h("button", {
      click: (/** @type {MouseEvent} */ { detail }) => isStopped ||= detail <= 1,
    }, "Stop");
    fill(dialog, h("h2", {}, "Deleting…"), progress, h("div", { class: "controls" }, stop));
    dialog.oncancel = (escape) => (escape.preventDefault(), isStopped = true);
    for (const result of results) {
      if (isStopped || signal.aborted) break;
      try {
        await request(route("measurements", result.id), {}, { method: "DELETE" });
        deleted.push(result.id);
      } catch (error) {
        refusals.push({ result, error: /** @type {ApiError} */ (error) });
      }
      progress.value++;
    }
    await onDeleted(deleted);
    dialog.oncancel = null;
    const close = closer("Close");
    fill(
      dialog,
      h("h2", {}, `Deleted ${deleted.length} of ${measurements(results.length)}`),
      h("div", {}, refusalList(refusals)),
      h("div", { class: "controls" }, close),
    );
    close.focus();
  }

  fill(
    dialog,
    h("h2", {}, `Delete ${measurements(results.length)}?`),
    h("div", {}, nameList(results)),
    h("p", {}, "Each result goes for good, with its frame."),
    spared > 0 &&
      note(
        `This spares ${measurements(spared)} that you selected, but that the list does not show.`,
      ),
    h(
      "div",
      { class: "controls" },
      closer("Cancel"),
      h("button", {
        class: "danger",
        // The second half of a double click is no answer to the question.
        click: (/** @type {MouseEvent} */ { detail }) => detail <= 1 && deleteEach(),
      }, `Delete ${measurements(results.length)}`),
    ),
  );
  parent.append(dialog);
  dialog.showModal();
}
