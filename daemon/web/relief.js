// A map in three dimensions, which can be turned by pointer or by the arrow keys.

/** @import { Grid } from "./types.js" */
/** @import { Unit } from "./format.js" */
/** @import { Pixels } from "./npy.js" */
import { here, remember } from "./address.js";
import { axis, tickText } from "./chart.js";
import { h, note } from "./dom.js";
import { ARROWS } from "./overlay.js";
import { VIEWS } from "./views.js";

const FACETS_ACROSS = 110;

/** A facet is a hole if more than this share of its pixels have no data. */
const MOST_MISSING = 0.02;

/** The relief's height, as a share of the map's diagonal; and the canvas's width over its height. */
const RISE = 0.25, ASPECT = 1.2;

/** From the floor to the names of its sides, as a share of the diagonal. */
const LABEL_MARGIN = 0.07;

const DEGREES_PER_KEY = 10, DEGREES_PER_PX = 0.5, LOWEST_DEG = 10;

/** @typedef {[number, number, number]} Point Right, up the map, and out of it, in diagonals. */
/** @typedef {{corners: Point[], colour: string}} Facet */
/** @typedef {{facets: Facet[], outline: Point[], post: number, postLabel: string}} Model */

/**
 * The mean of each square of pixels, or NaN for a hole.
 * @param {Pixels} pixels
 * @param {number} side
 */
function meansOf({ width, height, at }, side) {
  const mean = (/** @type {number} */ left, /** @type {number} */ top) => {
    let sum = 0, count = 0, missing = 0;
    for (let row = top; row < Math.min(top + side, height); row++) {
      for (let column = left; column < Math.min(left + side, width); column++) {
        const value = at(column, row);
        if (value === null) missing++;
        else sum += value, count++;
      }
    }
    return missing > MOST_MISSING * (count + missing) ? NaN : sum / count;
  };
  return Array.from(
    { length: Math.ceil(height / side) },
    (_, j) => Array.from({ length: Math.ceil(width / side) }, (_, i) => mean(i * side, j * side)),
  );
}

/**
 * The colours are the flat picture's, a little darker where the relief falls to the right.
 * @param {Uint8ClampedArray} rgba
 * @param {Point[]} corners
 */
function shaded([red, green, blue], [left, right]) {
  const fall = Math.atan2(left[2] - right[2], right[0] - left[0]);
  return `rgb(${[red, green, blue].map((level) => level * (0.95 - 0.13 * fall))})`;
}

/**
 * @param {Pixels} pixels
 * @param {HTMLCanvasElement} picture Of the same map, lying flat.
 * @param {Grid} grid
 * @param {Unit} unit
 */
function modelOf(pixels, picture, { width, height, pixel_aspect }, unit) {
  const side = Math.ceil(Math.max(width, height) / FACETS_ACROSS), means = meansOf(pixels, side);
  const known = means.flat().filter(Number.isFinite);
  const low = Math.min(...known), span = Math.max(...known) - low;
  const diagonal = Math.hypot(width, height * pixel_aspect), gain = span > 0 ? RISE / span : 0;
  /** @type {(column: number, row: number, z: number) => Point} From the top left corner. */
  const point = (column, row, z) => [
    (Math.min(column, width) - width / 2) / diagonal,
    (height / 2 - Math.min(row, height)) * pixel_aspect / diagonal,
    z - RISE / 2,
  ];
  /** @type {(i: number, j: number) => Point} At the mean height of the facets that meet there. */
  const corner = (i, j) => {
    const around = [j - 1, j].flatMap((y) => [means[y]?.[i - 1], means[y]?.[i]]).filter(
      Number.isFinite,
    );
    return point(i * side, j * side, gain * (around.reduce((a, b) => a + b) / around.length - low));
  };
  const colours = picture.getContext("2d")?.getImageData(0, 0, picture.width, picture.height).data;
  /** @type {(index: number, pixels: number, shown: number) => number} */
  const middle = (index, pixels, shown) =>
    Math.floor((index * side + Math.min((index + 1) * side, pixels)) / 2 * shown / pixels);
  const facets = means.flatMap((row, j) =>
    row.flatMap((mean, i) => {
      if (!colours || Number.isNaN(mean)) return [];
      const at = 4 *
        (middle(j, height, picture.height) * picture.width + middle(i, width, picture.width));
      const corners = [corner(i, j), corner(i + 1, j), corner(i + 1, j + 1), corner(i, j + 1)];
      return colours[at + 3]
        ? [{ corners, colour: shaded(colours.subarray(at, at + 3), corners) }]
        : [];
    })
  );
  const post = span > 0 ? axis([0, span / unit.nm], 0, 1, 0.2, {}).ticks.at(-1) ?? 0 : 0;
  return {
    facets,
    outline: [point(0, 0, 0), point(width, 0, 0), point(width, height, 0), point(0, height, 0)],
    post: gain * post * unit.nm,
    postLabel: `${tickText(post)} ${unit.name}`,
    side,
    columnsPerValue: gain * diagonal,
  };
}

/**
 * Seen from above with no turn, it lies as the flat map does.
 * @param {HTMLCanvasElement} canvas
 * @param {Model} model
 * @param {{turn: number, above: number}} degrees
 */
