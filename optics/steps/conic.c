/* Takes off a concave conic's departure from its vertex sphere, as it is seen from the centre of
 * curvature. */
#include "optics/backend/pixel_passes.h"
#include "optics/steps/step.h"

#define NM_PER_MM 1e6

/* Power over both of these shows in the surface's figures. */
#define NOTICEABLE_NM 1
#define NOTICEABLE_SHARE 0.2

static bool given(const struct recipe *recipe)
{
    return recipe->conic.constant != 0;
}

static bool check(const struct recipe *recipe, double pixel_mm, struct error *err)
{
    if (is_oblique(recipe))
        return error_set(err, ERR_BAD_OPTION,
                         "conic is for a test at the centre of curvature, so it cannot go with "
                         "incidence_deg or reflections");
    return require_pixel_mm(pixel_mm, "conic", err) &&
           (recipe->conic.radius_mm > 0 ||
            error_set(err, ERR_BAD_OPTION,
                      "conic needs the radius of curvature at the vertex, which the frame does not "
                      "give; add radius_mm"));
}

static void doubt_focus(const struct part *part, const struct fit_result *fit,
                        struct warnings *warnings)
{
    if (!(part->spec.plan.remove >> ABERRATION_POWER & 1) &&
        fabs(fit->power_nm) > fmax(NOTICEABLE_NM, NOTICEABLE_SHARE * fit->surface.pv_nm))
        warning_add_on(warnings, WARN_FOCUS_UNKNOWN,
                       ON_SURFACE | ON_FIGURE | ON_SLOPE | ON_SUBAPERTURE,
                       "the surface holds %.4g nm of power", fit->power_nm);
}

static bool run(struct workspace *ws, const struct recipe *recipe, const struct part *in,
                struct part *out, struct report *report, struct error *err)
{
    const struct fit_result *fit = fit_part(ws, in, NULL, err);
    if (!fit)
        return false;
    struct circle circle = fit->circle;
    double constant = recipe->conic.constant, radius = recipe->conic.radius_mm,
           rim = circle.radius * in->map.grid.pixel_mm,
           passes = in->map.meaning.of_wavefront ? 2 : 1;
    if (rim * sqrt(fmax(1 + constant, 1)) >= radius)
        return error_set(
            err, ERR_BAD_OPTION,
            "no conic of %g with a radius of %g mm is %.4g mm wide; check radius_mm and pixel_mm",
            constant, radius, 2 * rim);
    struct map map;
    if (!map_masked(ws, &in->map, fit_pupil(ws)->mask, &map, err))
        return false;
    struct pixel_job job = {.out = image_in(&map.frame),
                            .of.conic = {{in->whole.cx, in->whole.cy},
                                         {0},
                                         constant,
                                         radius,
                                         passes * NM_PER_MM / map.frame.scale_nm}};
    grid_pitch_mm(&map.grid, job.of.conic.pitch);
    ws->image->each_pixel(ws, PIXEL_less_conic, &job);
    report->null_nm = passes * NM_PER_MM * constant * pow(rim, 4) / (48 * pow(radius, 3));
    if ((fit = part_refit(ws, out, map, circle, err)))
        doubt_focus(out, fit, &report->warnings);
    return fit != NULL;
}

const struct step step_conic = {"conic",        STAGE_FIGURE,   STEP_NEEDS_GRID | STEP_CONVERTS,
                                .given = given, .check = check, .run = run};
