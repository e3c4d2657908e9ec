/* Makes wrapped phase of a stack or a mosaic, and masks it by the modulation. */
#include "optics/backend/phase_ops.h"
#include "optics/map/morphology.h"
#include "optics/phase/fringe_mask.h"
#include "optics/phase/self_calibration.h"
#include "optics/steps/step.h"

/* Twice the angles of the polarisers on Sony's sensors. */
static const double usual_mosaic_deg[] = {180, 90, 270, 0};

static bool is_mosaic(const struct recipe *recipe)
{
    return recipe->fringes.kind == INTERFEROGRAM_MOSAIC;
}

static bool given(const struct recipe *recipe)
{
    return recipe->fringes.kind == INTERFEROGRAM_STACK || is_mosaic(recipe);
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
    struct fringe_model model = {.is_found = true,
                                 .count = is_mosaic(recipe) ? 4 : fringes->stack.frames,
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
                            : self_calibrate(samples, model, &phase->quality, err)))
        return false;
    choose_limits(samples, &phase->quality, model);
    if (!quality_judge(samples, model, &phase->quality, &report->warnings, err))
        return false;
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
    if (fringes->recorded.is_found) {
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

/* The stack travels to the back end while the host calibrates. */
static bool demodulate(struct workspace *ws, const struct recipe *recipe, const struct patch *shown,
                       struct fringe_masks *masks, struct report *report, struct error *err)
{
    struct stack held = recipe->fringes.stack;
    if (!ws->backend->phase->hold(ws, &held, err) || !find_model(ws, recipe, report, err))
        return false;
    struct demodulation job = demodulation_of(&held, is_mosaic(recipe), &report->phase.model);
    job.shown = recipe->fringes.shown;
    bool ok = ws->backend->phase->demodulate(ws, &job, shown, masks->modulated, masks->phased, err);
    masks->unmodulated = report->phase.quality.unmodulated;
    ws->image->free(ws, held.counts);
    return ok;
}

/* A scratch or a bump can be just where the counts do not fit, and the part would pass without it.
 */
static bool doubt_unfit(struct workspace *ws, const struct recipe *recipe, const struct part *part,
                        struct bitmask *unfit, struct warnings *warnings, struct error *err)
{
    struct part fitted;
    if (recipe->fringes.recorded.is_found || !unfit || bitmask_count(unfit) == 0)
        return true;
    if (!fit_ahead(ws, recipe, part, &fitted, err))
        return false;
    bitmask_vote(unfit, VOTE_ANY); /* past any spurs that went with it */
    if (!keep_pupil(ws, unfit, err))
        return false;
    struct bounds at = bitmask_bounds(unfit);
    if (bitmask_count(unfit) > 0)
        warning_add(warnings, WARN_PHASE_LOST,
                    "the counts are saturated or do not fit within columns %d to %d and rows %d to "
                    "%d, as at a scratch, a bump or moving dust",
                    at.columns.first, at.columns.last, at.rows.first, at.rows.last);
    return true;
}

static bool mask_phase(struct workspace *ws, const struct recipe *recipe, const struct part *part,
                       struct fringe_masks masks, struct report *report, struct error *err)
{
    struct patch image = image_in(&part->map.frame);
    struct frame frame = patch_frame(&image);
    struct stack stack = recipe->fringes.stack;
    stack.full_scale = (float)report->phase.model.full_scale;
    struct bitmask *unfit = NULL;
    bool few_fringes = report->phase.quality.diversity <= ENOUGH_DIVERSITY,
         placed = recipe->fit.plan.pupil.aperture.kind == APERTURE_GIVEN;
    bool ok = (fringe_mask_unfit(masks, &stack, few_fringes, &unfit) || error_no_memory(err)) &&
              fringe_mask_finish(masks, is_mosaic(recipe), placed, &report->warnings, err) &&
              ws->image->copy(ws, &frame, masks.modulated, &image, err) &&
              doubt_unfit(ws, recipe, part, unfit, &report->warnings, err);
    free(unfit);
    return ok;
}

static bool run(struct workspace *ws, const struct recipe *recipe, const struct part *in,
                struct part *out, struct report *report, struct error *err)
{
    struct patch image;
    if (!image_alloc_like(ws, &in->map, &image, err))
        return false;
    out->map = map_with_image(in->map, &image);
    struct frame frame = patch_frame(&image);
    struct fringe_masks masks = {bitmask_new(frame.width, frame.height),
                                 bitmask_new(frame.width, frame.height), 0};
    bool ok =
        ((masks.modulated && masks.phased) || error_no_memory(err)) &&
        demodulate(ws, recipe, &image, &masks, report, err) &&
        (recipe->fringes.shown != SHOW_PHASE || mask_phase(ws, recipe, out, masks, report, err));
    free(masks.modulated);
    free(masks.phased);
    return ok;
}

const struct step step_demodulate = {"interferogram", STAGE_PHASE,    STEP_NEEDS_GRID,
                                     .given = given,  .check = check, .run = run};
