// The controls with which a mask is drawn, named and stored.

/** @import { Pair, Result } from "./types.js" */
/** @import { Mask, Shape } from "./mask.js" */
import { field, fill, form, h, note, select } from "./dom.js";
import { maskPen } from "./mask-pen.js";
import { maskOf, openMask, storeMask, withShapes } from "./mask.js";
import { show } from "./tasks.js";

/** @type {Record<string, string>} */
const HOW_TO_DRAW = {
  circle: "Drag from the centre to the rim.",
  rectangle: "Drag from corner to corner.",
  polygon: "Click each corner, and then the first one again.",
};

/** The steps that act on the pixels after a mask has, and so move its edges. */
const LATER_STEPS = ["close", "open", "dilate", "trim", "fill_px"];

/** @param {Result} result */
function laterStepsText({ options }) {
  const given = LATER_STEPS.filter((name) => Number(options[name]) > 0);
  return given.length > 0 &&
    ` Its edges are then moved by ${
      given.map((name) => `${name}=${options[name]}`).join(" and ")
    }.`;
}

/**
 * @param {object} listeners
 * @param {() => void} listeners.toggled
 * @param {(name: string) => void} listeners.stored
 * @param {(place: Pair) => void} listeners.pointed
 */
export function maskEditor({ toggled, stored, pointed }) {
  /** @type {Result} */
  let result;
  /** @type {Mask | null} What the shapes are drawn on, once it has come. */
  let start = null;
  /** @type {Shape[]} */
  let shapes = [];
  const status = h("p", { class: "note", id: "mask-status", role: "status" });
  const origin = h("div"), outcome = h("div", { id: "mask-outcome" });
  const kind = select("mask_shape", Object.keys(HOW_TO_DRAW), "circle", () => {
    pen.abandon();
    redraw();
  });
  const effect = select(
    "mask_effect",
    [["exclude", "Exclude"], ["keep", "Keep only"], ["restore", "Put back"]],
    "exclude",
  );
  const name = h("input", { name: "mask_name", required: true, spellcheck: "false", size: 14 });
  const closer = h("button", { hidden: true, click: () => pen.finish() }, "Close the polygon");
  let unfinished = false;
  const pen = maskPen({
    tool: () => ({ kind: kind.value, effect: effect.value }),
    drawn: (shape) => (shapes.push(shape), redraw()),
    begun: (points) => (unfinished = points > 0, closer.hidden = points < 3),
    pointed,
  });

  const drawing = () => start && withShapes(start, shapes, result.input.pixel_aspect);

  function redraw() {
    const mask = drawing();
    fill(outcome);
    if (!mask) return;
    fill(
      status,
      `${HOW_TO_DRAW[kind.value]} The mask excludes the `,
      h("b", {}, `${pen.show(result.input, mask)} orange pixels`),
      ".",
      laterStepsText(result),
    );
  }

  function undo() {
    if (!pen.takeBack()) shapes.pop(), redraw();
  }

  /** @type {(replaced?: string) => Promise<void>} Takes the ETag of a mask that it may replace. */
  const store = (replaced) =>
    show(outcome, async () => {
      const mask = drawing(), chosen = name.value.trim();
      if (!mask) return note("The mask to start from has not been read.");
      if (unfinished) return note("Finish the shape that you have begun, or undo it.");
      const inTheWay = await storeMask(chosen, mask, result, replaced);
      if (inTheWay === null) return toggle(), stored(chosen);
      return h(
        "p",
        { class: "problem", role: "alert" },
        `There is a mask named ${chosen} already. Choose another name, or replace it for every ` +
          "profile and instrument that uses it. ",
        h("button", { click: () => store(inTheWay) }, "Replace it"),
      );
    });
  name.addEventListener("input", () => fill(outcome));

  const panel = h(
    "div",
    { class: "mask-editor", hidden: true },
    h(
      "div",
      { class: "controls" },
      field("Shape", kind),
      field("Its pixels", effect),
      h("button", { click: undo }, "Undo"),
      closer,
      form(
        () => store(),
        field("Name of the mask", name),
        h("button", { class: "primary" }, "Store and try"),
        h("button", { type: "button", click: toggle }, "Cancel"),
      ),
    ),
    status,
    origin,
    outcome,
  );
  const opener = h("button", { disabled: true, click: toggle }, "Draw a mask");
  for (const element of [panel, pen.element]) {
    element.addEventListener("keydown", (event) => {
      const undoes = (event.ctrlKey || event.metaKey) && event.key === "z";
      if (undoes && event.target !== name) event.preventDefault(), undo();
    });
  }

  function toggle() {
    opener.hidden = panel.hidden, panel.hidden = !panel.hidden;
    shapes = [], start = null, name.value = result.resources.mask?.name ?? "";
    pen.abandon();
    (panel.hidden ? opener : kind).focus({ preventScroll: true });
    toggled();
  }

  return {
    opener,
    panel,
    isOpen: () => !panel.hidden,
    /**
     * Follows the result on screen.
     * @param {Result} shown
     * @returns {Promise<HTMLElement | null>} The pen, to lay over a map on the camera's grid.
     */
    async follow(shown) {
      const { mask: used } = shown.resources;
      if (shown !== result) start = null;
      result = shown;
      opener.disabled = shown.frame === "gone" || Boolean(shown.input.scattered);
      if (panel.hidden) return null;
      if (!start) {
        await show(origin, async () => {
          const mask = await maskOf(shown);
          start = mask ?? openMask(shown);
          redraw();
          return used && note(
            mask
              ? `It starts from the mask ${used.name}.`
              : `The mask ${used.name} has been replaced or deleted since this result used it, ` +
                "so the drawing starts from none.",
          );
        });
      }
      return start && pen.element;
    },
  };
}
