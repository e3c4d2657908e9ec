/* Chooses the pixels that take part and their circle, by making the first fit. */
#include "optics/steps/step.h"

static bool given(const struct recipe *recipe)
{
    (void)recipe;
    return true;
}

static bool check(const struct recipe *recipe, double pixel_mm, struct error *err)
{
    return (recipe->rectangle_mm.count == 0 ||
            require_pixel_mm(pixel_mm, "clear_rectangle_mm", err)) &&
           (recipe->diameter_mm == 0 || require_pixel_mm(pixel_mm, "clear_aperture_mm", err));
}

static bool run(struct workspace *ws, const struct recipe *recipe, const struct part *in,
                struct part *out, struct report *report, struct error *err)
{
    struct pupil_spec *spec = &out->spec.plan.pupil;
    const double *sides_mm = recipe->rectangle_mm.values;
    double pitch[2];
    grid_pitch_mm(&in->map.grid, pitch);
    if (recipe->rectangle_mm.count > 0)
        spec->rectangle = (struct rectangle){RECTANGLE_CENTRED, 0, 0, sides_mm[0] / pitch[0],
                                             sides_mm[1] / pitch[1]};
    if (recipe->diameter_mm > 0)
        spec->clear_radius = fmin(recipe->diameter_mm / 2 / pitch[0], APERTURE_MAX_PX);
    /* What a loose target leaves is figure, and must not be clipped. The clip restores the target.
     */
    if (recipe->clip_sigma > 0 && recipe->fit.target_rms_nm > 0)
        out->spec.target_rms_nm = TARGET_PLATEAU;
    if (!fit_part(ws, out, NULL, err))
        return false;

    const struct plan *plan = fit_passes(ws)->plan;
    out->valid_pixels = in->valid_pixels ? in->valid_pixels : plan->pupil.valid_pixels;
    out->whole = plan->pupil.whole;
    out->inner_share = plan->pupil.inner_share;
    out->trimmed_within = plan->pupil.trimmed_within;
    /* Later fits are given their pixels, so only this one can doubt the outline. */
    for (int code = WARN_SPECKS_DROPPED; code <= WARN_PART_LEFT_OUT; code++)
        if (warning_raised(&plan->warnings, code))
            warning_add(&report->warnings, code, "%s", plan->warnings.message[code]);
    return true;
}

const struct step step_aperture = {"aperture", STAGE_APERTURE, .given = given, .check = check,
                                   .run = run};
