// The three-flat test, step by step.

/** @import { FileSettings } from "./file-settings.js" */
/** @import { Texts } from "./option-form.js" */
/** @import { HistoryPage, Result, Setup, PageContext } from "./types.js" */
/** @import { Child } from "./dom.js" */
import { changed, here, link, remember } from "./address.js";
import { get, post, route } from "./api.js";
import constants from "./constants.js";
import { cureForm, optionsNamed } from "./cure.js";
import { card, field, fill, form, h, heading, note, select, svg } from "./dom.js";
import { fileSettings, measureFiles } from "./file-settings.js";
import { height, NANOMETRES, time, titleOf } from "./format.js";
import { acceptDrops, fileButton } from "./measure.js";
import { mountingSteps } from "./mounting.js";
import { problem, show } from "./tasks.js";
import { openDoubts, warningList } from "./warnings.js";

/**
 * From the side, and as the map shows the test flat.
 * @param {Setup} setup
 */
function sketch({ reference, test, angle_deg }) {
  const text = (
    /** @type {string} */ words,
    /** @type {number} */ x,
    /** @type {number} */ y,
    kind = "",
  ) => svg("text", { x, y, class: kind }, words);
  const flat = (
    /** @type {string} */ name,
    /** @type {number} */ x,
  ) => [
    svg("rect", { x, y: 22, width: 26, height: 76, rx: 2, class: "glass" }),
    text(name, x + 13, 66, "name"),
  ];
  const turn = angle_deg * Math.PI / 180,
    arcEnd = [240 - 46 * Math.sin(turn), 60 - 46 * Math.cos(turn)];
  return svg(
    "svg",
    {
      class: "sketch",
      viewBox: "0 0 300 124",
      role: "img",
      "aria-label":
        `${reference} as the reference, and ${test} facing it, turned by ${angle_deg} degrees`,
    },
    svg("path", { class: "beam", d: "M4,40H128M4,60H128M4,80H128" }),
    flat(reference, 56),
    flat(test, 128),
    svg("path", { class: "face", d: "M82,22V98M128,22V98" }),
    text("reference", 69, 118),
    text("test", 141, 118),
    text("on the map", 240, 118),
    svg("circle", { class: "glass", cx: 240, cy: 60, r: 36 }),
    text(test, 240, 66, "name"),
    angle_deg !== 0 &&
      svg("path", {
        class: "beam",
        d: `M240,14A46,46 0 ${Number(Math.abs(angle_deg) > 180)} ${
          Number(angle_deg < 0)
        } ${arcEnd}`,
      }),
    svg("path", {
      class: "mark",
      d: "M240,23l-6,13h12z",
      transform: `rotate(${-angle_deg} 240 60)`,
    }),
  );
}

/** @param {(number | null)[]} gains By azimuthal order; null where it cannot be seen. */
function gainsNote(gains) {
  const orders = (/** @type {(gain: number | null) => boolean} */ test) =>
    gains.flatMap((gain, m) => test(gain) ? [m] : []).join(", ");
  const blind = orders((gain) => gain === null),
    weak = orders((gain) => (gain ?? 0) > constants.weak_gain);
  return warningList([
    ...blind
      ? [{ code: "unobservable", message: `these angles are blind to terms with m = ${blind}` }]
      : [],
    ...weak
      ? [{ code: "weak_terms", message: `these angles magnify noise in terms with m = ${weak}` }]
      : [],
  ]) ||
    note(
      `This plan sees every term, with a noise gain of ${
        Math.max(...gains.map(Number)).toFixed(1)
      } at worst.`,
    );
}

/**
 * A choice is filed under its set-up, so that it cannot pass to another when the plan changes.
 * @param {Setup} setup
 * @param {number} index
 */
function slotOf({ reference, test, angle_deg }, index) {
  return `${index + 1}${reference}${test}${angle_deg}`;
}

/**
 * @param {Setup[]} plan
 * @param {number} index
 * @param {Result[]} held
 * @param {() => Promise<Texts>} reading
 * @param {AbortSignal} signal
 */
