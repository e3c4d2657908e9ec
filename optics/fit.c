/*
 * The passes work on pixel - pivot, so that a large piston costs float32 nothing. Pivot, offset and
 * scale come back in float64, at the end.
 */
#include "optics/fit.h"

#include "optics/padding.h"

#include <cblas.h>
#include <stdlib.h>

enum { WHOLE_FIT, REMOVED };

struct fitter {
    struct engine engine;
    struct frame frame;
    struct plan *plan; /* for the mask of the lane's last survey, or NULL */
    struct sweep sweep;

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

/* The first pass: the mean over the pupil of (pixel - pivot) x each term. */
static bool project(struct fitter *fitter, double *right_side, struct spread *heights,
                    struct error *err)
{
    const struct engine *engine = &fitter->engine;
    const struct plan *plan = fitter->plan;
    double moments[ZERNIKE_MAX_TERMS], weights[PLAN_MAX_NODES];
    if (!engine->backend->height_moments(engine->lane, &fitter->sweep, plan->degree, moments,
                                         heights, err))
        return false;
    if (fitter->sweep.single && !precision_allows_single_range(heights->high - heights->low)) {
        fitter->sweep.single = false;
        if (!engine->backend->height_moments(engine->lane, &fitter->sweep, plan->degree, moments,
                                             heights, err))
            return false;
    }
    quadrature_weights(plan->rule, moments, weights);
    int nodes = plan->rule->count;
    for (int i = 0; i < plan->term_count; i++)
        right_side[i] = cblas_ddot(nodes, plan->at_nodes + (size_t)i * nodes, 1, weights, 1) /
                        (double)plan->pupil.pixels;
    return true;
}

/* The sum of the plan's terms, in these amounts, as a polynomial that a back end can evaluate. */
static void combine(const struct plan *plan, const struct solver *solver, const double *amounts,
                    struct polynomial *polynomial)
{
    int nodes = plan->rule->count;
    double values[PLAN_MAX_NODES];
    for (int j = 0; j < nodes; j++)
        values[j] = amounts[0];
    polynomial->degree = 0;
    for (int i = 0; i < solver->count; i++) {
        int term = solver->terms[i];
        if (term > 0)
            cblas_daxpy(nodes, amounts[term], plan->at_nodes + (size_t)term * nodes, 1, values, 1);
        polynomial->degree = max_int(polynomial->degree, plan->terms[term].n);
    }
    quadrature_coefficients(plan->rule, values, polynomial->degree, polynomial->coefficients);
}

/* What was left out of the passes, in pixel values. */
static double pedestal(const struct fitter *fitter)
{
    return fitter->sweep.pivot + fitter->frame.offset_nm / fitter->frame.scale_nm;
}

/*
 * Fits the removed terms by themselves. Unless piston is among them, the pedestal leaks into them
 * and the surface keeps a mean, which is held apart for the same reason as the pivot.
 */
static void fit_removed(struct fitter *fitter, const double *right_side)
{
    const struct plan *plan = fitter->plan;
    double kept = plan->spec.remove & 1U << ABERRATION_PISTON ? 0 : pedestal(fitter);
    double whole[ZERNIKE_MAX_TERMS], amounts[ZERNIKE_MAX_TERMS];
    for (int i = 0; i < plan->term_count; i++)
        whole[i] = right_side[i] + kept * plan->means[i];
    solver_solve(&plan->removal, whole, plan->term_count, amounts);

    double mean_removed = 0;
    for (int i = 1; i < plan->term_count; i++)
        mean_removed += amounts[i] * plan->means[i];
    double piston = amounts[0];
    amounts[0] = right_side[0] - mean_removed;
    fitter->surface_mean = kept + amounts[0] - piston;
    combine(plan, &plan->removal, amounts, &fitter->polynomials[REMOVED]);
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

/* The second pass. */
static bool reduce(struct fitter *fitter, double range, struct fit_result *result,
                   struct error *err)
{
    const struct engine *engine = &fitter->engine;
    struct sweep sweep = fitter->sweep;
    for (int i = 0; i < BACKEND_POLYNOMIALS; i++)
        sweep.single = sweep.single &&
                       precision_allows_single_series(fitter->plan, &fitter->polynomials[i], range);
    struct spread spreads[BACKEND_POLYNOMIALS];
    if (!engine->backend->deviations(engine->lane, &sweep, fitter->polynomials, spreads, err))
        return false;
    double scale_nm = fitter->frame.scale_nm;
    result->residual = figures_of(spreads[WHOLE_FIT], 0, result->pixels, scale_nm);
    result->surface = figures_of(spreads[REMOVED], fitter->surface_mean, result->pixels, scale_nm);
    return true;
}

static void add_warnings(const struct fitter *fitter, const struct fit_spec *spec,
                         struct warnings *warnings)
{
    warnings_merge(warnings, &fitter->plan->warnings);
    if (spec->precision == PRECISION_MIXED && !fitter->sweep.single &&
        fitter->engine.backend->has_single)
        warning_add(warnings, WARN_PRECISION_RAISED,
                    "precision=mixed could miss the promised accuracy on this frame, so double was "
                    "used");
}

bool fitter_fit(struct fitter *fitter, const struct fit_spec *spec, struct fit_result *result,
                struct warnings *warnings, struct error *err)
{
    if (!find_plan(fitter, &spec->plan, &result->warm, err))
        return false;
    const struct plan *plan = fitter->plan;
    const struct pupil *pupil = &plan->pupil;
    fitter->sweep = (struct sweep){
        .mask = pupil->mask,
        .disc = plan->disc,
        .pivot = frame_row(&fitter->frame, pupil->first.row)[pupil->first.column],
        .single = spec->precision != PRECISION_DOUBLE && fitter->engine.backend->has_single &&
                  precision_allows_single_sums(plan),
    };

    double right_side[ZERNIKE_MAX_TERMS] = {0}, amounts[ZERNIKE_MAX_TERMS];
    struct spread heights;
    if (!project(fitter, right_side, &heights, err))
        return false;
    solver_solve(&plan->fit, right_side, plan->term_count, amounts);
    combine(plan, &plan->fit, amounts, &fitter->polynomials[WHOLE_FIT]);
    fit_removed(fitter, right_side);

    result->circle = pupil->circle;
    result->valid_pixels = pupil->valid_pixels;
    result->pixels = pupil->pixels;
    result->condition = plan->fit.condition;
    result->precision = fitter->sweep.single ? PRECISION_MIXED : PRECISION_DOUBLE;
    result->lowest = fitter->sweep.pivot + heights.low;
    result->highest = fitter->sweep.pivot + heights.high;
    result->terms = plan->fit.count;
    amounts[0] += pedestal(fitter);
    for (int i = 0; i < result->terms; i++)
        result->coefficients_nm[i] = amounts[i] * fitter->frame.scale_nm *
                                     zernike_scale(plan->terms[i], spec->normalization);

    fitter_find_padding(fitter, &fitter->frame, result);
    add_warnings(fitter, spec, warnings);
    return reduce(fitter, heights.high - heights.low, result, err);
}

const struct bitmask *fitter_pupil(const struct fitter *fitter)
{
    return fitter->plan->pupil.mask;
}

void fitter_find_padding(const struct fitter *fitter, const struct frame *original,
                         struct fit_result *result)
{
    result->padded = result->highest > result->lowest &&
                     padding_find(original, &fitter->plan->pupil.rim, &result->padding);
}

bool fitter_render(struct fitter *fitter, enum map_view view, float *pixels, struct frame *map,
                   struct error *err)
{
    *map = fitter->frame;
    if (view == VIEW_INPUT)
        return true;
    static const struct polynomial nothing;
    const struct polynomial *taken_off = view == VIEW_PUPIL     ? &nothing
                                         : view == VIEW_SURFACE ? &fitter->polynomials[REMOVED]
                                                                : &fitter->polynomials[WHOLE_FIT];
    double level = view == VIEW_RESIDUAL  ? 0
                   : view == VIEW_SURFACE ? fitter->surface_mean
                                          : pedestal(fitter);
    map->pixels = pixels;
    map->bottom_up = false;
    map->marker = NAN;
    map->offset_nm = level * map->scale_nm;
    if (view == VIEW_FIT) /* drawn as 0 x height - polynomial */
        map->scale_nm = -map->scale_nm;
    const struct engine *engine = &fitter->engine;
    return engine->backend->render(engine->lane, &fitter->sweep, view == VIEW_FIT ? 0 : 1,
                                   taken_off, pixels, err);
}
