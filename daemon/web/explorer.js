// A measurement's maps and curves, with their controls.

/** @import { Circle, Pair, Result } from "./types.js" */
/** @import { Unit } from "./format.js" */
import { here, remember } from "./address.js";
import { download, get, request, route } from "./api.js";
import { plot } from "./chart.js";
import constants from "./constants.js";
import { card, field, fill, h, note, select } from "./dom.js";
import { capitalised, gridOf, height, isInterferogram, quantityOf } from "./format.js";
import {
  gridOfView,
  hasPicture,
  liesOnCamera,
  resultMap,
  ruler,
  unitOfView,
  VIEWS,
} from "./map.js";
import { maskEditor } from "./mask-editor.js";
import { npyArray } from "./npy.js";
import { overlay } from "./overlay.js";
import { FRAME_GONE, problem, show, skipping } from "./tasks.js";
import { zoomer } from "./zoom.js";

const NEEDS_SIZE =
  "This needs the size of a pixel, which the frame does not give. Enter it under Analysis.";
const NEEDS_GRID = "This needs a grid, and these points are scattered.";
const NEEDS_FRINGES = "Only a measurement of a camera's fringes has this view.";
const NO_CURVES = "The camera's views have none. Choose a view of the heights.";
const CAMERA_HINT =
  "Point at the map to read it. It lies as the camera saw it, before any flip, turn or binning.";
const HINT =
  "Point at the map to read it. Drag A and B for a profile, or the square handles to move the circle.";

/** @type {[string, string][]} */
export const MAP_FORMATS = [
  ["png", "PNG"],
  ["npy", "NumPy"],
  ["csv", "CSV"],
  ["fits", "FITS"],
  ["zygo-dat", "Zygo .dat"],
  ["zemax-sag", "Zemax grid sag"],
  ["codev-int", "CODE V .int"],
  ["x3p", "X3P"],
  ["xyz", "x, y, z list"],
];

