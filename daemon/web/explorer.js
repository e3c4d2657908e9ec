// A measurement's maps and curves, with their controls.

/** @import { Circle, Grid, Options, Pair, Result } from "./types.js" */
/** @import { Pixels } from "./npy.js" */
import { here, remember } from "./address.js";
import { get, request, route } from "./api.js";
import constants from "./constants.js";
import { card, field, fill, h, note, numberIn, numberInput, select } from "./dom.js";
import { fixedRange, rangeControl } from "./fixed-range.js";
import { capitalised, gridOf, height, isInterferogram, quantityOf } from "./format.js";
import { histogramChart, mtfCharts, profileChart, psdChart, psfChart } from "./map-curves.js";
import { exportControls } from "./map-export.js";
import {
  fullSide,
  hasPicture,
  LARGEST_SIDE,
  mapFigure,
  resultMap,
  ruler,
  USUAL_SIDE,
} from "./map.js";
import { maskEditor } from "./mask-editor.js";
import { npyArray } from "./npy.js";
import { overlay } from "./overlay.js";
import { reliefView } from "./relief.js";
import { problem, show, skipping } from "./tasks.js";
import {
  gridOfView,
  liesOnCamera,
  NEEDS_GRID,
  obstacle,
  PSF_PITCH,
  unitOfView,
  VIEWS,
} from "./views.js";
import { zoomer } from "./zoom.js";

const NO_CURVES = "This view has none. Choose a view of the heights.";
const HANDLES_HINT = "Drag A and B for a profile, or the square handles to move the circle.";
const USUAL_TILT_FRINGES = "5";

/**
 * How a view is drawn.
 * @typedef {object} Look
 * @property {string} view
 * @property {Options} shown The view, with any option of its own.
 * @property {Options} colours
 * @property {Pair | null} fixed The ends of the colour scale.
 */

/** @returns {Look} */
function lookInAddress(asked = here().query.get("view") ?? "") {
  const { query } = here(), view = Object.hasOwn(VIEWS, asked) ? asked : "surface";
  const tilt_fringes = view === "fringes" ? query.get("tilt") ?? USUAL_TILT_FRINGES : null;
  return {
    view,
    shown: { view, tilt_fringes },
    colours: {
      palette: query.get("palette") ?? VIEWS[view].palette,
      scale: query.get("scale") ?? VIEWS[view].scale,
    },
    fixed: fixedRange(view),
  };
}

/**
 * The address's line, or else one across the part.
 * @param {Result} result
 * @returns {[Pair, Pair]}
 */
function lineFor(result) {
  const given = (here().query.get("line") ?? "").split(",").map(Number);
  if (given.length === 4 && given.every(Number.isFinite)) {
    return [[given[0], given[1]], [given[2], given[3]]];
  }
  const { cx, cy, radius } = result.aperture, { width, height, pixel_aspect } = gridOf(result);
  const [column, row, rows] = [Math.round(cx), Math.round(cy), radius / pixel_aspect];
  return height * pixel_aspect > 1.5 * width
    ? [[column, Math.ceil(cy - rows)], [column, Math.floor(cy + rows)]]
    : [[Math.ceil(cx - radius), row], [Math.floor(cx + radius), row]];
}

/**
 * Reads a view's pixels from the daemon, since a large map's picture is a reduction. A view that
 * has no profile to ask is fetched whole, when it is first pointed at.
 * @param {Result} result
 * @param {Look} look
 */
function pixelReader({ id }, { view, shown }) {
  const path = route("measurements", id);
  /** @type {Pixels | undefined} */
  let pixels;
  const whole = async () =>
    pixels ??= npyArray(await (await request(`${path}/map`, shown)).arrayBuffer());
  /** @type {(place: Pair) => Promise<number | null>} */
  const valueAt = async (place) =>
    VIEWS[view].about
      ? (await whole()).at(...place)
      : (await get(`${path}/profile`, { view, from: String(place), to: String(place) })).value[0];
  return { whole, valueAt };
}

/**
 * The PSF has square pixels, and the MTF spans the same frequencies along x and y.
 * @param {string} view
 * @param {Pixels} pixels
 * @returns {Grid & {pitchUnit?: string}}
 */
function diffractionGrid(view, { width, height }) {
  return view === "psf"
    ? { width, height, pixel_mm: PSF_PITCH, pitchUnit: "λ/D", pixel_aspect: 1 }
    : { width, height, pixel_mm: null, pixel_aspect: width / height };
}

/**
 * All that is known of the map on screen.
 * @param {Result} result
 * @param {Look} look
 */
function sceneOf(result, look) {
  /** @type {Grid} */
  const grid = gridOfView(result, look.view);
  const unit = unitOfView(result, look.view), why = obstacle(result, look.view);
  return { result, grid, unit, why, ...look, ...pixelReader(result, look) };
}

