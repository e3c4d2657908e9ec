// Following the latest result. EventSource could not carry the token.

/** @import { Result } from "./types.js" */
import { request, route } from "./api.js";
import { pause } from "./tasks.js";

const EVERY_S = 1;
const SILENCE_MS = 6000; // the daemon speaks in each period, if only to say nothing
const RETRY_MS = 1000;

/**
 * @typedef {object} Follower
 * @property {(clockAheadMs: number) => void} connected With how far the daemon's clock is ahead.
 * @property {(result: Result) => void} result
 * @property {(why: string) => void} lost
 */

/**
 * @param {string} source
 * @param {Follower} follower
 * @param {AbortSignal} signal
 */
async function listen(source, follower, signal) {
  const line = new AbortController(), hangUp = () => line.abort();
  let timer = setTimeout(hangUp, SILENCE_MS), pending = "";
  signal.addEventListener("abort", hangUp);
  try {
    const response = await request(route("events"), { source, every_s: EVERY_S }, {
      signal: line.signal,
      cache: "no-store",
    });
    const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(
      new TextDecoderStream(),
    ).getReader();
    follower.connected(Date.parse(response.headers.get("Date") ?? "") + 500 - Date.now() || 0);
    for (;;) {
      const { done, value } = await reader.read().catch(() => ({ done: true, value: "" }));
      if (done) return "the daemon does not answer";
      clearTimeout(timer);
      timer = setTimeout(hangUp, SILENCE_MS);
      const lines = (pending + value).split("\n");
      pending = lines.pop() ?? "";
      for (const text of lines) {
        if (text.startsWith("data: ")) follower.result(JSON.parse(text.slice(6)));
      }
    }
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", hangUp);
    hangUp();
  }
}

/** @param {AbortSignal} signal */
async function untilSeen(signal) {
  while (document.hidden && !signal.aborted) await pause(250);
}

/**
 * Reconnects until it is aborted. A hidden tab lets go, since a browser has few connections to share.
 * @param {string} source
 * @param {Follower} follower
 * @param {AbortSignal} signal
 */
export async function follow(source, follower, signal) {
  while (!signal.aborted) {
    const shown = new AbortController(), stop = () => shown.abort();
    document.addEventListener("visibilitychange", stop, { signal: shown.signal });
    signal.addEventListener("abort", stop, { signal: shown.signal });
    const why = await listen(source, follower, shown.signal).catch((error) => error.message);
    follower.lost(shown.signal.aborted ? "this tab was hidden" : why);
    if (!shown.signal.aborted) await pause(RETRY_MS);
    stop();
    await untilSeen(signal);
  }
}
