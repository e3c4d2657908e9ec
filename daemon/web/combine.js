// The pages that make one measurement out of several: an average, a difference and a stitch.

/** @import { Result, PageContext } from "./types.js" */
/** @import { Child } from "./dom.js" */
import { link } from "./address.js";
import { ApiError, route } from "./api.js";
import { card, field, fill, h, heading, note, select, table, valuesOf } from "./dom.js";
import { removedText } from "./figures.js";
import { capitalised, time, titleOf } from "./format.js";
import { jobForm } from "./job.js";
import { doneResult } from "./measurement.js";
import { textsOf } from "./option-form.js";

/** @typedef {Record<string, string>} Values */

/**
 * @typedef {object} Procedure
 * @property {string} title Also its button's word.
 * @property {string} route
 * @property {string} purpose
 * @property {Child[]} fields
 * @property {(values: Values) => object} request
 * @property {(values: Values) => string} name The outcome's, unless one is typed.
 */

/** @param {string} detail */
function refusal(detail) {
  return new ApiError({ code: "", detail, status: 0 });
}

/**
 * With a decimal point or comma, as flatctl's lists have it, and perhaps with its unit.
 * @param {string} text
 * @param {string} what
 * @param {RegExp} unit
 */
function typedNumber(text, what, unit) {
  const plain = text.trim().replace(unit, "").replace(/^[−–]/, "-").replace(",", ".").trim();
  if (!text.trim()) throw refusal(`${what} is missing`);
  if (!/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(plain)) {
    throw refusal(`${what}, "${text}", is not a number`);
  }
  return Number(plain);
}

/** None is copied from the maps, since the outcome would then count in their lot beside them. */
const LABELS = ["lot", "operator", "drawing"];

const DEGREES = /(°|deg)$/i, MILLIMETRES = /mm$/i;

/** @param {Result} result */
function mapLabel(result) {
  return h(
    "div",
    {},
    h("a", { href: link("measurement", result.id) }, titleOf(result)),
    h("div", { class: "note" }, time(result.received_at)),
  );
}

/**
 * The maps, numbered as the daemon's refusals count them, with a box for each of their values.
 * The box for `x_mm` of the first map is named `x_mm-0`.
 * @param {Result[]} maps
 * @param {Record<string, string>} columns Their headings, by name.
 */
function mapTable(maps, columns) {
  const element = table(
    [">#", "Map", ...Object.values(columns).map((heading) => `>${heading}`)],
    maps.map((map, i) => [
      String(i + 1),
      mapLabel(map),
      ...Object.entries(columns).map(([name, heading]) =>
        h("input", { name: `${name}-${i}`, "aria-label": `${heading} of map ${i + 1}` })
      ),
    ]),
  );
  element.classList.add("maps");
  return element;
}

function alignField() {
  return field(
    "Lay the maps on each other",
    select("align", [
      ["camera", "As they lie on the camera"],
      ["outline", "By the part's outline"],
      ["fiducials", "By its fiducial marks"],
    ], "camera"),
  );
}

/**
 * @param {Result[]} maps
 * @returns {Procedure}
 */
function average(maps) {
  const turns = mapTable(maps, { turn: "Turned by, °" });
  const fillTurns = () =>
    turns.querySelectorAll("input").forEach((box, i) =>
      box.value = String(Number((360 * i / maps.length).toFixed(4)))
    );

  /**
   * The daemon's rotate_deg turns a map back. Only the first may go without, once any has a turn.
   * @param {Values} values
   */
  function placed(values) {
    const typed = maps.map((_, i) => values[`turn-${i}`].trim());
    if (!typed.some(Boolean) && values.of === "bench") {
      throw refusal("the bench shows only if the part was turned, so give each map's turn");
    }
    typed[0] ||= typed.some(Boolean) ? "0" : "";
    return maps.map(({ id }, i) =>
      typed[0]
        ? { id, rotate_deg: -typedNumber(typed[i], `the turn of map ${i + 1}`, DEGREES) }
        : { id }
    );
  }

  return {
    title: "Average",
    route: "averages",
    purpose: "The mean of these maps. If the part was turned between them, give how far it stood " +
      "turned in each, counter-clockwise in the image. Otherwise leave the boxes empty.",
    fields: [
      turns,
      h("button", { type: "button", click: fillTurns }, "Fill in equal turns"),
      field(
        "Average of",
        select("of", [["part", "The part"], ["bench", "The bench, under a turned part"]], "part"),
      ),
      alignField(),
    ],
    request: (values) => ({ maps: placed(values), of: values.of, align: values.align }),
    name: ({ of }) => `${of === "bench" ? "Bench under" : "Average of"} ${titleOf(maps[0])}`,
  };
}

