// One measurement, and trials of it with other options.

/** @import { Texts } from "./option-form.js" */
/** @import { Options, Problem, Result, PageContext, Warning } from "./types.js" */
import { here, link } from "./address.js";
import { ApiError, get, post, route } from "./api.js";
import constants from "./constants.js";
import { optionsNamed } from "./cure.js";
import { card, fill, h, heading, note } from "./dom.js";
import { explorer } from "./explorer.js";
import {
  calloutNote,
  figureList,
  limitTable,
  partTable,
  subjectText,
  verdictBanner,
} from "./figures.js";
import { gridOf, inputText, measuredAt, time, titleOf, unitField, unitFor } from "./format.js";
import { finishTyping, textsOf } from "./option-form.js";
import { phaseColumns } from "./phase.js";
import { headlineWithPvr } from "./pvr.js";
import { finished, FRAME_GONE, problem, show, skipping } from "./tasks.js";
import { termsNote, termsOf, termTable } from "./terms.js";
import {
  askedValues,
  forgetTrial,
  givenOptions,
  rememberTrial,
  trialControls,
  trialOptions,
} from "./trial.js";
import { warningList } from "./warnings.js";

/**
 * @param {string} id
 * @param {PageContext} context
 * @returns {Promise<Result>}
 */
async function finishedResult(id, { main, signal }) {
  const result = await finished(
    () => get(route("measurements", id)),
    ({ status }) => fill(main, note(`${id} is ${status}…`)),
    signal,
  );
  signal.throwIfAborted();
  return result;
}

/**
 * Refuses one that failed, with its own error.
 * @param {string} id
 * @param {PageContext} context
 */
export async function doneResult(id, context) {
  const result = await finishedResult(id, context), { error } = result;
  if (error) {
    throw new ApiError({ ...error, detail: `the measurement ${id} failed: ${error.detail}` });
  }
  return result;
}

/**
 * @param {string} id
 * @param {Options} options
 * @param {AbortSignal} signal
 */
async function saveAgain(id, options, signal) {
  const saved = await post(route("measurements", id, "reanalyze"), { ...options, keep: "frame" });
  if (!signal.aborted) {
    location.hash = link("measurement", saved.id, { view: here().query.get("view") });
  }
}

/**
 * @param {Result} result
 * @param {Problem} error
 * @param {Texts} inherited
 * @param {PageContext} context
 */
function failurePage(result, error, inherited, { main, signal }) {
  const outcome = h("div"), refusal = new ApiError(error);
  const controls = trialControls((changes) => {
    rememberTrial(changes, controls.values());
    controls.show(askedValues(inherited));
  }, optionsNamed(refusal));
  controls.show(askedValues(inherited));
  const retry = h("button", {
    class: "primary",
    click: () =>
      show(outcome, () => (finishTyping(), saveAgain(result.id, trialOptions(), signal))),
  }, "Measure it again");
  const element = card(
    "Not measured",
    problem(refusal),
    result.frame !== "gone" && [controls.form, h("div", { class: "controls" }, retry)],
    outcome,
  );
  element.classList.add("narrow");
  fill(
    main,
    heading(titleOf(result), h("span", { class: "note" }, time(result.received_at))),
    element,
  );
}

/** @param {Result} result */
export function provenance(result) {
  const { source, received_at, reanalysis_of } = result, measured = measuredAt(result);
  const words = [
    source,
    measured && `measured ${measured}`,
    `${measured ? "received " : ""}${time(received_at)}`,
    inputText(result),
  ]
    .filter(Boolean).join(" · ");
  return h(
    "span",
    { class: "note" },
    words,
    reanalysis_of &&
      [" · ", h("a", { href: link("measurement", reanalysis_of) }, "analysed again from this")],
  );
}

