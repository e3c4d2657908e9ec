/* Takes off a concave conic's departure from its vertex sphere, as it is seen from the centre of
 * curvature. */
#include "optics/backend/pixel_passes.h"
#include "optics/steps/step.h"

#define NM_PER_MM 1e6

/* Power or coma over both of these shows in the surface's figures. */
#define NOTICEABLE_NM 1
#define NOTICEABLE_SHARE 0.2

/* How far an outline's centre may be from the true one. */
#define CENTRING_PX 0.5

/* A given circle may be a zone of a mirror if the data fill this share of a larger one. */
#define ROUND_COVERAGE 0.8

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

/* A rectangle has a circle of its own, which is not the mirror's. A given one says where the vertex
 * is, unless it was only meant to pick out a zone. */
static bool find_vertex(struct workspace *ws, const struct part *part, struct place *vertex,
                        struct warnings *warnings, struct error *err)
{
    const struct pupil_spec *spec = &part->spec.plan.pupil;
    struct circle own = part->whole;
    *vertex = (struct place){own.cx, own.cy};
    if (spec->rectangle.kind == RECTANGLE_NONE && spec->aperture.kind == APERTURE_AUTO)
        return true;
    struct part uncut = part_unshaped(part);
    uncut.spec.probed = NULL;
    uncut.spec.plan.pupil.clear_radius = 0;
    const struct fit_result *fit = fit_part(ws, &uncut, NULL, err);
    if (!fit)
        return false;
    struct circle whole = fit_passes(ws)->plan->pupil.whole;
    double apart = hypot(own.cx - whole.cx, (own.cy - whole.cy) * own.aspect);
    if (spec->aperture.kind == APERTURE_AUTO)
        *vertex = (struct place){whole.cx, whole.cy};
    else if (fit->coverage > ROUND_COVERAGE &&
             fmin(whole.radius - own.radius, apart) > 2 * CENTRING_PX)
        warning_add(warnings, WARN_VERTEX_UNKNOWN,
                    "the null is centred on aperture, which is %.3g pixels from the centre of the "
                    "data; state a zone with clear_aperture, clear_rectangle or a mask",
                    apart);
    return true;
}

/* A null that is off centre by a share s of the radius leaves unit-peak coma of 8 s times its
 * spherical term. No outline can tell that much from the mirror's own. */
static bool doubt_coma(struct workspace *ws, const struct part *part, const struct fit_result *fit,
                       struct report *report, struct error *err)
{
    double pv_nm = fit->surface.pv_nm, rms_nm = fit->surface.rms_nm,
           most_rms_nm = sqrt(8) * fabs(report->null_nm) * CENTRING_PX *
                         fmax(fit->circle.aspect, 1) / fit->circle.radius;
    struct part levelled;
    if (part->spec.plan.remove >> ABERRATION_COMA & 1)
        return true;
    if (!part_removing(ws, part, 1 << ABERRATION_COMA, &levelled, err) ||
        !(fit = fit_part(ws, &levelled, NULL, err)))
        return false;
    if (pv_nm - fit->surface.pv_nm > fmax(NOTICEABLE_NM, NOTICEABLE_SHARE * pv_nm) &&
        rms_nm * rms_nm - pow(fit->surface.rms_nm, 2) < most_rms_nm * most_rms_nm)
        warning_add(&report->warnings, WARN_VERTEX_UNKNOWN,
                    "coma makes %.3g nm of the PV, and half a pixel's error in the outline's "
                    "centre would explain it",
                    pv_nm - fit->surface.pv_nm);
    return true;
}

static bool run(struct workspace *ws, const struct recipe *recipe, const struct part *in,
                struct part *out, struct report *report, struct error *err)
{
    struct place vertex;
    const struct fit_result *fit =
        find_vertex(ws, in, &vertex, &report->warnings, err) ? fit_part(ws, in, NULL, err) : NULL;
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
    if (in->map.meaning.of_wavefront && fabs(in->map.meaning.wedge - 1) > 1e-3)
        warning_add(&report->warnings, WARN_WEDGE_ASSUMED,
                    "the null is of the whole optical path, but this wavefront has a wedge of %g; "
                    "give wedge=1, or quantity=surface",
                    in->map.meaning.wedge);
    struct map map;
    if (!map_in_pupil(ws, &in->map, &map, err))
        return false;
    struct pixel_job job = {
        .out = image_in(&map.frame),
        .of.conic = {vertex, {0}, constant, radius, passes * NM_PER_MM / map.frame.scale_nm}};
    grid_pitch_mm(&map.grid, job.of.conic.pitch);
    ws->image->each_pixel(ws, PIXEL_less_conic, &job);
    report->null_nm = passes * NM_PER_MM * constant * pow(rim, 4) / (48 * pow(radius, 3));
    if (!(fit = part_refit(ws, out, map, circle, err)))
        return false;
    doubt_focus(out, fit, &report->warnings);
    return in->spec.plan.pupil.aperture.kind == APERTURE_GIVEN ||
           doubt_coma(ws, out, fit, report, err);
}

const struct step step_conic = {"conic",        STAGE_FIGURE,   STEP_NEEDS_GRID | STEP_CONVERTS,
                                .given = given, .check = check, .run = run};
