/*
 * The passes work on pixel - pivot, so that a large piston costs float32 nothing. Pivot, offset and
 * scale come back in float64, at the end.
 */
#include "optics/fit.h"

#include "optics/padding.h"

#include <cblas.h>
#include <stdlib.h>

enum { WHOLE_FIT, REMOVED };

/* With a target and no count, the search goes to order 20, and ends within 1% of its best. */
enum { TERMS_SEARCHED = 231 };
#define NO_BETTER 1.01

struct fitter {
    struct engine engine;
    struct frame frame;
    struct plan *plan; /* for the mask of the lane's last survey, or NULL */
    struct passes passes;

    /* What is taken off pixel - pivot to leave the residual, and the surface less its mean. */
    struct polynomial polynomials[BACKEND_POLYNOMIALS];
    double surface_mean; /* in pixel values */
};

struct fitter *fitter_new(struct backend *backend, struct cache *cache, struct error *err)
{
    struct fitter *fitter = calloc(1, sizeof *fitter);
    if (!fitter) {
        error_no_memory(err);
        return NULL;
    }
    fitter->engine = (struct engine){backend, cache, backend->lane_new(backend, err)};
    if (!fitter->engine.lane) {
        free(fitter);
        return NULL;
    }
    return fitter;
}

void fitter_free(struct fitter *fitter)
{
    if (!fitter)
        return;
    plan_release(&fitter->engine, fitter->plan);
    fitter->engine.backend->lane_free(fitter->engine.lane);
    free(fitter);
}

void fitter_shed(struct fitter *fitter)
{
    plan_release(&fitter->engine, fitter->plan);
    fitter->plan = NULL;
    fitter->engine.backend->lane_shed(fitter->engine.lane);
}

const struct engine *fitter_engine(const struct fitter *fitter)
{
    return &fitter->engine;
}

bool fitter_load(struct fitter *fitter, const struct frame *frame, struct error *err)
{
    fitter->frame = *frame;
    return fitter->engine.backend->load(fitter->engine.lane, frame, err);
}

static bool find_plan(struct fitter *fitter, const struct plan_spec *spec, bool *warm,
                      struct error *err)
{
    const struct engine *engine = &fitter->engine;
    bool changed = true;
    const struct bitmask *valid = engine->backend->survey(engine->lane, &changed, err);
    *warm = valid && !changed && fitter->plan && plan_spec_equal(&fitter->plan->spec, spec);
    if (!*warm) {
        plan_release(engine, fitter->plan);
        fitter->plan = valid ? plan_get(engine, valid, spec, warm, err) : NULL;
    }
    return fitter->plan != NULL;
}

struct figures figures_of(struct spread spread, double mean, size_t pixels, double scale_nm)
{
    double one_end = (spread.low + mean) * scale_nm, other_end = (spread.high + mean) * scale_nm;
    return (struct figures){
        .peak_nm = fmax(one_end, other_end),
        .valley_nm = fmin(one_end, other_end),
        .pv_nm = (spread.high - spread.low) * fabs(scale_nm),
        .rms_nm = sqrt(spread.squares / (double)pixels + mean * mean) * fabs(scale_nm),
    };
}

static bool reduce(struct fitter *fitter, struct fit_result *result, struct error *err)
{
    struct spread spreads[BACKEND_POLYNOMIALS];
    if (!passes_reduce(&fitter->passes, fitter->polynomials, spreads, err))
        return false;
    double scale_nm = fitter->frame.scale_nm;
    result->residual = figures_of(spreads[WHOLE_FIT], 0, result->pixels, scale_nm);
    result->surface = figures_of(spreads[REMOVED], fitter->surface_mean, result->pixels, scale_nm);
    result->deviation_nm = figures_of(spreads[REMOVED], 0, result->pixels, scale_nm).rms_nm;
    return true;
}