function look(asked = here().query.get("view") ?? "") {
  const { query } = here(),
    view = Object.hasOwn(VIEWS, asked) ? asked : "surface";
  return {
    view,
    palette: query.get("palette") ?? VIEWS[view].palette,
    scale: query.get("scale") ?? VIEWS[view].scale,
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
 * @param {Result} result
 * @param {string} view
 */
function obstacle(result, view) {
  return result.frame === "gone"
    ? FRAME_GONE
    : VIEWS[view].ofFringes && !isInterferogram(result)
    ? NEEDS_FRINGES
    : VIEWS[view].sized && result.input.scattered
    ? NEEDS_GRID
    : VIEWS[view].sized && !gridOf(result).pixel_mm
    ? NEEDS_SIZE
    : "";
}

/**
 * Reads a view's pixels from the daemon, since a large map's picture is a reduction. The camera's
 * views have no profile to ask, so they are fetched whole, when they are first pointed at.
 * @param {Result} result
 * @param {string} view
 * @returns {(place: Pair) => Promise<number | null>}
 */
function pixelReader({ id }, view) {
  const path = route("measurements", id);
  /** @type {ReturnType<typeof npyArray> | undefined} */
  let whole;
  return async (place) => {
    const at = String(place);
    if (!VIEWS[view].camera) {
      return (await get(`${path}/profile`, { view, from: at, to: at })).value[0];
    }
    whole ??= npyArray(await (await request(`${path}/map`, { view, format: "npy" })).arrayBuffer());
    return whole.at(...place);
  };
}

/**
 * @param {Result} result
 * @param {string} view
 * @param {[Pair, Pair]} line
 */
async function profileChart(result, view, [from, to]) {
  const curve = await get(route("measurements", result.id, "profile"), {
    view,
    from: String(from),
    to: String(to),
  });
  const unit = unitOfView(result, view), sized = Boolean(gridOf(result).pixel_mm);
  const y = curve.value.map((/** @type {number | null} */ value) =>
    value === null ? null : value / unit.nm
  );
  return plot({
    title: "Profile from A to B",
    x: sized ? curve.distance_mm : curve.distance_px,
    y,
    xLabel: `from A to B, ${sized ? "mm" : "pixels"}`,
    yLabel: unit.name,
  });
}

/**
 * @param {Result} result
 * @param {string} view
 */
async function histogramChart(result, view) {
  const { from, to, pixels } = await get(route("measurements", result.id, "histogram"), {
    view,
    bins: 64,
  });
  const unit = unitOfView(result, view);
  const x = from.map((/** @type {number} */ low, /** @type {number} */ i) =>
    (low + to[i]) / 2 / unit.nm
  );
  return plot({
    title: "Histogram",
    x,
    y: pixels,
    style: "bars",
    xLabel: unit.name,
    yLabel: result.input.scattered ? "points" : "pixels",
  });
}

/** @param {Result} result */
async function psdChart(result) {
  const { frequency_per_mm: x, value: y } = await get(route("measurements", result.id, "psd"));
  return plot({
    title: "Power spectral density",
    x,
    y,
    log: true,
    xLabel: "cycles per mm",
    yLabel: "nm² mm²",
  });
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
  /** @type {{view: string, unit: Unit, valueAt: ReturnType<typeof pixelReader>} | undefined} */
  let onStage;
  const [stage, profile, histogram, psd, trouble] = ["stage", "profile", "histogram", "psd", ""]
    .map((id) => h("div", { id: id || null }));
  const readout = h("output", { id: "readout" }, HINT), pickers = h("div", { class: "controls" });

  const read = skipping(async (/** @type {Pair | null} */ place) => {
    if (!place || !onStage) return fill(readout, VIEWS[lookNow().view].camera ? CAMERA_HINT : HINT);
    const { unit, valueAt } = onStage;
    await show(readout, async () => {
      const value = await valueAt(place);
      return [
        `Column ${place[0]}, row ${place[1]}: `,
        h("b", {}, value === null ? "no data" : height(value, unit)),
      ];
    });
  });

  const drawProfile = skipping(async (/** @type {void} */ _) => {
    const { view } = lookNow();
    await show(
      profile,
      async () =>
        obstacle(result, view)
          ? note("There is no map to cut.")
          : result.input.scattered
          ? note(NEEDS_GRID)
          : VIEWS[view].camera
          ? note(NO_CURVES)
          : await profileChart(result, view, line),
    );
  });

  let settling = 0;
  const handles = overlay({
    pointed: (place) => read(pointedAt = place),
    circleMoved,
    lineMoved(moved) {
      line = moved;
      drawProfile();
      clearTimeout(settling); // browsers limit how often an address may change
      settling = setTimeout(() => stage.isConnected && remember({ line: String(line) }), 200);
    },
  });

  const mask = maskEditor({
    toggled: () => drawMap(),
    stored: maskStored,
    pointed: (place) => read(pointedAt = place),
  });

  const zoom = zoomer(stage, () => drawRuler());
  const drawRuler = () =>
    onStage &&
    stage.querySelector(".ruler")?.replaceWith(
      ruler(gridOfView(result, onStage.view), zoom.factor()),
    );

  /** The address's look, unless a mask is being drawn and that view is off the camera's grid. */
  function lookNow() {
    const asked = look();
    return mask.isOpen() && !liesOnCamera(result, asked.view) ? look("input") : asked;
  }

  const drawMap = skipping(async (/** @type {void} */ _) => {
    const shown = result, options = lookNow(), { view } = options, why = obstacle(shown, view);
    for (const tab of tabs.querySelectorAll("input")) {
      tab.checked = tab.value === view;
      tab.disabled = mask.isOpen() && !liesOnCamera(shown, tab.value);
    }
    const { camera } = VIEWS[view], unit = unitOfView(shown, view);
    if (onStage && VIEWS[onStage.view].camera !== camera) pointedAt = null;
    stage.setAttribute("aria-busy", "true");
    read(null);
    const map = why && !(view === "surface" && hasPicture(shown))
      ? note(why)
      : await resultMap(shown, options, unit).catch(problem);
    const pen = await mask.follow(shown);
    const focused = stage.contains(document.activeElement) && document.activeElement,
      picture = why || shown.input.scattered ? null : map.querySelector(".picture");
    line = handles.place(
      gridOf(shown),
      shown.aperture,
      lineFor(shown),
      !shown.parts && Number(shown.options.bin ?? 1) === 1 &&
        Number(shown.options.resize ?? 1) === 1,
    );
    if (camera || pen) handles.placeBare(shown.input);
    handles.element.querySelector(".pen")?.remove();
    if (pen && liesOnCamera(shown, view)) handles.element.append(pen);
    zoom.fit(gridOfView(shown, view));
    for (const curve of curveExports) curve.disabled = Boolean(camera);
    if (exported.selectedOptions[0].disabled) exported.value = "png";
    onStage = { view, unit, valueAt: pixelReader(shown, view) };
    picture?.append(handles.element);
    fill(stage, map);
    drawRuler();
    readout.hidden = !picture;
    if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
    await Promise.all([
      read(picture && pointedAt),
      drawProfile(),
      show(
        histogram,
        async () =>
          why
            ? note("There is no map to count.")
            : camera
            ? note(NO_CURVES)
            : await histogramChart(shown, view).catch((error) => {
              if (error.code === "frame_gone") frameLost();
              throw error;
            }),
      ),
    ]);
    stage.removeAttribute("aria-busy");
  });

  const drawPsd = skipping(async (/** @type {Result} */ shown) => {
    const why = shown.frame === "gone" ? "There is no map to transform." : obstacle(shown, "slope");
    await show(psd, async () => why ? note(why) : await psdChart(shown));
  });

  /** @param {string} name */
  const change = (name) => (/** @type {string} */ value) => {
    remember(name === "view" ? { view: value, palette: null, scale: null } : { [name]: value });
    if (name === "view") fillPickers();
    drawMap();
  };

  function fillPickers() {
    const { palette = "sequential", scale = "linear" } = look();
    fill(
      pickers,
      field(
        "Colours",
        select("palette", constants.map.palette.keywords, palette, change("palette")),
      ),
      field(
        "Scale",
        select(
          "scale",
          ["linear", ["percentile", "1% to 99%"], ["equalized", "equalised"]],
          scale,
          change("scale"),
        ),
      ),
    );
  }

  const quantityName = h("span"), psdTitle = h("h2");
  const tabs = h(
    "div",
    { class: "tabs", role: "radiogroup", "aria-label": "View" },
    Object.entries(VIEWS).map(([view, { label, camera, ofFringes }]) =>
      h(
        "label",
        { class: camera && `camera${ofFringes ? " of-fringes" : ""}` },
        h("input", {
          type: "radio",
          name: "view",
          value: view,
          checked: view === look().view,
          change: () => change("view")(view),
        }),
        view === "surface" ? quantityName : label,
      )
    ),
  );

  /** @param {string} choice */
  function save(choice) {
    const { view, ...colours } = look(),
      path = route("measurements", result.id),
      name = `${result.id}-${view}`;
    /** @type {Record<string, () => Promise<void>>} */
    const tables = {
      result: () => download(path, {}, `${result.id}.json`),
      coefficients: () => download(`${path}/coefficients`, {}, name),
      profile: () =>
        download(`${path}/profile`, {
          view,
          from: String(line[0]),
          to: String(line[1]),
          format: "csv",
        }, name),
      histogram: () => download(`${path}/histogram`, { view, format: "csv" }, name),
      psd: () => download(`${path}/psd`, { format: "csv" }, name),
    };
    show(
      trouble,
      tables[choice] ?? (() =>
        download(
          `${path}/map`,
          { view, format: choice, ...choice === "png" && colours },
          `${name}.png`,
        )),
    );
  }

  const exported = select("export", [
    ...MAP_FORMATS.map((
      [value, label],
    ) => /** @type {[string, string]} */ ([value, `Map as ${label}`])),
    ["coefficients", "Coefficients as CSV"],
    ["profile", "Profile as CSV"],
    ["histogram", "Histogram as CSV"],
    ["psd", "PSD as CSV"],
    ["result", "Result as JSON"],
  ], "png");
  const curveExports = [...exported.options].filter(({ value }) => /profile|histogram/.test(value));
  fillPickers();

  return {
    map: card(
      "",
      tabs,
      stage,
      readout,
      h("div", { class: "controls map-tools" }, zoom.buttons, mask.opener),
      mask.panel,
      h(
        "div",
        { class: "controls" },
        pickers,
        field("Export", exported),
        h("button", { click: () => save(exported.value) }, "Download"),
      ),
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
      tabs.classList.toggle("of-heights", !isInterferogram(shown));
      fill(quantityName, capitalised(quantityOf(shown)));
      fill(psdTitle, `PSD of the ${quantityOf(shown)}`);
      await Promise.all([drawMap(), drawPsd(shown)]);
    },
  };
}