/** @typedef {ReturnType<typeof sceneOf>} Scene */

/**
 * Also gives the scene its grid, where only the map's own pixels tell that.
 * @param {Scene} scene
 * @param {number} largest
 */
async function figureOf(scene, largest) {
  const { result, view, why, unit, fixed } = scene, options = { ...scene.shown, ...scene.colours };
  if (why && !(view === "surface" && hasPicture(result))) return note(why);
  if (!VIEWS[view].diffraction) return await resultMap(result, options, unit, largest, fixed);
  scene.grid = diffractionGrid(view, await scene.whole());
  return await mapFigure(
    route("measurements", result.id),
    scene.grid,
    options,
    unit,
    largest,
    fixed,
  );
}

/**
 * @param {Scene} scene
 * @param {[Pair, Pair]} line
 */
async function profileOf({ result, view, why, whole }, line) {
  if (why) return note("There is no map to cut.");
  if (result.input.scattered) return note(NEEDS_GRID);
  if (view === "psf") return psfChart(await whole());
  if (view === "mtf") return await mtfCharts(result);
  return VIEWS[view].about ? note(NO_CURVES) : await profileChart(result, view, line);
}

/** @param {Scene} scene */
async function histogramOf({ result, view, why }) {
  if (why) return note("There is no map to count.");
  return VIEWS[view].about ? note(NO_CURVES) : await histogramChart(result, view);
}

/**
 * The controls that choose the view and its colours. They keep their choices in the address.
 * @param {() => void} changed
 */
function lookControls(changed) {
  /** @type {(name: string) => (value: string) => void} */
  const change = (name) => (value) => (remember({ [name]: value }), changed());
  const quantityName = h("span"), range = rangeControl(changed);
  const tabs = h(
    "div",
    { class: "tabs", role: "radiogroup", "aria-label": "View" },
    Object.entries(VIEWS).map(([view, { label, ofFringes }]) =>
      h(
        "label",
        { class: ofFringes && "of-fringes" },
        h("input", {
          type: "radio",
          name: "view",
          value: view,
          change: () => (remember({ view, palette: null, scale: null, range: null }), changed()),
        }),
        view === "surface" ? quantityName : label,
      )
    ),
  );
  const palette = select("palette", constants.map.palette.keywords, "", change("palette"));
  const scale = select(
    "scale",
    ["linear", ["percentile", "1% to 99%"], ["equalized", "equalised"]],
    "",
    change("scale"),
  );
  const tilt = numberInput("tilt");
  tilt.addEventListener("change", () => change("tilt")(numberIn(tilt) || "0"));
  const tiltField = field("Tilt, fringes", tilt), scaleField = field("Scale", scale);
  return {
    tabs,
    pickers: [tiltField, field("Colours", palette), scaleField, range.element],
    /**
     * @param {Scene} scene
     * @param {boolean} masking
     */
    follow({ result, view, shown, colours, fixed, unit }, masking) {
      for (const tab of tabs.querySelectorAll("input")) {
        tab.checked = tab.value === view;
        tab.disabled = masking && !liesOnCamera(result, tab.value);
      }
      tabs.classList.toggle("of-heights", !isInterferogram(result));
      fill(quantityName, capitalised(quantityOf(result)));
      palette.value = String(colours.palette ?? "sequential");
      scale.value = String(colours.scale ?? "linear"), scaleField.hidden = Boolean(fixed);
      tilt.value = String(shown.tilt_fringes ?? ""), tiltField.hidden = view !== "fringes";
      range.follow(view, unit, fixed);
    },
  };
}

/**
 * @param {(circle: Circle) => void} circleMoved
 * @param {() => void} frameLost
 * @param {(name: string) => void} maskStored
 */