function step(plan, index, held, reading, signal) {
  const setup = plan[index],
    { reference, test, angle_deg } = setup,
    slot = slotOf(setup, index),
    state = h("div", { class: "chosen" });
  const label = (/** @type {Result} */ result) =>
    `${titleOf(result)} · ${time(result.received_at)}`;
  const picker = select(
    `step-${index + 1}`,
    [
      ["", "Choose…"],
      ...held.map((result) => /** @type {[string, string]} */ ([result.id, label(result)])),
    ],
    "",
    (id) => choose(async () => id && await post(route("measurements", id, "keep"))),
  );

  let choices = 0;

  /**
   * @param {() => Promise<Result | "">} find
   * @param {(error: unknown) => Child} [mend] Offers a way out of a refusal.
   */
  function choose(find, mend) {
    // A choice that is overtaken finishes in an element that has left the page.
    const turn = ++choices, outcome = h("div", { class: "chosen" }, note("Measuring…"));
    remember({ [slot]: null });
    picker.value = "";
    fill(state, outcome);
    return show(outcome, async () => {
      let result;
      try {
        result = await find();
      } catch (error) {
        return [problem(error), mend?.(error)];
      }
      if (!result || turn !== choices || signal.aborted) return;
      remember({ [slot]: result.id });
      if (![...picker.options].some(({ value }) => value === result.id)) {
        picker.append(h("option", { value: result.id }, label(result)));
      }
      picker.value = result.id;
      return [
        h(
          "a",
          { href: link("measurement", result.id) },
          `${openDoubts(result.warnings).length ? "?" : "✓"} PV ${
            height(result.surface.pv_nm, NANOMETRES)
          }, RMS ${height(result.surface.rms_nm, NANOMETRES)}`,
        ),
        warningList(result.warnings),
      ];
    });
  }

  /**
   * @param {File} file
   * @param {Texts} answers To its refusals so far.
   */
  async function send(file, answers) {
    const options = { ...await reading(), ...answers };
    choose(
      () => measureFiles([file], options),
      (error) =>
        cureForm(optionsNamed(error), options, (more) => send(file, { ...answers, ...more })),
    );
  }

  const take = (/** @type {File[]} */ [file]) => file && send(file, {});
  const element = card(
    `${index + 1}. ${test} against ${reference}${angle_deg ? `, turned ${angle_deg}° in all` : ""}`,
    sketch(setup),
    h(
      "ol",
      { class: "mounting" },
      mountingSteps(setup, plan[index - 1]).map((words) => h("li", {}, words)),
    ),
    h("div", { class: "controls" }, field("A measurement", picker), fileButton("or a file", take)),
    state,
  );
  acceptDrops(element, take);
  const earlier = here().query.get(slot);
  if (earlier) choose(() => get(route("measurements", earlier)));
  return element;
}

/** @param {PageContext} context */
export async function threeFlatPage({ main, query, signal }) {
  const { min, max, default: usualOrder } = constants.calibration.order;
  const { method = "pixel", order = usualOrder, angles = "" } = Object.fromEntries(query);
  const steps = h("div"), outcome = h("div");
  /** @type {[HistoryPage, {calibrations: {name: string, status: string}[]}, FileSettings]} */
  const [{ measurements }, { calibrations }, reading] = await Promise.all([
    get(route("measurements"), { limit: 100 }),
    get(route("calibrations")),
    fileSettings("three-flat", ["profile", "default_unit"], { isCompact: true }),
  ]);
  const held = measurements.filter(({ frame, error }) => frame !== "gone" && !error);

  /**
   * @param {Setup[]} setups
   * @param {string} name
   */
  async function solve(setups, name) {
    const chosen = setups.map((setup, i) => ({ ...setup, id: here().query.get(slotOf(setup, i)) }));
    const lacking = chosen.flatMap(({ id }, i) => id ? [] : [i + 1]);
    if (lacking.length) {
      return h(
        "p",
        { class: "problem", role: "alert" },
        `There is no measurement yet for step ${lacking.join(", ")}.`,
      );
    }
    await post(
      route("calibrations"),
      {},
      JSON.stringify({ name, method, order, wait: false, measurements: chosen }),
    );
    if (!signal.aborted) location.hash = link("calibration", name);
  }

  fill(
    main,
    heading("Three-flat test"),
    h(
      "div",
      { class: "halves" },
      card(
        "Plan",
        note(
          "Three flats, measured against each other, give each one's own figure. Mark the top of each. Let A be the one that will serve as the reference afterwards; B must fit both mounts. Take the steps in order, and leave the zoom, the focus and the camera alone. Keep the test flat's centre on one spot of the camera, and let the flats settle after handling.",
        ),
        form(
          (values) => location.hash = changed(values),
          field(
            "Method",
            select("method", [["pixel", "Full resolution"], ["zernike", "Zernike terms"]], method),
          ),
          field(
            "Order",
            h("input", { name: "order", type: "number", min, max, value: order }),
          ),
          field(
            "Angles, degrees",
            h("input", { name: "angles", value: angles, placeholder: "The best" }),
          ),
          h("button", {}, "Change the plan"),
        ),
      ),
      card(
        "Files",
        note("How to read the files that you drop on a step. Use the same for all."),
        reading.elements,
        calibrations.length > 0 &&
          h(
            "p",
            {},
            "Earlier calibrations: ",
            calibrations.flatMap((
              { name },
              i,
            ) => [i > 0 && ", ", h("a", { href: link("calibration", name) }, name)]),
          ),
      ),
    ),
    steps,
  );
  await show(steps, async () => {
    /** @type {{measurements: Setup[], gains: (number | null)[]}} */
    const plan = await get(route("calibration-plan"), { method, order, angles });
    return [
      h(
        "div",
        { class: "steps" },
        plan.measurements.map((_, i) => step(plan.measurements, i, held, reading.settled, signal)),
      ),
      card(
        "Solve",
        gainsNote(plan.gains),
        form(
          ({ name }) => show(outcome, () => solve(plan.measurements, name)),
          field(
            "Name of the calibration",
            h("input", { name: "name", required: true, placeholder: "jan-2026" }),
          ),
          h("button", { class: "primary" }, "Solve"),
        ),
        outcome,
      ),
    ];
  });
}
