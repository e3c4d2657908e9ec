// The cure for a refusal: the controls of the options that its message names.

/** @import { Child } from "./dom.js" */
/** @import { Texts } from "./option-form.js" */
import { ApiError } from "./api.js";
import constants from "./constants.js";
import { form, h } from "./dom.js";
import { finishTyping, someOptions } from "./option-form.js";

/** What comes before an option that a message asks for or blames, alone or later in a list. */
const CUES = "^|\\b(?:add|give|set|use|lower|raise|loosen|needs|no) (?:\\w+(?:,| and| or) )*";

/**
 * Many names, such as part and width, are plain words too. So one counts only if it has an
 * underscore, has a value, or follows a cue. What a message quotes is the user's own text.
 * @param {unknown} error
 */
export function optionsNamed(error) {
  const message = error instanceof ApiError ? error.message.replace(/"[^"]*"/g, "") : "";
  return constants.form.controls.map(({ name }) => name).filter((name) =>
    new RegExp(
      name.includes("_") ? `(?<![\\w.])${name}\\b` : `\\b${name}=|(?:${CUES})${name}\\b`,
    ).test(message)
  );
}

/**
 * Shows what was in force, and offers no answer of its own, which would be a guess.
 * @param {string[]} names
 * @param {Texts} inForce
 * @param {(answers: Texts) => unknown} retry
 * @param {(answers: () => Texts) => Child} [more] Another button.
 */
export function cureForm(names, inForce, retry, more) {
  const offered = names.filter((name) => name !== "profile"); // which is a choice of all the settings
  if (!offered.length) return null;
  /** @type {Texts} */
  const answers = {};
  const options = someOptions(offered, (changes) => {
    options.show({ ...inForce, ...Object.assign(answers, changes) });
  });
  const given = () => (finishTyping(), answers);
  options.show(inForce);
  const element = form(
    () => retry(given()),
    options.element,
    h("button", { class: "primary" }, "Measure it"),
    more?.(given),
  );
  element.classList.add("cure");
  return element;
}