static void add_warnings(const struct fitter *fitter, const struct fit_spec *spec,
                         struct warnings *warnings)
{
    warnings_merge(warnings, &fitter->plan->warnings);
    if (spec->precision == PRECISION_MIXED && !fitter->passes.sweep.single &&
        fitter->engine.backend->has_single)
        warning_add(warnings, WARN_PRECISION_RAISED,
                    "precision=mixed could miss the promised accuracy on this frame, so double was "
                    "used");
}

static void describe(const struct fitter *fitter, const struct fit_spec *spec,
                     const double *amounts, struct fit_result *result)
{
    const struct plan *plan = fitter->plan;
    const struct passes *passes = &fitter->passes;
    result->circle = plan->pupil.circle;
    result->domain = plan->list.domain;
    result->valid_pixels = plan->pupil.valid_pixels;
    result->pixels = plan->pupil.pixels;
    result->coverage = (double)result->pixels / circle_area(&result->circle);
    result->condition = plan->fit.condition;
    result->precision = passes->sweep.single ? PRECISION_MIXED : PRECISION_DOUBLE;
    result->lowest = passes->sweep.pivot + passes->heights.low;
    result->highest = passes->sweep.pivot + passes->heights.high;
    result->terms = plan->fit.count;
    for (int i = 0; i < result->terms; i++)
        result->coefficients_nm[i] =
            (amounts[i] + (i == 0 ? passes_pedestal(&fitter->passes, &fitter->frame) : 0)) *
            fitter->frame.scale_nm *
            term_scale(result->domain.family, plan->list.terms[i], spec->normalization);
}

static void judge_padding(const struct rim *rim, const struct glance *glance,
                          struct fit_result *result)
{
    result->padded =
        result->highest > result->lowest && padding_find(rim, glance, &result->padding);
}

static bool fit_terms(struct fitter *fitter, const struct fit_spec *spec, struct fit_result *result,
                      struct warnings *warnings, struct error *err)
{
    if (!find_plan(fitter, &spec->plan, &result->warm, err))
        return false;
    const struct plan *plan = fitter->plan;
    const struct pupil *pupil = &plan->pupil;
    struct passes *passes = &fitter->passes;
    struct glance glance;
    if (!fitter->engine.backend->glance(fitter->engine.lane, &pupil->rim, &glance, err))
        return false;
    passes->engine = &fitter->engine;
    passes->plan = plan;
    passes->sweep = (struct sweep){
        .mask = pupil->mask,
        .disc = plan->disc,
        .pivot = glance.pivot,
        .single = spec->precision != PRECISION_DOUBLE && fitter->engine.backend->has_single &&
                  precision_allows_single_sums(plan, plan->fit.gain),
    };
    if (!passes_project(passes, err))
        return false;

    double amounts[TERM_LIST_MAX];
    fitter->surface_mean = passes_fit_removed(passes, &fitter->frame, amounts);
    passes_combine(plan, amounts, plan_degree_of(plan, &plan->removal),
                   &fitter->polynomials[REMOVED]);
    solver_solve(&plan->fit, passes->right_side, plan->list.count, amounts);
    passes_combine(plan, amounts, plan_degree_of(plan, &plan->fit),
                   &fitter->polynomials[WHOLE_FIT]);
    describe(fitter, spec, amounts, result);
    judge_padding(&pupil->rim, &glance, result);
    add_warnings(fitter, spec, warnings);
    return reduce(fitter, result, err);
}

/*
 * The fewest whole orders that meet the target, or that further ones hardly improve on. One wide
 * fit gives the residual of every shorter one. Stopping at the first order that brings nothing
 * would miss, say, spherical aberration alone.
 */
