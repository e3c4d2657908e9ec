/*
 * The passes work on pixel - pivot, so that a large piston costs float32 nothing. Pivot, offset and
 * scale come back in float64, at the end.
 */
#include "optics/fit/fit.h"

#include "optics/base/cancel.h"
#include "optics/fit/basis_cache.h"
#include "optics/fit/dense.h"
#include "optics/fit/mask_volatility.h"
#include "optics/fit/mode_checks.h"

#include <stdlib.h>

/* With a target and no count, the search goes to order 20, and ends within 1% of its best. */
enum { TERMS_SEARCHED = 231 };
#define NO_BETTER 1.01

/* A workspace, with the state of its fits. */
struct fitter {
    struct workspace ws;
    struct frame frame;
    struct plan *plan; /* for the lane's last valid mask, or NULL */
    bool steady;       /* that mask equalled the one before */
    struct mask_volatility volatility;
    struct passes passes;
    const struct frame *probed;
    struct probes probes;
    bool prepared;             /* `passes` and `probes` are for this plan and this frame */
    const struct modes *stack; /* of the last fit, or NULL */
    struct both_fits fits;

    /* What fit_part remembers. */
    uint64_t loaded, fitted; /* the serials of those maps, or 0 */
    struct fit_spec spec;
    struct fit_result result;
    struct warnings warnings;
};

static struct fitter *fitter_of(const struct workspace *ws)
{
    return CONTAINER_OF(ws, struct fitter, ws);
}

struct workspace *workspace_new(struct backend *backend, struct cache *cache, struct error *err)
{
    struct fitter *fitter = alloc_zeroed(sizeof *fitter, err);
    if (!fitter)
        return NULL;
    fitter->ws = (struct workspace){backend, cache, backend->lane_new(backend, err),
                                    .image = backend->image};
    if (!fitter->ws.lane) {
        free(fitter);
        return NULL;
    }
    return &fitter->ws;
}

void workspace_free(struct workspace *ws)
{
    if (!ws)
        return;
    plan_release(fitter_of(ws)->plan);
    ws->backend->lane_free(ws->lane);
    free(fitter_of(ws));
}

static void drop_plan(struct fitter *fitter)
{
    plan_release(fitter->plan);
    fitter->plan = NULL;
    fitter->prepared = false;
}

void workspace_release_memory(struct workspace *ws)
{
    struct fitter *fitter = fitter_of(ws);
    drop_plan(fitter);
    fitter->loaded = fitter->fitted = 0;
    ws->backend->lane_release_memory(ws->lane);
}

bool fit_load(struct workspace *ws, const struct frame *frame, struct error *err)
{
    struct fitter *fitter = fitter_of(ws);
    if (!cancel_check(err))
        return false;
    if (frame->width != fitter->frame.width || frame->height != fitter->frame.height)
        drop_plan(fitter);
    fitter->frame = *frame;
    fitter->loaded = fitter->fitted = 0;
    return ws->backend->fit.load(ws->lane, frame, err);
}

static bool load_map(struct workspace *ws, const struct map *map, struct error *err)
{
    if (fitter_of(ws)->loaded != map->serial && !fit_load(ws, &map->frame, err))
        return false;
    fitter_of(ws)->loaded = map->serial;
    return true;
}

bool map_on_backend(struct workspace *ws, const struct map *map, struct frame *frame,
                    struct error *err)
{
    if (map->where == ON_HOST && !load_map(ws, map, err))
        return false;
    *frame = map->where == ON_HOST ? ws->backend->fit.held(ws->lane) : map->frame;
    return true;
}

/* An unfinished plan has no gain yet, so this is then a guess, which `solve` makes again. */
static bool sums_in_single(const struct fitter *fitter, int precision)
{
    return precision != PRECISION_DOUBLE && fitter->ws.backend->has_single &&
           precision_allows_single_sums(fitter->plan, fitter->plan->fit.gain);
}

/* Aims the passes at the plan's pupil. The first may run while the host probes and plans. The pivot
 * comes before them, as reading it may wait for the lane. */
static bool prepare_pass(struct fitter *fitter, int precision, enum next_pass next,
                         struct error *err)
{
    const struct workspace *ws = &fitter->ws;
    const struct backend *backend = ws->backend;
    const struct plan *plan = fitter->plan;
    struct pass_args *args = &fitter->passes.args;
    float pivot;
    if (!backend->fit.pixel(ws->lane, plan->pupil.first, &pivot, err))
        return false;
    *args = (struct pass_args){&plan->pupil.mask->bits, plan->disc, pivot,
                               .single = sums_in_single(fitter, precision)};
    fitter->passes.ws = ws;
    fitter->passes.plan = plan;
    if (!passes_start(&fitter->passes, next, err))
        return false;
    if (fitter->probed)
        probes_read(&fitter->probes, fitter->probed, &plan->pupil.edge, plan->pupil.bounds);
    return fitter->prepared = true;
}

