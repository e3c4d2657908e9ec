// A trial's options, which live in the address, and the controls that change them.

/** @import { Show, Texts } from "./option-form.js" */
/** @import { Options } from "./types.js" */
import { here, link, remember, typedOptions } from "./address.js";
import { get, route } from "./api.js";
import constants from "./constants.js";
import { h } from "./dom.js";
import { withoutNone } from "./figures.js";
import { optionForm, someOptions, textsOf } from "./option-form.js";
import { profileSaver } from "./profiles.js";

/** The daemon adds these to the inherited ones, but their controls show all that is in force. */
const TOLERANCES = ["limits", "callout", "uncertainty"];

/** The common options that change a result's figures or its verdict. */
const FIRST = constants.form.common.filter((name) =>
  ![...constants.form.labels, "drawing", "default_unit"].includes(name)
);

/**
 * Each has its own name in the address, or is written out in `more`.
 * @returns {Options}
 */
export function trialOptions() {
  const { query } = here(), more = typedOptions(query.get("more") ?? "");
  const own = [...query].filter(([name]) => Object.hasOwn(constants.measure, name));
  const options = { ...more, ...Object.fromEntries(own) };
  if (query.has("limits") && withoutNone(more.limits)) {
    options.limits += `,${withoutNone(more.limits)}`;
  }
  return options;
}

/** @param {Options} options */
function unsetIn({ unset }) {
  return String(unset ?? "").split(",").filter(Boolean);
}

/**
 * A result's own `options` also hold what its file said, which must not be saved as settings for
 * other files. These do not.
 * @param {string} id
 */
export async function givenOptions(id) {
  return textsOf(await get(route("measurements", id, "options")));
}

/**
 * What a trial would have in force, while the daemon has not said.
 * @param {Texts} inherited
 */
export function askedValues(inherited) {
  const options = trialOptions(), cleared = unsetIn(options).map((name) => [name, ""]);
  return textsOf({ ...inherited, profile: "", ...Object.fromEntries(cleared), ...options });
}

export function forgetTrial() {
  remember(
    Object.fromEntries([...Object.keys(trialOptions()), "more"].map((name) => [name, null])),
  );
}

/**
 * Puts changes in the address. An empty one clears the option, and a profile starts a new trial.
 * @param {Options} changes
 * @param {Texts} shown What the controls showed until now.
 */
export function rememberTrial(changes, shown) {
  if ("profile" in changes) forgetTrial();
  // A new callout could replace an inherited limit, so the tolerances are sent together.
  const rules = TOLERANCES.filter((name) => name in changes || shown[name]);
  const all = TOLERANCES.some((name) => name in changes)
    ? { ...Object.fromEntries(rules.map((name) => [name, shown[name]])), ...changes }
    : changes;
  const options = trialOptions(), unset = new Set(unsetIn(options));
  for (const [name, value] of Object.entries(all)) {
    const isCleared = (value ?? "") === "";
    if (TOLERANCES.includes(name) || (isCleared && shown[name] && name !== "profile")) {
      unset.add(name);
    } else if (!isCleared) unset.delete(name);
  }
  remember({ ...options, more: null, ...all, unset: [...unset].join() });
}

/**
 * @param {(changes: Options) => void} change
 * @param {string[]} first
 */
export function trialControls(change, first = FIRST) {
  /** @type {Texts} */
  let values = {};
  const form = optionForm(first, change, true);
  const saver = profileSaver(
    () => values,
    (profile) => h("a", { href: link("measure", "", { profile }) }, "Use it on Measure"),
  );
  return {
    form: form.element,
    saver,
    /** @param {string[]} names The controls of those that are not at the top already. */
    cure(names) {
      const cure = someOptions(names.filter((name) => !first.includes(name)), change);
      cure.show(values);
      return cure.element;
    },
    values: () => values,
    /** @type {Show} */
    show(inForce, assumed) {
      form.show(values = inForce, assumed);
    },
  };
}
