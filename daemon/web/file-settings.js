// The settings under which files are measured. They last as long as the tab, but for the part's name.

/** @import { Options, Result } from "./types.js" */
/** @import { Texts } from "./option-form.js" */
import { post, route } from "./api.js";
import constants from "./constants.js";
import { fill, h } from "./dom.js";
import { finishTyping, optionForm, textsOf } from "./option-form.js";
import { OWN_SOURCE, profileSaver, profileValues } from "./profiles.js";
import { show } from "./tasks.js";

/**
 * The request for these settings and no others, whatever a profile or an earlier analysis holds.
 * The frame is kept, so that its links go on working.
 * @param {Texts} values
 * @returns {Options}
 */
export function exactRequest(values) {
  return { ...values, unset: "all", keep: "frame" };
}

/**
 * @param {File[]} files One, or a stack's frames in order, which go by the name of the first.
 * @param {Texts} values
 * @returns {Promise<Result>}
 */
export function measureFiles(files, values) {
  const stack = new FormData();
  for (const file of files) stack.append("frame", file, "frame");
  return post(
    route("measurements"),
    exactRequest({ ...values, part: values.part || files[0].name }),
    files.length > 1 ? stack : files[0],
  );
}

/**
 * @param {string} purpose Each has its own settings.
 * @param {string[]} first The options at the top of the form.
 * @param {{onChange?: () => void, isCompact?: boolean}} manner
 */
export async function fileSettings(purpose, first, { onChange, isCompact = false }) {
  const key = `flatd-settings-${purpose}`, trouble = h("div");
  const departure = h("div", { class: "controls" });
  /** @type {Texts} What the user has set over the profile. An empty one clears the profile's. */
  let changes = JSON.parse(sessionStorage.getItem(key) ?? "{}");
  /** @type {Texts} */
  let profile = changes.profile ? await profileValues(changes.profile) : {};
  let choosing = Promise.resolve();

  const inForce = () => textsOf({ source: OWN_SOURCE, ...profile, part: "", ...changes });
  const isLabel = (/** @type {string} */ name) => constants.form.labels.includes(name);
  const form = optionForm(first, (changed) => {
    if ("profile" in changed) return choose(changed.profile);
    Object.assign(changes, changed);
    refresh();
  }, isCompact);

  function refresh() {
    sessionStorage.setItem(key, JSON.stringify({ ...changes, part: "" }));
    redraw();
    onChange?.();
  }

  function redraw() {
    form.show(inForce(), { part: "The file's name" });
    const departs = Object.entries(changes).some(([name, text]) =>
      name !== "profile" && !isLabel(name) && text !== (profile[name] ?? "")
    );
    fill(
      departure,
      departs && [
        changes.profile && h("span", { class: "note" }, `These differ from ${changes.profile}.`),
        h("button", { click: () => choose(changes.profile ?? "") }, "Undo the changes"),
      ],
    );
  }

  /**
   * A profile replaces every setting but the labels.
   * @param {string} name Empty for none.
   */
  function choose(name) {
    const labels = Object.entries(changes).filter(([name, text]) => isLabel(name) && text);
    changes = { ...Object.fromEntries(labels), profile: name };
    return choosing = choosing.then(() =>
      show(trouble, async () => {
        profile = {};
        try {
          if (name) profile = await profileValues(name);
        } catch (error) {
          changes.profile = ""; // a result must not name a profile whose values it lacks
          throw error;
        } finally {
          refresh();
        }
      })
    );
  }

  redraw();
  return {
    elements: [
      form.element,
      trouble,
      departure,
      profileSaver(inForce, (name) => choose(name).then(() => null)),
    ],
    choose,
    inForce,
    /** What is in force, with all that the user has done so far. */
    async settled() {
      finishTyping();
      await choosing;
      return inForce();
    },
  };
}

/** @typedef {Awaited<ReturnType<typeof fileSettings>>} FileSettings */