/* The pixels that have data, or NULL. Drops the plan unless it still serves. */
static struct mask *valid_mask(struct fitter *fitter, const struct plan_spec *spec, int precision,
                               struct error *err)
{
    const struct workspace *ws = &fitter->ws;
    bool changed = true, serves = fitter->plan && plan_spec_equal(&fitter->plan->spec, spec);
    fitter->prepared = false;
    struct mask *valid = !(serves && fitter->steady && fitter->plan->shared) ||
                                 prepare_pass(fitter, precision, NEXT_SAME_MASK, err)
                             ? ws->backend->fit.valid_mask(ws->lane, &changed, err)
                             : NULL;
    fitter->steady = valid && !changed;
    if (!serves || !fitter->steady)
        drop_plan(fitter);
    return valid;
}

/* Clears *warm if the plan has to be made. */
static bool find_plan(struct fitter *fitter, struct mask *valid, const struct plan_spec *spec,
                      int precision, bool *warm, struct error *err)
{
    const struct workspace *ws = &fitter->ws;
    if (!fitter->plan && !plan_find(ws, valid, spec, &fitter->plan, err))
        return false;
    if (fitter->plan) {
        volatility_note_warm(&fitter->volatility);
        return fitter->plan->shared || plan_share(fitter->plan, ws, err);
    }
    *warm = false;
    struct plan *plan = fitter->plan = plan_begin(ws, valid, spec, err);
    if (!plan || !prepare_pass(fitter, precision, NEXT_MASK_MOMENTS, err) ||
        !plan_finish(plan, ws, err))
        return false;
    fitter->fits.stages.basis_ms += plan->spent.basis_ms;
    fitter->fits.stages.solve_ms += plan->spent.solve_ms;
    bool may_return = volatility_note_cold(&fitter->volatility, &valid->bits, valid->hash);
    return (!may_return && spec->method == METHOD_MOMENTS) || plan_share(plan, ws, err);
}

struct pv_rms pv_rms_of(struct stats stats, double mean, size_t pixels, double scale_nm)
{
    double one_end = (stats.low + mean) * scale_nm, other_end = (stats.high + mean) * scale_nm;
    return (struct pv_rms){
        .peak_nm = fmax(one_end, other_end),
        .valley_nm = fmin(one_end, other_end),
        .pv_nm = (stats.high - stats.low) * fabs(scale_nm),
        .rms_nm = sqrt(stats.squares / (double)pixels + mean * mean) * fabs(scale_nm),
    };
}

static void add_warnings(const struct fitter *fitter, const struct fit_spec *spec,
                         struct warnings *warnings)
{
    warnings_merge(warnings, &fitter->plan->warnings);
    if (spec->precision == PRECISION_MIXED && !fitter->passes.args.single &&
        (fitter->ws.backend->has_single || spec->plan.method == METHOD_DENSE))
        warning_add(warnings, WARN_PRECISION_RAISED,
                    "precision=mixed could miss the promised accuracy on this frame, so double was "
                    "used");
    if (fitter->stack)
        modes_doubt_plane(&fitter->passes, &fitter->frame, &fitter->fits.fitted[FITTED_WHOLE],
                          warnings);
}

/* The modes are fitted last, but reported first. */
static void list_coefficients(const struct fitter *fitter, int normalization,
                              struct fit_result *result)
{
    const struct plan *plan = fitter->plan;
    const double *coeffs = fitter->fits.fitted[FITTED_WHOLE].coeffs;
    double scale_nm = fitter->frame.scale_nm, *next = result->coefficients_nm;
    result->terms = plan->fit.count;
    result->modes = plan->size - plan->list.count;
    for (int i = plan->list.count, mode = 0; mode < result->modes; i++, mode++)
        *next++ = coeffs[i] * scale_nm * plan->scales[i] * fitter->stack->gains[mode];
    for (int i = 0; i < result->terms - result->modes; i++)
        *next++ = (coeffs[i] + (i == 0 ? passes_pedestal(&fitter->passes, &fitter->frame) : 0)) *
                  scale_nm * term_scale(result->domain.family, plan->list.terms[i], normalization);
}

