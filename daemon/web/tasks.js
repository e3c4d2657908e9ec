// Work that waits, and what the user sees of it.

/** @import { Child } from "./dom.js" */
import { ApiError } from "./api.js";
import { fill, h } from "./dom.js";

export const FRAME_GONE =
  "The daemon no longer holds this frame, so it cannot be drawn or analysed again. " +
  "Its figures are kept. Measure with keep=frame to keep frames too.";

/** @param {string} text */
export function sentence(text) {
  // An option's name, or anything with a value, must stay as it is typed.
  const start = /^[a-z]+ /.test(text) && !/^[a-z]+ (cannot|needs|leaves|was left)/.test(text)
    ? text[0].toUpperCase()
    : text[0];
  return `${start}${text.slice(1)}${/[.?]$/.test(text) ? "" : "."}`;
}

/** @param {unknown} error */
export function problem(error) {
  if (!(error instanceof ApiError)) console.error(error);
  const code = error instanceof ApiError ? error.code : "";
  const text = code === "frame_gone"
    ? FRAME_GONE
    : sentence(error instanceof Error ? error.message : String(error));
  return h("p", { class: "problem", role: "alert" }, text, " ", code && h("code", {}, code));
}

/**
 * Fills an element with what a task makes, or with why it could not.
 * @param {Element} element
 * @param {() => Promise<Child | Child[] | void>} make
 */
export async function show(element, make) {
  element.setAttribute("aria-busy", "true");
  fill(element, (await make().catch(problem)) ?? null);
  element.removeAttribute("aria-busy");
}

/**
 * Runs one at a time, and of the calls that come meanwhile only the last.
 * @template T
 * @param {(value: T) => Promise<unknown>} task
 * @returns {(value: T) => Promise<void>}
 */
export function skipping(task) {
  /** @type {T[]} */
  let waiting = [];
  let running = false;
  return async (value) => {
    waiting = [value];
    if (running) return;
    running = true;
    try {
      while (waiting.length) await task(waiting.splice(0)[0]);
    } finally {
      running = false;
    }
  };
}

/** @param {number} ms */
export function pause(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/**
 * Asks until the answer is no longer queued or running, or the user has left.
 * @template {{status: string}} T
 * @param {() => Promise<T>} ask
 * @param {(answer: T) => void} meanwhile
 * @param {AbortSignal} signal
 */
export async function finished(ask, meanwhile, signal) {
  for (;;) {
    const answer = await ask();
    if (!["queued", "running"].includes(answer.status) || signal.aborted) return answer;
    meanwhile(answer);
    await pause(400);
  }
}