static int count_for_target(const struct fitter *fitter, double target_nm,
                            const struct fit_result *widest)
{
    const struct basis_info *basis = &bases[fitter->plan->spec.basis];
    double shares[ZERNIKE_MAX_TERMS], pixels = (double)widest->pixels;
    solver_shares(&fitter->plan->fit, fitter->passes.right_side, shares);
    double scale_nm = fabs(fitter->frame.scale_nm), best = widest->residual.rms_nm, left = best;
    double rounding = PRECISION_PROMISE * (widest->highest - widest->lowest) * scale_nm;
    int chosen = widest->terms;
    for (int count = widest->terms - 1; count >= TERMS_LEAST_AUTO; count--) {
        left = hypot(left, sqrt(shares[count]) * scale_nm);
        /* Each term also takes its share of pure noise, which is no improvement. */
        double as_good =
            NO_BETTER * best * sqrt((pixels - count) / fmax(pixels - widest->terms, 1));
        bool enough = best <= target_nm ? left <= target_nm : left <= fmax(as_good, rounding);
        if (enough && basis->order(count) != basis->order(count - 1))
            chosen = count;
    }
    return chosen;
}

bool fitter_fit(struct fitter *fitter, const struct fit_spec *spec, struct fit_result *result,
                struct warnings *warnings, struct error *err)
{
    if (spec->target_rms_nm == 0)
        return fit_terms(fitter, spec, result, warnings, err);
    struct fit_spec trial = *spec;
    struct plan_spec *plan = &trial.plan;
    plan->most_terms = plan->terms != TERMS_AUTO
                           ? max_int(plan->terms, TERMS_LEAST_AUTO)
                           : min_int(TERMS_SEARCHED, bases[plan->basis].max_terms);
    plan->terms = TERMS_AUTO;
    if (!fit_terms(fitter, &trial, result, &(struct warnings){0}, err))
        return false;
    if (spec->target_rms_nm > 0 && result->residual.rms_nm > spec->target_rms_nm)
        warning_add(warnings, WARN_TARGET_MISSED,
                    "even %d terms leave a residual of %.4g nm RMS, above target_rms_nm=%g",
                    result->terms, result->residual.rms_nm, spec->target_rms_nm);
    plan->terms = count_for_target(fitter, spec->target_rms_nm, result);
    plan->most_terms = 0;
    return fit_terms(fitter, &trial, result, warnings, err);
}

const struct bitmask *fitter_pupil(const struct fitter *fitter)
{
    return fitter->plan->pupil.mask;
}

void fitter_find_padding(const struct fitter *fitter, const struct frame *original,
                         struct fit_result *result)
{
    struct glance glance;
    glance_at(original, &fitter->plan->pupil.rim, &glance);
    judge_padding(&fitter->plan->pupil.rim, &glance, result);
}

bool fitter_render(struct fitter *fitter, enum fit_view view, float *pixels, struct frame *map,
                   struct error *err)
{
    const struct frame *frame = &fitter->frame;
    struct polynomial taken_off = {0};
    if (view != FIT_PUPIL)
        taken_off =
            fitter->polynomials[view == FIT_SURFACE || view == FIT_REMOVED ? REMOVED : WHOLE_FIT];
    const struct spread *heights = &fitter->passes.heights;
    double gain =
        (heights->high - heights->low) * fabs(frame->scale_nm) < 1e30 ? frame->scale_nm : 1;
    bool alone = view == FIT_WHOLE || view == FIT_REMOVED; /* drawn as 0 x height - polynomial */
    cblas_dscal(harmonics_count(taken_off.degree), alone ? -gain : gain, taken_off.coefficients, 1);
    double level = view == FIT_RESIDUAL  ? 0
                   : view == FIT_SURFACE ? fitter->surface_mean
                                         : passes_pedestal(&fitter->passes, &fitter->frame);
    *map = (struct frame){pixels,
                          frame->width,
                          frame->height,
                          false,
                          NAN,
                          level * frame->scale_nm,
                          frame->scale_nm / gain};
    const struct engine *engine = &fitter->engine;
    return engine->backend->render(engine->lane, &fitter->passes.sweep, alone ? 0 : gain,
                                   &taken_off, pixels, err);
}

const struct frame *fitter_frame(const struct fitter *fitter)
{
    return &fitter->frame;
}

struct frame fitter_held(const struct fitter *fitter)
{
    return fitter->engine.backend->held(fitter->engine.lane);
}

const struct passes *fitter_passes(const struct fitter *fitter)
{
    return &fitter->passes;
}
