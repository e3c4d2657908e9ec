// One measurement, and trials of it with other options.

/** @import { Options, Problem, Result, PageContext, Warning } from "./types.js" */
import { here, link, remember, typedOptions } from "./address.js";
import { ApiError, get, post, route } from "./api.js";
import constants from "./constants.js";
import { card, field, fill, form, h, heading, note } from "./dom.js";
import { explorer } from "./explorer.js";
import {
  calloutNote,
  figureList,
  limitTable,
  partTable,
  subjectText,
  verdictBanner,
  withoutNone,
} from "./figures.js";
import { gridOf, inputText, measuredAt, time, titleOf, unitField, unitFor } from "./format.js";
import { phaseColumns } from "./phase.js";
import { headlineWithPvr } from "./pvr.js";
import { finished, FRAME_GONE, problem, show, skipping } from "./tasks.js";
import { termsNote, termsOf, termTable } from "./terms.js";
import { warningList } from "./warnings.js";

/** The daemon adds these to the saved ones, unless they begin with `none`. */
const RULES = ["limits", "callout"];

/** The options that have a control, and a place in the address. Others go in `more`. */
const CONTROLLED = [
  "remove",
  "trim",
  "clear_aperture",
  "clear_aperture_mm",
  "pixel_mm",
  "aperture",
  "mask",
  "accept",
  ...RULES,
];

/** @returns {Options} */
function trialOptions() {
  const { query } = here();
  const own = CONTROLLED.filter((name) => query.has(name)).map((name) => [name, query.get(name)]);
  const typed = typedOptions(query.get("more") ?? ""),
    options = { ...typed, ...Object.fromEntries(own) };
  if (query.has("limits") && withoutNone(typed.limits)) {
    const lists = [query.get("limits"), typed.limits].flatMap((list) =>
      withoutNone(list).split(",")
    );
    options.limits = exactly([...new Set(lists)].filter(Boolean).join());
  }
  return options;
}

/**
 * A control shows every limit in force, so one that the user takes out of it must go.
 * @param {string} rule
 */
function exactly(rule) {
  return withoutNone(rule).trim() ? `none,${withoutNone(rule).trim()}` : "none";
}

/**
 * The options that make a control's text the whole truth, whatever the saved result had.
 * @param {string} name
 * @param {string} text
 * @returns {Options}
 */
function meaning(name, text) {
  if (RULES.includes(name)) return { [name]: exactly(text) };
  if (name === "clear_aperture") return { [name]: text, clear_aperture_mm: text && "none" };
  if (name === "clear_aperture_mm") {
    return { [name]: text || "none", ...text && { clear_aperture: 1 } };
  }
  return { [name]: text };
}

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
 * @param {PageContext} context
 */
function failurePage(result, error, { main, signal }) {
  const outcome = h("div");
  const retry = form(
    ({ more }) => show(outcome, () => saveAgain(result.id, typedOptions(more), signal)),
    field(
      "Options to change",
      h("input", { name: "more", class: "wide", placeholder: "trim=0", spellcheck: "false" }),
    ),
    h("button", { class: "primary" }, "Measure it again"),
  );
  fill(
    main,
    heading(titleOf(result), h("span", { class: "note" }, time(result.received_at))),
    card("Not measured", problem(new ApiError(error)), result.frame !== "gone" && retry, outcome),
  );
}

/**
 * Makes the controls say what is in force.
 * @param {HTMLElement} controls
 * @param {Result} result
 */
function syncControls(controls, { options, surface }) {
  for (const input of controls.querySelectorAll("input")) {
    if (input.type === "checkbox") input.checked = surface.removed.includes(input.name);
    else if (input.name !== "more" && (input !== document.activeElement || !input.value)) {
      input.value = withoutNone(options[input.name]);
    }
  }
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

/**
 * @param {Result} saved
 * @param {(changes: Options) => void} change
 */
function analysisControls(saved, change) {
  const now = { ...saved.options, ...trialOptions() };
  const boxes = constants.measure.remove.keywords.map((name) =>
    h("input", { type: "checkbox", name, checked: String(now.remove).split(",").includes(name) })
  );
  const removal = h(
    "fieldset",
    {
      change: () =>
        change({
          remove: boxes.filter((box) => box.checked).map((box) => box.name).join() || "none",
        }),
    },
    h("legend", {}, "Remove"),
    boxes.map((box) => h("label", {}, box, box.name)),
  );
  /** @type {(label: string, name: string, attributes: Record<string, string | number>) => HTMLElement} */
  const entry = (label, name, attributes) => {
    const input = h("input", {
      name,
      value: name === "more" ? here().query.get(name) : withoutNone(now[name]),
      ...attributes,
    });
    input.addEventListener(
      "change",
      () => change(meaning(name, input.value)),
    );
    return field(label, input);
  };
  return form(
    () => {},
    removal,
    entry("Trim", "trim", { type: "number", min: 0 }),
    entry("Clear aperture", "clear_aperture", { type: "number", min: 0, max: 1, step: 0.01 }),
    entry("Clear Ø, mm", "clear_aperture_mm", { type: "number", min: 0, step: "any" }),
    entry("Pixel, mm", "pixel_mm", { type: "number", min: 0, step: "any" }),
    entry("Limits", "limits", { class: "wide", spellcheck: "false" }),
    entry("Callout", "callout", { class: "wide", spellcheck: "false" }),
    entry("Other options", "more", {
      class: "wide",
      placeholder: "metrics=all & use_wavelength_nm=1064",
      spellcheck: "false",
    }),
  );
}

/** @param {PageContext} context */
export async function measurementPage(context) {
  const saved = await finishedResult(context.name, context);
  if (saved.error) return failurePage(saved, saved.error, context);
  let shown = saved, asked = 0;
  /** @type {Options | null} Those of the trial on screen, unless another is on its way. */
  let savable = null;
  const pitch = h("span", { class: "note" });
  const [figures, details, terms, controls, outcome] = [
    "figures",
    "details",
    "terms",
    "",
    "outcome",
  ].map((id) => h("div", { id: id || null }));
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
    try {
      shown = Object.keys(options).length
        ? await post(route("measurements", saved.id, "reanalyze"), { ...options, draft: true })
        : saved;
      if (turn !== asked) return;
      savable = options;
      syncControls(controls, shown);
      fill(outcome);
    } catch (error) {
      shown = saved;
      fill(
        outcome,
        problem(error),
        note(
          "The figures shown are the saved ones. ",
          h("button", { click: discard }, "Discard the changes"),
        ),
      );
    }
    await draw();
  });

  /** @param {Options} changes */
  function change(changes) {
    savable = null, asked++;
    remember(changes);
    analyse();
  }

  function discard() {
    change(Object.fromEntries([...CONTROLLED, "more"].map((name) => [name, null])));
    fill(controls, analysisControls(saved, change));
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
    h("a", { class: "button", href: link("history", "", { compare: saved.id }) }, "Compare"),
    h("a", { class: "button", href: link("match", saved.id) }, "Match"),
    h("a", { class: "button", href: link("report", saved.id) }, "Report"),
  );
  fill(controls, saved.frame === "gone" ? note(FRAME_GONE) : analysisControls(saved, change));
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
      h("div", { class: "stack" }, maps.map, maps.profile),
      h(
        "div",
        { class: "stack" },
        card("", figures),
        card("Analysis", controls, outcome),
        maps.spread,
      ),
      h("div", { class: "stack" }, card("Coefficients", terms)),
    ),
    phaseCard,
    card("Figures", details),
  );
  await analyse();
}
