// Draws a mask's shapes on a map, by mouse, touch or keyboard.

/** @import { Grid, Pair } from "./types.js" */
/** @import { Mask, Shape } from "./mask.js" */
import { fill, h, svg } from "./dom.js";
import { cornersOf, radiusOf } from "./mask.js";
import { moveByKey, pixelOf, placeOn, standAt, viewBoxOf } from "./overlay.js";

/** On the screen: how far a press must move to be a drag, and how near a corner counts as on it. */
const DRAG_PX = 4, NEAR_PX = 8;

const EXCLUDED_RGBA = [255, 110, 0, 190];

/**
 * @param {object} listeners
 * @param {() => Omit<Shape, "points">} listeners.tool
 * @param {(shape: Shape) => void} listeners.drawn
 * @param {(points: number) => void} listeners.begun Told how many points the unfinished shape has.
 * @param {(place: Pair) => void} listeners.pointed
 */
export function maskPen({ tool, drawn, begun, pointed }) {
  const shade = h("canvas"), outline = svg("svg", { preserveAspectRatio: "none" });
  const tip = h("button", {
    class: "handle tip",
    "data-handle": "pen",
    "aria-label": "The pen; the arrow keys move it, and Enter sets a point",
  });
  const element = h("div", { class: "pen" }, shade, outline, tip);
  let grid = { width: 1, height: 1, pixel_aspect: 1 };
  /** @type {Pair[]} */
  let points = [];
  /** @type {Pair} */
  let at = [0, 0];
  /** @type {{event: PointerEvent, starts: boolean} | null} */
  let press = null;

  function redraw() {
    const shape = { ...tool(), points: [...points, at] }, [[cx, cy]] = shape.points;
    const radius = points.length && radiusOf(shape.points, grid.pixel_aspect);
    fill(
      outline,
      points.length > 0 &&
        (shape.kind === "circle"
          ? svg("ellipse", { cx, cy, rx: radius, ry: radius / grid.pixel_aspect })
          : svg("polygon", { points: cornersOf(shape).join(" ") })),
    );
    standAt(tip, at, grid);
  }

  /** @param {Pair[]} unfinished */
  function setPoints(unfinished) {
    points = unfinished;
    begun(points.length);
    redraw();
  }

  function finish() {
    const shape = { ...tool(), points };
    setPoints([]);
    drawn(shape);
  }

  /**
   * A polygon ends where it began, or with a second point on its last corner.
   * @param {number} reach In columns.
   */
  function addPoint(reach) {
    const isNear = (/** @type {Pair | undefined} */ point, within = reach) =>
      point && radiusOf([point, at], grid.pixel_aspect) <= within;
    if (tool().kind !== "polygon") {
      setPoints([...points, at]);
      if (points.length === 2) finish();
    } else if (points.length >= 3 && (isNear(points[0]) || isNear(points.at(-1), reach / 2))) {
      finish();
    } else if (!isNear(points.at(-1), 0)) setPoints([...points, at]);
  }

  /** @param {PointerEvent} event */
  function follow(event) {
    at = pixelOf(placeOn(element, grid, event));
    redraw();
  }

  element.addEventListener("pointerdown", (event) => {
    if (!event.isPrimary && press?.starts) setPoints([]); // the first finger was half of a pinch
    press = null;
    if (!event.isPrimary || event.button !== 0 || event.shiftKey) return;
    press = { event, starts: points.length === 0 };
    element.setPointerCapture(event.pointerId);
    follow(event);
    if (press.starts) addPoint(0);
  });
  element.addEventListener("pointermove", follow);
  element.addEventListener("pointerup", (event) => {
    if (!press) return;
    const { event: { clientX, clientY }, starts } = press;
    press = null;
    follow(event);
    if (!starts || Math.hypot(event.clientX - clientX, event.clientY - clientY) >= DRAG_PX) {
      addPoint(NEAR_PX * grid.width / element.clientWidth);
    }
    tip.focus({ preventScroll: true });
  });
  tip.addEventListener("keydown", (event) => {
    const moved = moveByKey(event, at, grid);
    if (moved) at = moved, redraw(), pointed(at);
    if (event.key === "Escape") setPoints([]);
    if (event.key === "Enter" || event.key === " ") event.preventDefault(), addPoint(0);
  });

  return {
    element,
    finish,
    focus: () => tip.focus({ preventScroll: true }),
    abandon: () => setPoints([]),
    /** Takes back the last point of an unfinished shape, and says whether there was one. */
    takeBack: () => points.length > 0 && (setPoints(points.slice(0, -1)), true),
    /**
     * Shades the pixels of the frame that a mask excludes.
     * @param {Grid} frame
     * @param {Mask} mask
     * @returns {number} How many they are.
     */
    show(frame, { left, top, width, kept }) {
      if (frame.width !== grid.width || frame.height !== grid.height) {
        at = [frame.width >> 1, frame.height >> 1];
      }
      grid = frame, shade.width = frame.width, shade.height = frame.height;
      const image = new ImageData(frame.width, frame.height);
      const pixels = new Uint32Array(image.data.buffer),
        [colour] = new Uint32Array(Uint8Array.from(EXCLUDED_RGBA).buffer);
      let excluded = 0;
      for (let row = 0; row < frame.height; row++) {
        for (let column = 0; column < frame.width; column++) {
          if (kept[(row - top) * width + column - left]) continue;
          pixels[row * frame.width + column] = colour, excluded++;
        }
      }
      shade.getContext("2d")?.putImageData(image, 0, 0);
      outline.setAttribute("viewBox", viewBoxOf(frame));
      redraw();
      return excluded;
    },
  };
}
