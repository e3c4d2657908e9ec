// Zooms and pans a map, by wheel, pinch, drag, buttons and keys.

/** @import { Grid, Pair } from "./types.js" */
import { h } from "./dom.js";
import { ARROWS } from "./overlay.js";

/** At the greatest zoom, so many pixels span the map's longer side, or its shorter. */
const FEWEST_ALONG = 16, FEWEST_ACROSS = 2;
const WHEEL_PX_PER_DOUBLING = 200, WHEEL_PX_PER_LINE = 30;

/** @type {Record<string, number>} */
const ZOOM_KEYS = { "+": 2, "=": 2, "-": 0.5, "0": 0 };

/**
 * The layers of the stage's `.picture` take their size and place from the variables that this sets.
 * @param {HTMLElement} stage
 * @param {() => void} zoomed
 */
export function zoomer(stage, zoomed) {
  let factor = 1, most = 1, size = "";
  /** @type {Pair} Of what is in view, as shares of the map's sides. */
  let corner = [0, 0];
  /** @type {Map<number, Pair>} */
  const pointers = new Map();

  /** @param {Event} event */
  const pictureOf = ({ target }) =>
    target instanceof Element ? target.closest(".picture:not(.relief)") : null;

  /** @type {(picture: Element, at: {clientX: number, clientY: number}) => Pair} */
  function shareOf(picture, { clientX, clientY }) {
    const { left, top, width, height } = picture.getBoundingClientRect();
    return [(clientX - left) / width, (clientY - top) / height];
  }

  /**
   * Magnifies, and brings what was at one place in the picture to another.
   * @param {number} by
   * @param {Pair} from
   * @param {Pair} to
   */
  function move(by, from = [0.5, 0.5], to = from) {
    const before = factor;
    factor = Math.min(Math.max(factor * by, 1), most);
    const [left, top] = corner.map((share, i) =>
      Math.min(Math.max(share + from[i] / before - to[i] / factor, 0), 1 - 1 / factor)
    );
    corner = [left, top];
    for (const [name, value] of Object.entries({ zoom: factor, left, top })) {
      stage.style.setProperty(`--${name}`, String(value));
    }
    stage.classList.toggle("zoomed", factor > 1);
    if (factor !== before) zoomed();
  }

  // The wheel alone scrolls the page. A touchpad's pinch comes as the wheel with Ctrl.
  stage.addEventListener("wheel", (event) => {
    const picture = pictureOf(event);
    if (!picture || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? WHEEL_PX_PER_LINE : 1);
    move(2 ** (-pixels / WHEEL_PX_PER_DOUBLING), shareOf(picture, event));
  }, { passive: false });

  stage.addEventListener("pointerdown", (event) => {
    const picture = pictureOf(event);
    if (event.isPrimary) pointers.clear();
    if (picture) pointers.set(event.pointerId, shareOf(picture, event));
  });
  for (const type of /** @type {const} */ (["pointerup", "pointercancel"])) {
    stage.addEventListener(type, (event) => pointers.delete(event.pointerId));
  }
  stage.addEventListener("pointermove", (event) => {
    const picture = pictureOf(event), from = pointers.get(event.pointerId);
    if (!picture || !from || !event.buttons) return;
    const to = shareOf(picture, event), target = /** @type {Element} */ (event.target);
    const [, other] = [...pointers].find(([id]) => id !== event.pointerId) ?? [];
    pointers.set(event.pointerId, to);
    if (other) {
      const apart = (/** @type {Pair} */ [x, y]) =>
        Math.hypot((x - other[0]) * picture.clientWidth, (y - other[1]) * picture.clientHeight) ||
        1;
      /** @type {(place: Pair) => Pair} */
      const between = ([x, y]) => [(x + other[0]) / 2, (y + other[1]) / 2];
      move(apart(to) / apart(from), between(from), between(to));
    } else if (!target.closest(".handle, .pen") || !target.hasPointerCapture(event.pointerId)) {
      move(1, from, to);
    }
  });

  /**
   * Keeps a handle in view while the keys work it.
   * @param {Event} event
   */
  function reveal(event) {
    const picture = pictureOf(event), target = /** @type {Element} */ (event.target);
    if (!picture || !target.matches(".handle:focus-visible")) return;
    const { left, top, width, height } = target.getBoundingClientRect();
    const at = shareOf(picture, { clientX: left + width / 2, clientY: top + height / 2 });
    const [x, y] = at.map((share) => Math.min(Math.max(share, 0.05), 0.95));
    move(1, at, [x, y]);
  }
  stage.addEventListener("focusin", reveal);

  stage.addEventListener("keydown", (event) => {
    const arrow = ARROWS[event.key];
    if (!pictureOf(event) || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in ZOOM_KEYS) move(ZOOM_KEYS[event.key]);
    else if (!arrow) return;
    else if (!event.defaultPrevented && factor > 1) {
      event.preventDefault();
      move(1, [arrow[0] / 8, arrow[1] / 8], [0, 0]);
    }
    reveal(event);
  });

  /** @type {(text: string, label: string, by: number) => HTMLElement} */
  const button = (text, label, by) =>
    h("button", { "aria-label": label, title: label, click: () => move(by) }, text);

  return {
    buttons: h(
      "div",
      { class: "zoom" },
      button("−", "Zoom out", 0.5),
      button("+", "Zoom in", 2),
      button("Whole", "Show the whole map", 0),
    ),
    factor: () => factor,
    /**
     * A map of the same size keeps the zoom of the last.
     * @param {Grid} grid
     */
    fit({ width, height }) {
      most = Math.max(
        Math.min(Math.max(width, height) / FEWEST_ALONG, Math.min(width, height) / FEWEST_ACROSS),
        2,
      );
      if (size !== `${width} ${height}`) move(0);
      size = `${width} ${height}`;
    },
  };
}