export function explorer(circleMoved, frameLost, maskStored) {
  /** @type {Pair | null} */
  let pointedAt = null;
  /** @type {Result} */
  let result;
  /** @type {[Pair, Pair]} */
  let line;
  /** @type {Scene} */
  let onStage;
  /** The most pixels that the picture's side may have. It gets them all once they are looked at. */
  let largest = USUAL_SIDE;
  const [stage, profile, histogram, psd, trouble] = ["stage", "profile", "histogram", "psd", ""]
    .map((id) => h("div", { id: id || null }));
  const readout = h("output", { id: "readout" }),
    hint = h("p", { class: "note hint" }),
    psdTitle = h("h2");

  const read = skipping(async (/** @type {Pair | null} */ place) => {
    if (!place) return fill(readout, "Point at the map to read it.");
    const { unit, valueAt } = onStage;
    await show(readout, async () => {
      const value = await valueAt(place);
      return [
        `Column ${place[0]}, row ${place[1]}: `,
        h("b", {}, value === null ? "no data" : height(value, unit)),
      ];
    });
  });
  const pointed = (/** @type {Pair | null} */ place) => read(pointedAt = place);

  const drawProfile = skipping((/** @type {void} */ _) =>
    show(profile, () => profileOf(onStage, line))
  );

  let settling = 0;
  const handles = overlay({
    pointed,
    circleMoved,
    lineMoved(moved) {
      line = moved;
      drawProfile();
      clearTimeout(settling); // browsers limit how often an address may change
      settling = setTimeout(() => stage.isConnected && remember({ line: String(line) }), 200);
    },
  });

  const controls = lookControls(() => drawMap());
  const exports = exportControls(() => ({ ...onStage, line }), trouble);
  const mask = maskEditor({ toggled: () => drawMap(), stored: maskStored, pointed });
  const relief = reliefView(() => drawMap());
  const zoom = zoomer(stage, () => {
    followZoom();
    if (largest === LARGEST_SIDE || zoom.factor() === 1) return;
    largest = LARGEST_SIDE;
    if (fullSide(onStage.grid) > USUAL_SIDE) drawMap();
  });

  function followZoom() {
    stage.querySelector(".ruler")?.replaceWith(ruler(onStage.grid, zoom.factor()));
    const marks = stage.querySelector(".marks");
    marks?.classList.toggle("needless", marks.clientWidth >= onStage.grid.width);
  }

  /**
   * Puts the handles, or else the mask's pen, on a picture.
   * @param {Element | null} picture
   * @param {HTMLElement | null} pen
   */
  function equip(picture, pen) {
    const { result, view, grid } = onStage,
      { about } = VIEWS[view],
      { bin, resize } = result.options;
    const circleMoves = !result.parts && Number(bin ?? 1) === 1 && Number(resize ?? 1) === 1;
    line = handles.place(gridOf(result), result.aperture, lineFor(result), circleMoves);
    if (about || pen) handles.placeBare(grid);
    handles.element.querySelector(".pen")?.remove();
    if (pen && liesOnCamera(result, view)) handles.element.append(pen);
    picture?.append(handles.element);
    readout.hidden = hint.hidden = !picture;
    fill(hint, about ?? (!pen && HANDLES_HINT), " Ctrl and the wheel zoom.");
  }

  const drawMap = skipping(async (/** @type {void} */ _) => {
    const asked = lookInAddress(), masking = mask.isOpen();
    const scene = sceneOf(
      result,
      masking && !liesOnCamera(result, asked.view) ? lookInAddress("input") : asked,
    );
    const hasPixels = !scene.why && !result.input.scattered;
    const inRelief = relief.offer(hasPixels && !masking);
    if (masking) largest = LARGEST_SIDE;
    controls.follow(scene, masking);
    stage.setAttribute("aria-busy", "true");
    read(null);
    const map = await figureOf(scene, largest).then(async (figure) =>
      inRelief ? relief.raise(figure, await scene.whole(), scene) : figure
    ).catch(problem);
    const pen = await mask.follow(scene.result);
    const focused = stage.contains(document.activeElement) && document.activeElement;
    const flat = map.querySelector(".picture:not(.relief)"), picture = hasPixels ? flat : null;
    if (
      onStage && (VIEWS[onStage.view].about || VIEWS[scene.view].about) &&
      onStage.view !== scene.view
    ) {
      pointedAt = null; // the two may lie on different grids
    }
    onStage = scene;
    equip(picture, pen);
    exports.offer(!VIEWS[scene.view].about);
    fill(stage, map);
    zoom.fit(scene.grid), zoom.buttons.hidden = !flat;
    followZoom();
    if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
    await Promise.all([
      read(picture && pointedAt),
      drawProfile(),
      show(histogram, () =>
        histogramOf(scene).catch((error) => {
          if (error.code === "frame_gone") frameLost();
          throw error;
        })),
    ]);
    stage.removeAttribute("aria-busy");
  });

  const drawPsd = skipping(async (/** @type {Result} */ shown) => {
    const why = shown.frame === "gone" ? "There is no map to transform." : obstacle(shown, "slope");
    await show(psd, async () => why ? note(why) : await psdChart(shown));
  });

  return {
    map: card(
      "",
      controls.tabs,
      stage,
      h("div", { class: "reading" }, readout, hint),
      mask.panel,
      h("div", { class: "controls" }, zoom.buttons, relief.toggle, mask.opener, exports.elements),
      h("div", { class: "controls" }, controls.pickers),
      trouble,
    ),
    profile: card("Profile", profile),
    spread: h(
      "div",
      { class: "spread" },
      card("Histogram", histogram),
      card("", psdTitle, psd),
    ),
    /** @param {Result} shown */
    async draw(shown) {
      if (result && gridOf(result).width !== gridOf(shown).width) {
        remember({ line: null }), pointedAt = null;
      }
      result = shown;
      fill(psdTitle, `PSD of the ${quantityOf(shown)}`);
      await Promise.all([drawMap(), drawPsd(shown)]);
    },
  };
}
