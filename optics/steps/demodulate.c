/* Makes wrapped phase of a stack or a mosaic, and masks it by the modulation. */
#include "optics/backend/phase_ops.h"
#include "optics/map/islands.h"
#include "optics/map/morphology.h"
#include "optics/phase/self_calibration.h"
#include "optics/steps/step.h"

/* Twice the angles of the polarisers on Sony's sensors. */
static const double usual_mosaic_deg[] = {180, 90, 270, 0};

/* A mosaic's phase is wrong where the nine pixels reach over the rim. */
enum { MOSAIC_TRIM = 2 };

/* At this share of the mask's threshold there are faint fringes; below it, phase is noise. */
#define FAINT 0.5

/* So many pixels of faint fringes are a sharp rim's blur. Beyond, this share is a doubt. */
enum { RIM_BLUR = 2 };
#define MOST_FAINT 0.02

static bool is_mosaic(const struct recipe *recipe)
{
    return recipe->fringes.kind == INTERFEROGRAM_MOSAIC;
}

static bool has_steps(const struct recipe *recipe)
{
    const struct fringes *fringes = &recipe->fringes;
    return is_mosaic(recipe) ? fringes->mosaic_deg.count > 0
                             : fringes->steps_deg.count > 0 || fringes->step_deg != 0;
}

static struct fringe_model nominal_model(const struct recipe *recipe)
{
    const struct fringes *fringes = &recipe->fringes;
    const double *list = is_mosaic(recipe)
                             ? (has_steps(recipe) ? fringes->mosaic_deg.values : usual_mosaic_deg)
                         : fringes->steps_deg.count > 0 ? fringes->steps_deg.values
                                                        : NULL;
    struct fringe_model model = {.count = is_mosaic(recipe) ? 4 : fringes->stack.frames,
                                 .full_scale = fringes->stack.full_scale};
    for (int i = 0; i < model.count; i++)
        model.frames[i] = (struct frame_model){list ? list[i] : i * fringes->step_deg, 0, 0, 1};
    return model;
}

/* Only then do the bias and the fringes' mirror image both cancel. */
static bool in_quadrature(const struct numbers *degrees)
{
    unsigned quarters = 0;
    for (int i = 0; i < degrees->count; i++) {
        double quarter = (degrees->values[i] - degrees->values[0]) / 90;
        quarters |= fabs(quarter - rint(quarter)) < 1e-6 ? 1U << (lrint(quarter) & 3) : 0;
    }
    return degrees->count == 4 && quarters == 0xF;
}

static bool check(const struct recipe *recipe, double pixel_mm, struct error *err)
{
    (void)pixel_mm;
    const struct fringes *fringes = &recipe->fringes;
    int steps_given = fringes->steps_deg.count;
    if (is_mosaic(recipe))
        return !has_steps(recipe) || in_quadrature(&fringes->mosaic_deg) ||
               error_set(err, ERR_BAD_OPTION,
                         "mosaic_deg must be four steps that are 90 degrees apart, in any order; "
                         "each is twice its polariser's angle");
    if (steps_given > 0 && fringes->step_deg != 0)
        return error_set(err, ERR_BAD_OPTION,
                         "step_deg and steps_deg are both given; set one of them to none");
    return steps_given == 0 || steps_given == fringes->stack.frames ||
           error_set(err, ERR_BAD_OPTION,
                     "steps_deg has %d steps, and the stack has %d frames; give one for each, the "
                     "first too",
                     steps_given, fringes->stack.frames);
}

static bool fit_samples(const struct recipe *recipe, struct fringe_samples *samples,
                        struct report *report, struct error *err)
{
    struct phase_report *phase = &report->phase;
    struct fringe_model *model = &phase->model, nominal = *model = nominal_model(recipe);
    bool guesses = !is_mosaic(recipe) && !has_steps(recipe);
    if (!samples_choose(samples, model, err) || (guesses && !guess_steps(samples, model, err)))
        return false;
    model->full_scale = samples->stack.full_scale;
    if (!(is_mosaic(recipe) ? quality_measure(samples, model, &phase->quality, err)
                            : self_calibrate(samples, model, &phase->quality, err)) ||
        !quality_judge(samples, model, &phase->quality, &report->warnings, err))
        return false;
    model->least_modulation =
        samples->min_modulation * samples_median(samples, samples->modulation);
    phase->sign_is_known = has_steps(recipe) && (is_mosaic(recipe) || steps_agree(model, &nominal));
    return !guesses || phase->quality.diversity > ENOUGH_DIVERSITY ||
           error_set(err, ERR_NO_FRINGES,
                     "there are too few fringes to find the steps from; give step_deg, or tilt in "
                     "three fringes or more");
}

