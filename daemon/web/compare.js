// Two measurements side by side, and their difference.

/** @import { Options, Result, PageContext } from "./types.js" */
import { changed, link } from "./address.js";
import { post, route } from "./api.js";
import { card, fill, h, heading, note } from "./dom.js";
import { headline, removedText, subjectText, verdictBanner } from "./figures.js";
import { quantityOf, titleOf, unitField, unitFor } from "./format.js";
import { hasPicture, resultMap } from "./map.js";
import { doneResult, provenance } from "./measurement.js";
import { FRAME_GONE, problem, show } from "./tasks.js";
import { openDoubts, warningList } from "./warnings.js";

/**
 * @param {Result} result
 * @param {Options} colours
 * @param {Result} unitFrom
 */
async function panel(result, colours, unitFrom, isDifference = false) {
  const unit = unitFor(unitFrom);
  const map = hasPicture(result)
    ? await resultMap(result, colours, unit).catch(problem)
    : note(FRAME_GONE);
  return [
    map,
    headline(result, unit),
    note(isDifference ? `With ${removedText(result)}.` : subjectText(result)),
    result.verdict && verdictBanner(result),
    warningList(result.warnings),
  ];
}

/** @param {PageContext} context */
export async function comparePage(context) {
  if (!context.query.get("a") || !context.query.get("b")) return location.replace(link("history"));
  const [a, b] = await Promise.all(
    ["a", "b"].map((name) => doneResult(context.query.get(name) ?? "", context)),
  );
  const low = Math.min(a.surface.valley_nm, b.surface.valley_nm),
    high = Math.max(a.surface.peak_nm, b.surface.peak_nm);
  const shared = { range: high > low ? `${low},${high}` : null },
    panels = [h("div"), h("div"), h("div", { id: "difference" })];

  // An average of one holds just the pixels that took part in it, so nothing is trimmed twice.
  async function difference() {
    if (a.frame === "gone" || b.frame === "gone") return note(FRAME_GONE);
    if (a.options.subtract) {
      return note("The first is a difference already, so nothing more can be taken from it.");
    }
    if (quantityOf(a) !== quantityOf(b)) {
      return note(
        "One is a surface and the other a wavefront, so their difference has no meaning.",
      );
    }
    const { cx, cy, radius } = a.aperture,
      remove = [...new Set(["piston", "tilt", ...a.surface.removed])].join();
    const request = {
      ids: [a.id],
      subtract: b.id,
      aperture: [cx, cy, radius].join(),
      remove,
      draft: true,
    };
    /** @type {Result} */
    const result = await post(route("averages"), {}, JSON.stringify(request));
    // The circle is ours, and no aperture that it must fill. A doubt of either side is one of it too.
    const own = result.warnings.filter(({ code }) => code !== "aperture_unfilled");
    const all = [...openDoubts([...a.warnings, ...b.warnings]), ...own];
    const warnings = [...new Map(all.map((warning) => [warning.code, warning])).values()];
    return await panel({ ...result, warnings }, { palette: "diverging" }, a, true);
  }

  const draw = () =>
    Promise.all([
      show(panels[0], () => panel(a, shared, a)),
      show(panels[1], () => panel(b, shared, a)),
      show(panels[2], difference),
    ]);
  const about = (/** @type {Result} */ result) =>
    h(
      "p",
      { class: "about" },
      h("a", { href: link("measurement", result.id) }, titleOf(result)),
      h("br"),
      provenance(result),
    );
  fill(
    context.main,
    heading(
      "Compare",
      h("span", { class: "note" }, "The first two share one colour scale."),
      h(
        "span",
        { class: "actions" },
        unitField(draw),
        h("a", { class: "button", href: changed({ a: b.id, b: a.id }) }, "Swap"),
      ),
    ),
    h(
      "div",
      { class: "thirds compare" },
      card("First", about(a), panels[0]),
      card("Second", about(b), panels[1]),
      card(
        "First minus second",
        h(
          "p",
          { class: "about note" },
          "Pixel by pixel on the camera, wherever both took part. It is not saved.",
        ),
        panels[2],
      ),
    ),
  );
  await draw();
}
