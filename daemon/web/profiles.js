// Stored profiles, as the option form reads and saves them.

/** @import { Child } from "./dom.js" */
/** @import { Texts } from "./option-form.js" */
import { ApiError, get, nullIfMissing, request, route } from "./api.js";
import constants from "./constants.js";
import { field, form, h } from "./dom.js";
import { textsOf, unusual } from "./option-form.js";
import { show } from "./tasks.js";

/** The source of what is measured here, unless the user or a profile names an instrument. */
export const OWN_SOURCE = "dashboard";

/**
 * A profile serves many files, so its unit is only for those that name none.
 * @param {Texts} values
 * @returns {Texts}
 */
function forManyFiles({ unit, ...values }) {
  return unit ? { ...values, default_unit: unit } : values;
}

/**
 * One that has gone is empty here, and the daemon refuses each file that names it.
 * @param {string} name
 */
export async function profileValues(name) {
  const stored = await get(route("profiles", name)).catch(nullIfMissing) ?? {};
  return forManyFiles(textsOf(stored));
}

/** @param {Texts} values */
function asProfile(values) {
  const isKept = (/** @type {[string, string]} */ [name, text]) =>
    name !== "profile" && !constants.form.labels.includes(name) &&
    !(name === "source" && text === OWN_SOURCE);
  return Object.fromEntries(Object.entries(forManyFiles(unusual(values))).filter(isKept));
}

/**
 * Saves the settings under a name, and asks before it replaces a profile.
 * @param {() => Texts} inForce
 * @param {(name: string) => Promise<Child | Child[]> | Child | Child[]} saved What to say then.
 */
export function profileSaver(inForce, saved) {
  const outcome = h("div", { class: "controls", role: "status" });

  /**
   * @param {string} name
   * @param {boolean} replacing
   */
  function save(name, replacing) {
    show(outcome, async () => {
      try {
        await request(route("profiles", name), {}, {
          method: "PUT",
          headers: replacing ? {} : { "If-None-Match": "*" },
          body: JSON.stringify(asProfile(inForce())),
        });
      } catch (error) {
        if (!(error instanceof ApiError && error.status === 412)) throw error;
        return [
          h("span", {}, `There is already a profile ${name}, which others may be using.`),
          h("button", { click: () => save(name, true) }, "Replace it"),
        ];
      }
      return [h("span", {}, `Saved as ${name}.`), await saved(name)].flat();
    });
  }

  return h(
    "div",
    { class: "saver" },
    form(
      (values) => save(values["profile-name"].trim(), false),
      field(
        "Save these settings as",
        h("input", { name: "profile-name", required: true, placeholder: "A profile's name" }),
      ),
      h("button", {}, "Save the profile"),
    ),
    outcome,
  );
}