/**
 * At first the earlier is taken from the later, which gives what has changed.
 * @param {Result[]} maps
 * @returns {Procedure}
 */
function difference(maps) {
  if (maps.length !== 2) throw refusal("a difference is of two measurements");
  let [taken, from] = maps;
  const sum = h("div", { class: "difference", "aria-live": "polite" });
  const draw = () =>
    fill(sum, h("b", {}, "Start from"), mapLabel(from), h("b", {}, "Take away"), mapLabel(taken));
  const swap = () => ([taken, from] = [from, taken], draw());
  draw();
  return {
    title: "Subtract",
    route: "combinations",
    purpose: "One map less the other, wherever both have data.",
    fields: [sum, h("button", { type: "button", click: swap }, "Swap"), alignField()],
    request: ({ align }) => ({ maps: [{ id: from.id }, { id: taken.id, weight: -1 }], align }),
    name: () => `${titleOf(from)} minus ${titleOf(taken)}`,
  };
}

/**
 * @param {Result[]} maps
 * @returns {Procedure}
 */
function stitch(maps) {
  /** @param {Values} values */
  const placed = (values) =>
    maps.map(({ id }, i) => ({
      id,
      x_mm: typedNumber(values[`x-${i}`], `the x of map ${i + 1}`, MILLIMETRES),
      y_mm: typedNumber(values[`y-${i}`], `the y of map ${i + 1}`, MILLIMETRES),
      angle_deg: typedNumber(
        values[`turn-${i}`].trim() || "0",
        `the turn of map ${i + 1}`,
        DEGREES,
      ),
    }));
  return {
    title: "Stitch",
    route: "stitches",
    purpose:
      "One map of a large part, from maps that overlap. Give where the centre of each frame " +
      "lies on the part, with x to the right and y up, which is against the stage's own motion. " +
      "A turn is the map's, counter-clockwise, and may be left empty.",
    fields: [
      mapTable(maps, { x: "x, mm", y: "y, mm", turn: "Turn, °" }),
      field(
        "The places are",
        select(
          "refine",
          [["none", "Exact"], ["position", "To be refined from the overlaps"]],
          "none",
        ),
      ),
    ],
    request: (values) => ({ maps: placed(values), refine: values.refine }),
    name: () => `Stitch of ${titleOf(maps[0])}`,
  };
}

/**
 * Oldest first, which is the order that a stitch's check for drift needs.
 * @param {string[]} ids
 * @param {PageContext} context
 */
async function heldMaps(ids, context) {
  const maps = await Promise.all(ids.map((id) => doneResult(id, context)));
  const gone = maps.filter(({ frame }) => frame === "gone").map(titleOf);
  if (gone.length) {
    throw refusal(`this needs each map's frame, and the daemon holds none for ${gone.join(", ")}`);
  }
  return maps.sort((a, b) =>
    Date.parse(a.received_at) - Date.parse(b.received_at) || Number(a.seq) - Number(b.seq)
  );
}

/** @param {(maps: Result[]) => Procedure} procedureFor */
function pageOf(procedureFor) {
  return async (/** @type {PageContext} */ context) => {
    const ids = context.query.get("ids");
    if (!ids) return location.replace(link("history"));
    const maps = await heldMaps(ids.split(","), context), procedure = procedureFor(maps);
    const part = h("input", { name: "part", class: "wide" });
    const element = jobForm(
      procedure.title,
      route(procedure.route),
      (values) => ({
        ...procedure.request(values),
        part: values.part.trim() || procedure.name(values),
        ...textsOf(Object.fromEntries(LABELS.map((name) => [name, values[name].trim()]))),
        remove: maps[0].surface.removed.join() || "none",
        source: "dashboard",
        keep: "frame",
      }),
      context.signal,
      procedure.fields,
      field("Name of the new measurement", part),
      LABELS.map((name) => field(capitalised(name), h("input", { name, placeholder: "None" }))),
    );
    const offerName = () => part.placeholder = procedure.name(valuesOf(element));
    for (const type of ["click", "change"]) {
      part.closest("fieldset")?.addEventListener(type, offerName);
    }
    offerName();
    const back = h("a", { href: link("history", "", { compare: ids }) }, "Change the selection");
    fill(
      context.main,
      heading(procedure.title, back),
      h(
        "div",
        { class: "narrow" },
        card(
          "",
          h("p", {}, procedure.purpose),
          note(`It is stored as a new measurement, with ${removedText(maps[0])} and no limits.`),
          element,
        ),
      ),
    );
  };
}

export const averagePage = pageOf(average),
  subtractPage = pageOf(difference),
  stitchPage = pageOf(stitch);