/* The sag at the rim, when piston, tilt and power are fitted by themselves. */
static double power_of(const struct fitter *fitter)
{
    const struct plan *plan = fitter->plan;
    const struct solver *sphere = &plan->sphere;
    double coeffs[TERM_LIST_MAX];
    if (!sphere->factor)
        return NAN;
    solver_solve(sphere, fitter->passes.right_side, plan->size, coeffs);
    return 2 * coeffs[sphere->terms[sphere->count - 1]] * fitter->frame.scale_nm *
           zernike_scale(aberrations[ABERRATION_POWER].term, NORMALIZATION_PEAK);
}

static void describe(const struct fitter *fitter, const struct fit_spec *spec,
                     struct fit_result *result)
{
    const struct plan *plan = fitter->plan;
    const struct passes *passes = &fitter->passes;
    result->circle = plan->pupil.circle;
    result->domain = plan->list.domain;
    result->valid_pixels = plan->pupil.valid_pixels;
    result->pixels = plan->pupil.pixels;
    result->coverage = plan->pupil.coverage;
    result->condition = plan->fit.condition;
    result->precision = passes->args.single ? PRECISION_MIXED : PRECISION_DOUBLE;
    result->lowest = passes->args.pivot + passes->heights.low;
    result->highest = passes->args.pivot + passes->heights.high;
    result->power_nm = power_of(fitter);
    result->iterations = fitter->fits.iterations;
    result->stages = fitter->fits.stages;
    result->warm &= result->stages.basis_ms == 0;
    list_coefficients(fitter, spec->normalization, result);

    const struct fitted *whole = &fitter->fits.fitted[FITTED_WHOLE],
                        *removed = &fitter->fits.fitted[FITTED_REMOVED];
    double scale_nm = fitter->frame.scale_nm;
    result->residual = pv_rms_of(whole->stats, whole->mean, result->pixels, scale_nm);
    result->surface = pv_rms_of(removed->stats, removed->mean, result->pixels, scale_nm);
    result->deviation_nm = pv_rms_of(removed->stats, 0, result->pixels, scale_nm).rms_nm;
}

/* Leaves a dense plan's passes.args.single clear if its four-byte images were too coarse. */
static bool solve(struct fitter *fitter, int precision, struct error *err)
{
    const struct plan *plan = fitter->plan;
    struct passes *passes = &fitter->passes;
    if (!fitter->prepared && !prepare_pass(fitter, precision, NEXT_HEIGHT_MOMENTS, err))
        return false;
    passes->args.mask = &plan->pupil.mask->bits; /* sharing may have moved it */
    if (plan->spec.method == METHOD_DENSE) {
        passes->args.single = plan->spec.single && !plan->too_coarse;
        return plan->too_coarse ||
               dense_solve(passes, &fitter->frame, fitter->stack, &fitter->fits, err);
    }
    passes->args.single = sums_in_single(fitter, precision);
    return passes_solve(passes, &fitter->frame, &fitter->fits, err);
}

