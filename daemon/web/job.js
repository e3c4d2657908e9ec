// A form that has the daemon make a measurement as a job, with its progress and a way to cancel.

/** @import { Result } from "./types.js" */
/** @import { Child } from "./dom.js" */
import { link } from "./address.js";
import { ApiError, get, post, request, route } from "./api.js";
import { fill, form, h, note } from "./dom.js";
import { finished, problem } from "./tasks.js";

/** crypto.randomUUID is missing from pages that come over plain HTTP. */
function randomKey() {
  return `dashboard-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
}

/**
 * Opens the measurement once it is made. After a refusal the form is as it was typed.
 * @param {string} label For the button.
 * @param {string} path
 * @param {(values: Record<string, string>) => object} bodyOf It may throw a refusal of its own.
 * @param {AbortSignal} signal
 * @param {(Child | Child[])[]} fields
 */
export function jobForm(label, path, bodyOf, signal, ...fields) {
  const outcome = h("div", { id: "outcome" });
  const inputs = h("fieldset", {}, ...fields, h("button", { class: "primary" }, label));
  /** The last request, while its end is unknown. Sent again with its key, it makes no second measurement. */
  let unanswered = { body: "", key: "" };

  /**
   * @param {string} body
   * @returns {Promise<Result | null>} Null once it has been cancelled.
   */
  async function run(body) {
    const polling = new AbortController(), bar = h("progress"), words = h("span", {}, "Working…");
    const cancel = h("button", { type: "button" }, "Cancel");
    cancel.addEventListener("click", () => {
      cancel.disabled = true;
      polling.abort();
      fill(words, "Cancelling…");
    });
    fill(outcome, h("div", { class: "controls", role: "status" }, bar, words, cancel));
    signal.addEventListener("abort", () => polling.abort()); // the job goes on

    if (body !== unanswered.body) unanswered = { body, key: randomKey() };
    const { id } = await post(path, { wait: false, key: unanswered.key }, body);
    const job = route("measurements", id);
    /** @type {Result} */
    const result = await finished(
      () => get(job),
      ({ status, progress }) => {
        if (progress) Object.assign(bar, { max: progress.steps, value: progress.step });
        fill(
          words,
          progress ? `Step ${progress.step + 1} of ${progress.steps}…` : `It is ${status}…`,
        );
      },
      polling.signal,
    );
    // This stops the job, or takes its result away if it has just ended.
    if (cancel.disabled) await request(job, {}, { method: "DELETE" });
    unanswered = { body: "", key: "" };
    return cancel.disabled ? null : result;
  }

  /** @param {Record<string, string>} values */
  async function submit(values) {
    if (inputs.disabled) return;
    inputs.disabled = true;
    try {
      const result = await run(JSON.stringify(bodyOf(values)));
      if (result?.error) throw new ApiError(result.error);
      if (!result) fill(outcome, note("Cancelled. No measurement was made."));
      else if (signal.aborted) return;
      else return location.hash = link("measurement", result.id);
    } catch (error) {
      fill(outcome, problem(error));
    }
    inputs.disabled = false;
  }

  const element = form(submit, inputs, outcome);
  element.className = "job";
  return element;
}