static bool find_model(const struct workspace *ws, const struct recipe *recipe,
                       struct report *report, struct error *err)
{
    const struct fringes *fringes = &recipe->fringes;
    if (fringes->recorded.count > 0) {
        report->phase.model = fringes->recorded;
        return true;
    }
    struct fringe_samples *samples =
        ws->host.alloc(ws->host.context, samples_bytes(&fringes->stack), err);
    if (!samples)
        return false;
    samples->stack = fringes->stack;
    samples->is_mosaic = is_mosaic(recipe);
    samples->min_modulation = fringes->min_modulation;
    bool ok = fit_samples(recipe, samples, report, err);
    ws->host.free(ws->host.context, samples);
    return ok;
}

/* The majority is a 3 x 3 median of the modulation; an opening then takes off spurs. */
static bool tidy_mask(struct bitmask *mask)
{
    if (!bitmask_majority(mask))
        return false;
    bitmask_keep_centres(mask, 3, 3);
    bitmask_cover_boxes(mask, 3, 3);
    return islands_drop_specks(mask);
}

/* Where the light fades, the threshold would set the part's size, and hide its edge. */
static bool doubt_faint(const struct bitmask *mask, const struct bitmask *faint,
                        struct warnings *warnings)
{
    struct bitmask *beyond = bitmask_copy(mask);
    bool ok = beyond && bitmask_dilate(beyond, RIM_BLUR);
    if (ok) {
        bitmask_invert(beyond);
        bitmask_intersect(beyond, faint);
        bitmask_keep_centres(beyond, 3, 3);
        bitmask_cover_boxes(beyond, 3, 3);
        double share = (double)bitmask_count(beyond) / (double)bitmask_count(mask);
        if (share > MOST_FAINT)
            warning_add(warnings, WARN_FAINT_FRINGES,
                        "fringes too faint for min_modulation cover another %.0f%% of the area "
                        "that was measured",
                        100 * share);
    }
    free(beyond);
    return ok;
}

/* The median fills in dead pixels and dust, so each pixel must also have some fringes of its own.
 */
static bool finish_mask(const struct recipe *recipe, struct bitmask *mask,
                        const struct bitmask *faint, struct warnings *warnings)
{
    bool placed = recipe->fit.plan.pupil.aperture.kind == APERTURE_GIVEN;
    if (!tidy_mask(mask) || (!placed && !doubt_faint(mask, faint, warnings)))
        return false;
    if (is_mosaic(recipe))
        bitmask_keep_centres(mask, 2 * MOSAIC_TRIM + 1, 2 * MOSAIC_TRIM + 1);
    bitmask_intersect(mask, faint);
    return true;
}

static bool run(struct workspace *ws, const struct recipe *recipe, const struct part *in,
                struct part *out, struct report *report, struct error *err)
{
    const struct fringe_model *model = &report->phase.model;
    struct patch phase, modulation;
    if (!find_model(ws, recipe, report, err) || !image_alloc_like(ws, &in->map, &phase, err) ||
        !image_alloc_like(ws, &in->map, &modulation, err))
        return false;
    struct demodulation job = demodulation_of(&recipe->fringes.stack, is_mosaic(recipe), model);
    struct frame strength = patch_frame(&modulation), wrapped = patch_frame(&phase);
    struct bitmask *mask = bitmask_new(wrapped.width, wrapped.height),
                   *faint = bitmask_new(wrapped.width, wrapped.height);
    bool ok =
        ((mask && faint) || error_no_memory(err)) &&
        ws->backend->phase->demodulate(ws, &job, &phase, &modulation, err) &&
        ws->image->threshold_mask(ws, &strength, model->least_modulation, INFINITY, mask, err) &&
        ws->image->threshold_mask(ws, &strength, FAINT * model->least_modulation, INFINITY, faint,
                                  err) &&
        (finish_mask(recipe, mask, faint, &report->warnings) || error_no_memory(err)) &&
        (bitmask_count(mask) > 0 || error_set(err, ERR_NO_FRINGES,
                                              "only scattered pixels are modulated; check that "
                                              "there are fringes, and that they move")) &&
        ws->image->copy(ws, &wrapped, mask, &phase, err);
    free(mask);
    free(faint);
    image_free(ws, &modulation);
    out->map = map_with_image(in->map, &phase);
    return ok;
}

const struct step step_demodulate = {"interferogram",      STAGE_PHASE,    STEP_NEEDS_GRID,
                                     .given = has_fringes, .check = check, .run = run};
