/* Interpolates across small holes. */
#include "optics/steps/step.h"

static bool given(const struct recipe *recipe)
{
    return recipe->fill_px > 0;
}

static bool fill(struct workspace *ws, const struct mask *holes, struct part *part,
                 struct error *err)
{
    struct map filled;
    if (!map_in_pupil(ws, &part->map, &filled, err))
        return false;
    struct patch image = image_in(&filled.frame);
    return ws->image->fill(ws, &image, holes, err) &&
           part_refit(ws, part, filled, fit_pupil(ws)->circle, err);
}

static bool run(struct workspace *ws, const struct recipe *recipe, const struct part *in,
                struct part *out, struct report *report, struct error *err)
{
    if (!fit_part(ws, in, NULL, err))
        return false;
    size_t before = fit_pupil(ws)->pixels;
    struct mask *holes = mask_hold(fit_pupil(ws)->mask);
    bool ok = mask_find_holes(ws, &holes, recipe->fill_px, err) && mask_measure(ws, holes, err) &&
              (holes->pixels == 0 || fill(ws, holes, out, err));
    mask_release(holes);
    if (ok)
        report_count(report, step_fill.count, fit_pupil(ws)->pixels - before, 0);
    return ok;
}

const struct step step_fill = {
    "fill_px", STAGE_HEIGHTS, STEP_NEEDS_GRID | STEP_CONDITIONS, "filled_pixels", given, NULL, run};
