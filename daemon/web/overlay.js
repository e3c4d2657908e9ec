// What can be moved on a map: the circle and a line, by pointer or by the arrow keys.

/** @import { Circle, Grid, Pair } from "./types.js" */
import { h, svg } from "./dom.js";

/** @typedef {{width: number, height: number}} Size */

/** @type {Record<string, Pair>} */
export const ARROWS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/** @type {(place: Pair, size: Size) => Pair} */
const within = ([column, row], { width, height }) => [
  Math.min(Math.max(column, 0), width - 1),
  Math.min(Math.max(row, 0), height - 1),
];

/** @type {(place: Pair) => Pair} */
export const pixelOf = ([column, row]) => [Math.round(column), Math.round(row)];

/** @type {(size: Size) => string} It puts pixels' centres at whole numbers. */
export const viewBoxOf = ({ width, height }) => `-0.5 -0.5 ${width} ${height}`;

/**
 * The column and row under a pointer.
 * @param {Element} layer That covers the whole map, however it is zoomed.
 * @param {Size} size
 * @param {PointerEvent} event
 */
export function placeOn(layer, size, { clientX, clientY }) {
  const box = layer.getBoundingClientRect();
  return within([
    (clientX - box.left) / box.width * size.width - 0.5,
    (clientY - box.top) / box.height * size.height - 0.5,
  ], size);
}

/**
 * Where an arrow key leads, or null for any other key.
 * @param {KeyboardEvent} event
 * @param {Pair} from
 * @param {Size} size
 */
export function moveByKey(event, [column, row], size) {
  const arrow = ARROWS[event.key], step = event.shiftKey ? 10 : 1;
  if (!arrow) return null;
  event.preventDefault();
  return within([column + step * arrow[0], row + step * arrow[1]], size);
}

/**
 * @param {HTMLElement} handle
 * @param {Pair} place
 * @param {Size} size
 */
export function standAt(handle, place, size) {
  const [column, row] = within(place, size);
  handle.style.left = `${100 * (column + 0.5) / size.width}%`;
  handle.style.top = `${100 * (row + 0.5) / size.height}%`;
}

/**
 * It outlives the pictures under it, so that a handle keeps its focus.
 * @param {object} listeners
 * @param {(place: Pair | null) => void} listeners.pointed
 * @param {(line: [Pair, Pair]) => void} listeners.lineMoved
 * @param {(circle: Circle) => void} listeners.circleMoved
 */
export function overlay({ pointed, lineMoved, circleMoved }) {
  const ring = svg("ellipse"),
    stroke = svg("line"),
    drawing = svg("svg", { preserveAspectRatio: "none", "aria-hidden": "true" }, ring, stroke);
  const element = h("div", {
    class: "overlay",
    tabindex: 0,
    role: "group",
    "aria-label": "The map; + and − zoom it, and the arrow keys pan it",
  }, drawing);
  let grid = { width: 1, height: 1, pixel_aspect: 1 }, circle = { cx: 0, cy: 0, radius: 1 };
  /** @type {[Pair, Pair]} */
  let line = [[0, 0], [0, 0]];

  const placeOf = (/** @type {PointerEvent} */ event) => placeOn(element, grid, event);

  /**
   * @param {string} name
   * @param {string} label
   * @param {() => Pair} where
   * @param {(place: Pair) => void} move
   * @param {() => void} dropped
   */
  function handle(name, label, where, move, dropped = () => {}) {
    const button = h("button", {
      class: "handle",
      "data-handle": name,
      "aria-label": `${label}; the arrow keys move it`,
      title: label,
    }, name.length === 1 && name);
    let moved = false;
    const moveTo = (/** @type {Pair} */ place) => (move(place), moved = true, redraw());
    const drop = () => (moved && dropped(), moved = false);
    button.addEventListener("pointerdown", (event) => button.setPointerCapture(event.pointerId));
    button.addEventListener(
      "pointermove",
      (event) => button.hasPointerCapture(event.pointerId) && moveTo(placeOf(event)),
    );
    button.addEventListener("pointerup", drop);
    button.addEventListener("keyup", drop);
    button.addEventListener("keydown", (event) => {
      const place = moveByKey(event, where(), grid);
      if (place) moveTo(place);
    });
    element.append(button);
    return { button, where };
  }

  /** @type {(end: 0 | 1) => (place: Pair) => void} */
  const moveEnd = (end) => (place) => {
    line[end] = pixelOf(place);
    pointed(line[end]);
    lineMoved(line);
  };

  /** @type {() => Pair} Towards the top right, which is on the map even when the circle overhangs it. */
  const rim = () => {
    const angle = Math.atan2(circle.cy * grid.pixel_aspect, grid.width - 1 - circle.cx);
    return [
      circle.cx + circle.radius * Math.cos(angle),
      circle.cy - circle.radius * Math.sin(angle) / grid.pixel_aspect,
    ];
  };

  const circleHandles = [
    handle(
      "centre",
      "The circle's centre",
      () => [circle.cx, circle.cy],
      ([cx, cy]) => circle = { ...circle, cx, cy },
      () => circleMoved(circle),
    ),
    handle("rim", "The circle's rim", rim, ([column, row]) => {
      circle = {
        ...circle,
        radius: Math.hypot(column - circle.cx, (row - circle.cy) * grid.pixel_aspect),
      };
    }, () => circleMoved(circle)),
  ];
  const handles = [
    ...circleHandles,
    handle("A", "The profile's start", () => line[0], moveEnd(0)),
    handle("B", "The profile's end", () => line[1], moveEnd(1)),
  ];

  function redraw() {
    /** @type {(shape: Element, values: Record<string, number | string>) => void} */
    const set = (shape, values) =>
      Object.entries(values).forEach(([name, value]) => shape.setAttribute(name, String(value)));
    set(drawing, { viewBox: viewBoxOf(grid) });
    set(ring, {
      cx: circle.cx,
      cy: circle.cy,
      rx: circle.radius,
      ry: circle.radius / grid.pixel_aspect,
    });
    set(stroke, { x1: line[0][0], y1: line[0][1], x2: line[1][0], y2: line[1][1] });
    for (const { button, where } of handles) standAt(button, where(), grid);
  }

  for (const type of /** @type {const} */ (["pointermove", "pointerdown"])) {
    element.addEventListener(type, (event) => pointed(pixelOf(placeOf(event))));
  }
  element.addEventListener(
    "pointerleave",
    (event) => event.pointerType === "mouse" && pointed(null),
  );

  return {
    element,
    /**
     * @param {Grid} newGrid
     * @param {Circle} newCircle
     * @param {[Pair, Pair]} newLine
     * @param {boolean} circleMoves
     */
    place(newGrid, newCircle, newLine, circleMoves) {
      grid = newGrid,
        circle = newCircle,
        line = [within(newLine[0], grid), within(newLine[1], grid)];
      for (const { button } of circleHandles) button.hidden = !circleMoves;
      element.classList.remove("bare");
      redraw();
      return line;
    },
    /**
     * For a map that can only be pointed at.
     * @param {Grid} newGrid
     */
    placeBare(newGrid) {
      grid = newGrid;
      element.classList.add("bare");
    },
  };
}
