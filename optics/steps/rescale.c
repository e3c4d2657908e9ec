/* Changes the size of a pixel: by binning, then by resampling. */
#include "optics/steps/regrid.h"

static bool given(const struct recipe *recipe)
{
    return recipe->bin > 1 || (recipe->resize > 0 && recipe->resize != 1);
}

static void zoom_circle(struct circle *circle, double factor)
{
    struct projection step = projection_zoom(factor);
    struct place centre = projection_apply(&step, circle->cx, circle->cy);
    *circle = (struct circle){centre.column, centre.row, circle->radius * factor, circle->aspect};
}

static bool run(struct workspace *ws, const struct recipe *recipe, const struct part *in,
                struct part *out, struct report *report, struct error *err)
{
    const struct fit_result *fit = fit_part(ws, in, NULL, err);
    struct map map;
    if (!fit || !map_in_pupil(ws, &in->map, &map, err) ||
        (recipe->bin > 1 && !regrid_bin(ws, &map, recipe->bin, err)))
        return false;
    struct place size = {round(map.frame.width * recipe->resize),
                         round(map.frame.height * recipe->resize)};
    if (recipe->resize > 0 &&
        !regrid_project(ws, &map, "resize", projection_zoom(recipe->resize), size, err))
        return false;

    struct circle circle = fit->circle;
    double before = fit->coverage,
           factors[] = {recipe->bin > 1 ? 1.0 / recipe->bin : 0, recipe->resize};
    for (size_t i = 0; i < COUNT_OF(factors); i++)
        if (factors[i] > 0) {
            zoom_circle(&circle, factors[i]);
            zoom_circle(&out->whole, factors[i]);
            map.grid.pixel_mm /= factors[i];
        }
    const char *option = recipe->bin > 1 ? "bin" : "resize";
    if (!(fit = part_refit(ws, out, map, circle, err)))
        return error_left_too_few(err, option, "a hole spoils its neighbours; use fill_px");
    report_share(report, option, fit->coverage / before);
    return true;
}

const struct step step_rescale = {"bin or resize", STAGE_HEIGHTS,
                                  STEP_NEEDS_GRID | STEP_CONDITIONS | STEP_ALTERS, .given = given,
                                  .run = run};
