// What the daemon holds, as choices for the options that name such things.

/** @import { Calibration, HistoryPage } from "./types.js" */
import { get, route } from "./api.js";
import { time, titleOf } from "./format.js";

/** @typedef {[value: string, label: string][]} Choices */

const RECENT_MEASUREMENTS = 100;

/**
 * @param {string} kind As its route has it.
 * @returns {Promise<Choices>}
 */
async function named(kind) {
  /** @type {{name: string}[]} */
  const resources = (await get(route(kind)))[kind];
  return resources.map(({ name }) => [name, name]);
}

/** @returns {Promise<Choices>} */
async function calibratedFlats() {
  /** @type {{calibrations: {name: string, status: string}[]}} */
  const { calibrations } = await get(route("calibrations"));
  /** @type {Calibration[]} */
  const solved = await Promise.all(
    calibrations.filter(({ status }) => status === "done")
      .map(({ name }) => get(route("calibrations", name))),
  );
  return solved.flatMap(({ name, flats, created_at }) =>
    Object.keys(flats).map((flat) => /** @type {Choices[0]} */ ([
      `${name}/${flat}`,
      `Flat ${flat} of ${name}, ${time(created_at).slice(0, 10)}`,
    ]))
  );
}

/** @returns {Promise<Choices>} */
async function heldMeasurements() {
  /** @type {HistoryPage} */
  const { measurements } = await get(route("measurements"), { limit: RECENT_MEASUREMENTS });
  return measurements.filter(({ frame, error }) => frame !== "gone" && !error)
    .map((result) => [result.id, `${titleOf(result)}, ${time(result.received_at)}`]);
}

/** @type {Record<string, () => Promise<Choices>>} */
const LISTS = {
  profile: () => named("profiles"),
  mask: () => named("masks"),
  basis: () => named("bases"),
  reference: calibratedFlats,
  subtract: heldMeasurements,
};

/** @param {string} option */
export function storedChoices(option) {
  return LISTS[option]();
}