function paint(canvas, { facets, outline, post, postLabel }, degrees) {
  const context = canvas.getContext("2d"), { clientWidth: width, clientHeight: height } = canvas;
  if (!context) return;
  canvas.width = width * devicePixelRatio, canvas.height = height * devicePixelRatio;
  context.scale(devicePixelRatio, devicePixelRatio);
  const [turn, above] = [degrees.turn, degrees.above].map((angle) => angle * Math.PI / 180);
  const away = (/** @type {Point} */ [x, y]) => x * Math.sin(turn) + y * Math.cos(turn);
  /** @type {(point: Point) => [number, number]} */
  const onScreen = (point) => [
    width / 2 + height * (point[0] * Math.cos(turn) - point[1] * Math.sin(turn)),
    height / 2 - height * (away(point) * Math.sin(above) + point[2] * Math.cos(above)),
  ];
  const trace = (/** @type {Point[]} */ points) => {
    context.beginPath();
    for (const point of points) context.lineTo(...onScreen(point));
    context.closePath();
    context.stroke();
  };
  const { color: ink, font } = getComputedStyle(canvas), [right, top, floor] = outline[1];
  Object.assign(context, { fillStyle: ink, strokeStyle: ink, font, textAlign: "center" });
  trace(outline);
  context.fillText("top", ...onScreen([0, top + LABEL_MARGIN, floor]));
  context.fillText("bottom", ...onScreen([0, -top - LABEL_MARGIN, floor]));
  context.fillText("right", ...onScreen([right + LABEL_MARGIN, 0, floor]));
  context.lineJoin = "round";
  for (
    const { corners, colour } of facets.sort((a, b) => away(b.corners[0]) - away(a.corners[0]))
  ) {
    context.fillStyle = context.strokeStyle = colour; // the stroke closes the seams
    trace(corners);
    context.fill();
  }
  Object.assign(context, { fillStyle: ink, strokeStyle: ink, lineWidth: 3 });
  const [foot] = [...outline].sort((a, b) => onScreen(a)[0] - onScreen(b)[0]);
  const [x, y] = onScreen([foot[0], foot[1], floor + post]);
  trace([foot, [foot[0], foot[1], floor + post]]);
  if (post > 0) {
    context.fillText(postLabel, Math.max(x, context.measureText(postLabel).width / 2), y - 6);
  }
}

/** @param {() => void} toggled */
export function reliefView(toggled) {
  const degrees = { turn: -20, above: 40 }, isAsked = () => here().query.has("relief");
  const canvas = h("canvas", {
    tabindex: 0,
    role: "img",
    "aria-label": "The map in three dimensions; the arrow keys turn it",
  });
  const toggle = h("button", {
    click: () => (remember({ relief: isAsked() ? null : true }), toggled()),
  }, "3-D");
  /** @type {Model} */
  let model;
  let frame = 0, pointer = { clientX: 0, clientY: 0 };

  /** @type {(right: number, down: number) => void} The near side follows. */
  function turnBy(right, down) {
    degrees.turn += right;
    degrees.above = Math.min(Math.max(degrees.above + down, LOWEST_DEG), 90);
    canvas.setAttribute("aria-busy", "true");
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => {
      paint(canvas, model, degrees);
      canvas.removeAttribute("aria-busy");
    });
  }

  new ResizeObserver(() => model && turnBy(0, 0)).observe(canvas);
  canvas.addEventListener("keydown", (event) => {
    const arrow = ARROWS[event.key];
    if (!arrow) return;
    event.preventDefault();
    turnBy(DEGREES_PER_KEY * arrow[0], DEGREES_PER_KEY * arrow[1]);
  });
  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    pointer = event;
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!canvas.hasPointerCapture(event.pointerId) || !event.isPrimary) return;
    const [right, down] = [event.clientX - pointer.clientX, event.clientY - pointer.clientY];
    turnBy(DEGREES_PER_PX * right, DEGREES_PER_PX * down);
    pointer = event;
  });

  return {
    toggle,
    /**
     * @param {boolean} possible
     * @returns {boolean} Whether the map is to be in relief.
     */
    offer(possible) {
      toggle.disabled = !possible;
      toggle.ariaPressed = String(possible && isAsked());
      return possible && isAsked();
    },
    /**
     * Puts the relief in the place of a figure's flat picture.
     * @param {HTMLElement} figure
     * @param {Pixels} pixels
     * @param {{grid: Grid, unit: Unit, view: string}} scene
     */
    raise(figure, pixels, { grid, unit, view }) {
      const flat = /** @type {HTMLCanvasElement} */ (figure.querySelector(".picture canvas"));
      const { side, columnsPerValue, ...made } = modelOf(pixels, flat, grid, unit);
      const times = VIEWS[view].unit ? 0 : columnsPerValue * (grid.pixel_mm ?? 0) * 1e6;
      model = made;
      flat.parentElement?.replaceWith(h("div", { class: "picture relief" }, canvas));
      figure.querySelector(".ruler")?.replaceWith(note(
        "Drag to turn it. ",
        model.post > 0 && `The post is ${model.postLabel} high`,
        times > 0 && `, so heights are magnified ${Number(times.toPrecision(2))} times`,
        model.post > 0 && ". ",
        side > 1 && `Each facet is the mean of ${side} × ${side} pixels.`,
      ));
      figure.style.setProperty("--aspect", String(ASPECT));
      turnBy(0, 0);
      return figure;
    },
  };
}