static bool fit_terms(struct fitter *fitter, const struct fit_spec *spec, struct fit_result *result,
                      struct warnings *warnings, struct error *err)
{
    double start = monotonic_ms();
    struct plan_spec plan = spec->plan;
    bool tries_single = plan.method == METHOD_DENSE && spec->precision != PRECISION_DOUBLE &&
                        precision_allows_single_spec(&plan);
    plan.single = tries_single;
    fitter->stack = plan.modes.stack;
    fitter->probed = spec->probed;
    fitter->fits.iterations = 0;
    fitter->fits.stages = (struct stages){0};
    result->warm = true;
    struct mask *valid = valid_mask(fitter, &plan, spec->precision, err);
    for (;; plan.single = false) {
        if (!valid || !find_plan(fitter, valid, &plan, spec->precision, &result->warm, err)) {
            drop_plan(fitter);
            return false;
        }
        if (!solve(fitter, spec->precision, err))
            return false;
        if (!plan.single || fitter->passes.args.single)
            break;
        drop_plan(fitter);
    }
    describe(fitter, spec, result);
    add_warnings(fitter, spec, warnings);
    if (result->stages.basis_ms > 0 || fitter->stack)
        basis_cache_doubt_budget(&fitter->ws, fitter->plan, fitter->stack,
                                 tries_single && !plan.single, warnings);
    struct stages *stages = &result->stages;
    stages->mask_ms =
        monotonic_ms() - start - stages->basis_ms - stages->solve_ms - stages->surface_ms;
    return true;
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

bool fit_loaded(struct workspace *ws, const struct fit_spec *spec, struct fit_result *result,
                struct warnings *warnings, struct error *err)
{
    struct fitter *fitter = fitter_of(ws);
    fitter->fitted = 0;
    if (spec->target_rms_nm == 0)
        return fit_terms(fitter, spec, result, warnings, err);
    struct fit_spec search = *spec;
    struct plan_spec *plan = &search.plan;
    plan->most_terms = plan->terms != TERMS_AUTO
                           ? max_int(plan->terms, TERMS_LEAST_AUTO)
                           : min_int(TERMS_SEARCHED, bases[plan->basis].max_terms);
    plan->terms = TERMS_AUTO;
    if (!fit_terms(fitter, &search, result, &(struct warnings){0}, err))
        return false;
    if (spec->target_rms_nm > 0 && result->residual.rms_nm > spec->target_rms_nm)
        warning_add(warnings, WARN_TARGET_MISSED,
                    "even %d terms leave a residual of %.4g nm RMS, above target_rms_nm=%g",
                    result->terms, result->residual.rms_nm, spec->target_rms_nm);
    plan->terms = count_for_target(fitter, spec->target_rms_nm, result);
    plan->most_terms = 0;
    return fit_terms(fitter, &search, result, warnings, err);
}

static bool specs_equal(const struct fit_spec *a, const struct fit_spec *b)
{
    return plan_spec_equal(&a->plan, &b->plan) && a->normalization == b->normalization &&
           a->precision == b->precision && a->target_rms_nm == b->target_rms_nm &&
           a->probed == b->probed;
}

const struct fit_result *fit_part(struct workspace *ws, const struct part *part,
                                  struct warnings *warnings, struct error *err)
{
    struct fitter *fitter = fitter_of(ws);
    if (fitter->fitted != part->map.serial || !specs_equal(&fitter->spec, &part->spec)) {
        fitter->warnings = (struct warnings){0};
        if (!load_map(ws, &part->map, err) ||
            !fit_loaded(ws, &part->spec, &fitter->result, &fitter->warnings, err))
            return NULL;
        fitter->fitted = part->map.serial;
        fitter->spec = part->spec;
    }
    if (warnings)
        warnings_merge(warnings, &fitter->warnings);
    return &fitter->result;
}

const struct pupil *fit_pupil(const struct workspace *ws)
{
    return &fitter_of(ws)->plan->pupil;
}

const struct bitmask *fit_pixels(const struct workspace *ws, struct error *err)
{
    return mask_fetch(ws, fit_pupil(ws)->mask, err);
}

bool fit_is_cached(const struct workspace *ws)
{
    return fitter_of(ws)->plan->shared;
}

const struct probes *fit_probes(const struct workspace *ws)
{
    return &fitter_of(ws)->probes;
}

bool fit_render(struct workspace *ws, enum fit_view view, float *pixels, struct frame *drawn,
                struct error *err)
{
    const struct fitter *fitter = fitter_of(ws);
    const struct frame *frame = &fitter->frame;
    const struct passes *passes = &fitter->passes;
    bool of_removed = view == FIT_SURFACE || view == FIT_REMOVED,
         alone = view == FIT_WHOLE || view == FIT_REMOVED; /* drawn as 0 x height - terms */
    const struct fitted *fitted = &fitter->fits.fitted[of_removed ? FITTED_REMOVED : FITTED_WHOLE];
    double range = passes->heights.high - passes->heights.low,
           gain = range * fabs(frame->scale_nm) < 1e30 ? frame->scale_nm : 1, coeffs[TERM_LIST_MAX];
    for (int i = 0; i < fitter->plan->size; i++)
        coeffs[i] = view == FIT_PUPIL ? 0 : fitted->coeffs[i] * (alone ? -gain : gain);
    double level = view == FIT_RESIDUAL || view == FIT_SURFACE
                       ? fitted->mean
                       : passes_pedestal(passes, frame) - (view == FIT_WHOLE ? fitted->mean : 0);
    *drawn = (struct frame){pixels,
                            frame->width,
                            frame->height,
                            false,
                            NAN,
                            level * frame->scale_nm,
                            frame->scale_nm / gain,
                            NULL};
    /* Terms alone need no images, and are drawn without their rounding. */
    double weight = alone ? 0 : gain;
    return fitter->stack && !of_removed && view != FIT_PUPIL
               ? dense_render(passes, fitter->stack, weight, coeffs, pixels, err)
               : passes_render(passes, weight, coeffs, pixels, err);
}

const struct passes *fit_passes(const struct workspace *ws)
{
    return &fitter_of(ws)->passes;
}
