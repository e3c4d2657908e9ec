// Asks how a camera's fringes were taken.

/** @import { Texts } from "./option-form.js" */
import constants from "./constants.js";
import { field, fill, form, h, note, numberInput, select } from "./dom.js";
import { filesThat, inOrder, isLoneFrame } from "./frames.js";
import { problem } from "./tasks.js";

const LAST_ANSWERS = "flatd-fringes";

/** @type {Record<string, string>} */
const KINDS = {
  stack: "A phase-shifted stack",
  mosaic: "A 2 × 2 polarisation mosaic",
  single: "A single frame",
};

/** @param {File[]} frames */
export function frameOrder(frames) {
  return [
    note(`One stack of ${frames.length} frames, in this order:`),
    h("ol", { class: "order" }, frames.map(({ name }) => h("li", {}, name))),
  ];
}

/**
 * What the files would become as a stack, or why they cannot.
 * @param {File[]} frames
 */
function stackPreview(frames) {
  try {
    return frames.length > 1 && frameOrder(inOrder(frames));
  } catch (error) {
    return problem(error);
  }
}

/**
 * It offers what the options in force say, or else the last answers in this tab, and guesses nothing.
 * @param {File[]} files
 * @param {Texts} inForce
 * @param {(answers: Texts) => unknown} measure
 */
export async function fringeQuestion(files, inForce, measure) {
  const offered = { ...JSON.parse(sessionStorage.getItem(LAST_ANSWERS) ?? "{}"), ...inForce };
  const frames = await filesThat(files, isLoneFrame), plan = h("div", { class: "plan" });
  /** @type {(name: string, choices: [string, string][], blank?: string) => HTMLSelectElement} */
  const choice = (name, choices, blank = "Not given") => {
    const value = String(offered[name] ?? "").toLowerCase(),
      isListed = ["", "none", ...choices.map(([word]) => word)].includes(value);
    return select(name, [["", blank], ...choices, ...isListed ? [] : [value]], value);
  };
  /** @type {(name: string, placeholder?: string) => HTMLInputElement} */
  const number = (name, placeholder) =>
    Object.assign(numberInput(name, null, placeholder), { value: offered[name] ?? "" });
  /** @type {(name: string, label: (word: string) => string) => [string, string][]} */
  const keywords = (name, label) =>
    constants.measure[name].keywords.filter((word) => word !== "none")
      .map((word) => [word, label(word)]);

  const kind = choice("interferogram", keywords("interferogram", (word) => KINDS[word]), "Choose…"),
    wavelength = number("wavelength_nm"),
    step = number("step_deg", "Not given"),
    cell = choice("mosaic_deg", [["180,90,270,0", "180, 90, 270, 0 (Sony)"]]),
    sign = choice("sign", keywords("sign", (word) => word.replaceAll("-", " ")));
  kind.required = wavelength.required = true;

  function fitKind() {
    step.disabled = kind.value !== "stack";
    cell.disabled = kind.value !== "mosaic";
    fill(
      plan,
      kind.value === "stack" && stackPreview(frames),
      note(
        kind.value === "single"
          ? "One frame cannot tell a bump from a dip; name a term whose sign you know. "
          : "Steps of the wrong sign invert the part; check them once against a term that you know. ",
        "A fringe is half a wave unless the settings give a wedge.",
      ),
    );
  }
  kind.addEventListener("change", fitKind);
  fitKind();

  const element = form(
    (values) => {
      const { sign: _, ...ofBench } = values; // the sign is the part's own
      sessionStorage.setItem(LAST_ANSWERS, JSON.stringify(ofBench));
      // A blank clears what is in force.
      const said = Object.entries(values).filter(([name, value]) => value || name in inForce);
      measure(Object.fromEntries(said));
    },
    field("Taken as", kind),
    field("Wavelength, nm", wavelength),
    field("Step, °", step),
    field("Cell's steps, °", cell),
    field("A term of known sign", sign),
    plan,
    h("button", { class: "primary" }, "Measure the fringes"),
  );
  element.classList.add("question");
  return element;
}
