// The daemon itself.

/** @import { PageContext } from "./types.js" */
import { get, request, route } from "./api.js";
import { plot } from "./chart.js";
import { card, facts, fill, h, heading, note, table } from "./dom.js";
import { duration, figure } from "./format.js";
import { pause, problem } from "./tasks.js";

const POLL_MS = 2000;
const REMEMBERED = 90;

/** @typedef {{at: number, counters: {name: string, labels: string, value: number}[]}} Sample */

/** @returns {Promise<Sample>} */
async function sample() {
  const lines = [
    ...(await (await request("metrics")).text()).matchAll(/^flatd_(\w+)(\{.*\})? (\S+)$/gm),
  ];
  return {
    at: performance.now() / 1e3,
    counters: lines.map(([, name, labels = "", value]) => ({ name, labels, value: Number(value) })),
  };
}

/**
 * @param {Sample} sample
 * @param {string} wanted
 */
function total({ counters }, wanted, ending = "") {
  return counters.filter(({ name, labels }) => name === wanted && labels.endsWith(ending)).reduce(
    (sum, { value }) => sum + value,
    0,
  );
}

/**
 * @param {Sample} before
 * @param {Sample} after
 * @param {string} name
 */
function rate(before, after, name) {
  return Math.max(total(after, name) - total(before, name), 0) / (after.at - before.at);
}

/** @param {number} bytes */
function size(bytes) {
  return bytes >= 2 ** 30
    ? `${(bytes / 2 ** 30).toFixed(1)} GiB`
    : `${Math.ceil(bytes / 2 ** 20)} MiB`;
}

/**
 * @param {number} value
 * @param {number} max
 * @param {(value: number) => string} text
 */
function gauge(value, max, text = String) {
  return h(
    "span",
    { class: "gauge" },
    `${text(value)} of ${text(max)}`,
    h("meter", { value, max: max || 1, "aria-hidden": "true" }),
  );
}

/** @param {Sample[]} samples */
async function cards(samples) {
  const { load, limits, ...info } = await get(route("info")), now = await sample();
  samples.push(now);
  samples.splice(0, samples.length - REMEMBERED);
  const before = samples.at(-2), count = total(now, "compute_seconds_count");
  const troubles = now.counters.filter(({ name, value }) =>
    ["problems_total", "warnings_total"].includes(name) && value > 0
  );
  const perSecond = (/** @type {string} */ name) =>
    before ? `${rate(before, now, name).toFixed(1)} a second` : "…";
  return [
    card(
      "Daemon",
      facts([
        [
          "State",
          total(now, "ready")
            ? "✓ Ready"
            : `✕ Not ready: ${total(now, "store_healthy") ? info.state : "the disk is failing"}`,
        ],
        ["Node", info.node],
        ["Version", info.version],
        ["Running for", duration(info.uptime_s)],
        ["Back end", info.backend],
        ["Device", info.device],
        ["No GPU because", info.fallback_reason],
      ]),
    ),
    card(
      "Queue",
      facts([
        ["Jobs", gauge(load.jobs, total(now, "jobs_limit"))],
        ["Lanes at work", gauge(load.running, info.lanes)],
        ["Waiting for a lane", String(load.queued)],
        ["Event streams", gauge(load.event_streams, limits.event_streams)],
      ]),
    ),
    card(
      "Memory and disk",
      facts([
        ["Frame pool", gauge(load.pool_used_bytes, limits.pool_bytes, size)],
        ["Recent frames", gauge(load.recent_bytes, limits.recent_bytes, size)],
        ["Cache", gauge(load.cache_bytes, limits.cache_bytes, size)],
        ["Warm plans, masks and bases", String(load.cache_entries)],
        ["Frames kept by default", gauge(load.auto_frames_bytes, limits.auto_frames_bytes, size)],
        ["Free on disk", size(load.store_free_bytes)],
      ]),
    ),
    card(
      "Rates",
      facts([
        ["Measurements", perSecond("measurements_total")],
        ["Requests", perSecond("requests_total")],
        ["Measured since the start", String(count)],
        [
          "Mean time on a lane",
          count > 0 && `${figure(1e3 * total(now, "compute_seconds_sum") / count, 3)} ms`,
        ],
        ["Passed", String(total(now, "verdicts_total", '"pass"}'))],
        ["Failed", String(total(now, "verdicts_total", '"fail"}'))],
        ["Undecided", String(total(now, "verdicts_total", '"undecided"}'))],
      ]),
    ),
    card(
      "Measurements a second",
      samples.length > 2
        ? plot({
          title: "Measurements a second",
          xLabel: "seconds from now",
          yLabel: "",
          x: samples.slice(1).map(({ at }) => at - now.at),
          y: samples.slice(1).map((after, i) => rate(samples[i], after, "measurements_total")),
        })
        : note("Counting…"),
    ),
    card(
      "Refusals and warnings since the start",
      troubles.length
        ? table(
          ["Kind", "Code", ">Count"],
          troubles.map((
            { name, labels, value },
          ) => [
            name === "problems_total" ? "refusal" : "warning",
            labels.split('"')[1],
            String(value),
          ]),
        )
        : note("None."),
    ),
  ];
}

/** @param {PageContext} context */
export async function statusPage({ main, signal }) {
  const body = h("div", { class: "thirds status" });
  /** @type {Sample[]} */
  const samples = [];
  const draw = async () => fill(body, await cards(samples).catch(problem));
  fill(main, heading("Status"), body);
  await draw();
  (async () => {
    while (await pause(POLL_MS), !signal.aborted) if (!document.hidden) await draw();
  })();
}