/** @param {PageContext} context */
export async function measurementPage(context) {
  const saved = await finishedResult(context.name, context);
  const inherited = await givenOptions(saved.id);
  if (saved.error) return failurePage(saved, saved.error, inherited, context);
  let shown = saved, asked = 0;
  /** @type {Options | null} Those of the trial on screen, unless another is on its way. */
  let savable = null;
  const pitch = h("span", { class: "note" });
  const [figures, details, terms, outcome] = ["figures", "details", "terms", "outcome"]
    .map((id) => h("div", { id }));
  const controls = trialControls(change);
  const trialBar = h("div", { class: "trial", role: "status", hidden: true }),
    links = h("span", { class: "actions" });
  const phase = h("div", { id: "phase", class: "halves" }), phaseCard = card("Fringes", phase);

  const maps = explorer(
    ({ cx, cy, radius }) => {
      const whole = radius / Number(shown.options.clear_aperture ?? 1);
      change({
        aperture: [cx, cy, whole].map((value) => value.toFixed(2)).join(),
        ...shown.options.clear_aperture_mm ? { clear_aperture_mm: "none" } : {}, // or it would not follow
      });
    },
    () => shown !== saved && analyse(), // a trial's frame goes first, and may be had again
    (mask) => change({ mask }),
  );

  /** @param {Warning} doubt */
  function acceptButton({ code }) {
    const accept = [shown.options.accept, code].filter(Boolean).join();
    return shown.verdict && saved.frame !== "gone" && !constants.unacceptable.includes(code) &&
      h("button", {
        title: "In a trial. Once that is saved, the result and its report record it.",
        click: () => change({ accept }),
      }, "Accept the doubt");
  }

  async function draw() {
    const result = shown, unit = unitFor(result);
    trialBar.hidden = result === saved;
    links.hidden = result !== saved;
    const { pixel_mm } = gridOf(result);
    fill(
      pitch,
      pixel_mm !== null && !result.input.scattered &&
        `${Number(pixel_mm.toPrecision(4))} mm a pixel`,
    );
    fill(
      figures,
      verdictBanner(result),
      headlineWithPvr(result, unit),
      note(subjectText(result)),
      warningList(result.warnings, acceptButton),
      result.verdict && limitTable(result),
      calloutNote(result),
      partTable(result, unit),
    );
    fill(details, figureList(result, unit));
    phaseCard.hidden = !result.phase;
    fill(phase, phaseColumns(result, unit));
    await Promise.all([
      maps.draw(result),
      show(
        terms,
        async () => [termsNote(result, unit), termTable(result, await termsOf(result), unit)],
      ),
    ]);
  }

  const analyse = skipping(async (/** @type {void} */ _) => {
    const options = trialOptions(), turn = asked;
    figures.setAttribute("aria-busy", "true"); // they are not yet those of the controls
    try {
      shown = Object.keys(options).length
        ? await post(route("measurements", saved.id, "reanalyze"), { ...options, draft: true })
        : saved;
      const given = shown === saved ? inherited : await givenOptions(shown.id);
      if (turn !== asked) return;
      savable = options;
      controls.show(textsOf({ ...given, profile: options.profile }), textsOf(shown.options));
      fill(outcome);
    } catch (error) {
      if (turn !== asked) return;
      shown = saved;
      controls.show(askedValues(inherited), textsOf(saved.options));
      fill(
        outcome,
        problem(error),
        controls.cure(optionsNamed(error)),
        note(
          "The figures shown are the saved ones. ",
          h("button", { click: discard }, "Discard the changes"),
        ),
      );
    }
    figures.removeAttribute("aria-busy");
    await draw();
  });

  /** @param {Options} changes */
  function change(changes) {
    savable = null, asked++;
    rememberTrial(changes, controls.values());
    controls.show(textsOf({ ...controls.values(), ...changes }));
    analyse();
  }

  function discard() {
    forgetTrial();
    change({});
  }

  async function save() {
    const options = savable, turn = asked;
    if (!options) return;
    savable = null;
    await show(outcome, () =>
      saveAgain(saved.id, options, context.signal).catch((error) => {
        if (turn === asked) savable = options;
        throw error;
      }));
  }

  const keepButton = h("button", {
    title: "Otherwise newer frames will push it out",
    click: () =>
      show(outcome, async () => {
        await post(route("measurements", saved.id, "keep"));
        keepButton.replaceWith(h("span", { class: "note" }, "Frame kept"));
      }),
  }, "Keep the frame");

  fill(
    trialBar,
    h("b", {}, "A trial, not saved."),
    h("button", { class: "primary", title: "As a new measurement", click: save }, "Save"),
    h("button", { click: discard }, "Discard"),
  );
  fill(
    links,
    (saved.frame === "memory" || (saved.frame === "disk" && saved.options.keep === "auto")) &&
      keepButton,
    Boolean(saved.options.lot) &&
      h("a", { class: "button", href: link("lot", "", { lot: saved.options.lot }) }, "Its lot"),
    h("a", { class: "button", href: link("history", "", { compare: saved.id }) }, "Compare"),
    h("a", { class: "button", href: link("match", saved.id) }, "Match"),
    h("a", { class: "button", href: link("report", saved.id) }, "Certificate"),
  );
  controls.show(askedValues(inherited));
  fill(
    context.main,
    heading(
      titleOf(saved),
      provenance(saved),
      pitch,
      h("span", { class: "actions" }, unitField(draw), links),
    ),
    trialBar,
    h(
      "div",
      { class: "measurement" },
      h("div", { class: "stack" }, maps.map, maps.profile, maps.spread),
      h(
        "div",
        { class: "stack" },
        card("", figures),
        card(
          "Analysis",
          outcome,
          saved.frame === "gone" ? note(FRAME_GONE) : [controls.form, controls.saver],
        ),
      ),
      h("div", { class: "stack" }, card("Coefficients", terms)),
    ),
    phaseCard,
    card("Figures", details),
  );
  await analyse();
}
