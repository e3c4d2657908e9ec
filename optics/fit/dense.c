#include "optics/fit/dense.h"

#include "optics/base/cancel.h"
#include "optics/fit/basis_cache.h"

#include <cblas.h>

enum { MOST_ITERATIONS = 5 };

/* Makes means of the sums, with each mode at unit RMS on the pupil as the terms nearly are. */
static void normalise(struct plan *plan, double *gram)
{
    int size = plan->size;
    double pixels = (double)plan->pupil.pixels;
    for (int i = 0; i < size; i++) {
        double squares = gram[i * size + i];
        plan->scales[i] = i >= plan->list.count && squares > 0 ? sqrt(pixels / squares) : 1;
    }
    for (int i = 0; i < size; i++)
        for (int j = 0; j < size; j++)
            gram[i * size + j] *= plan->scales[i] * plan->scales[j] / pixels;
}

bool dense_gram(const struct workspace *ws, struct plan *plan, double *gram, struct error *err)
{
    struct cached_basis *basis =
        basis_cache_get(ws, plan, plan->spec.modes.stack, &plan->spent.basis_ms, err);
    if (!basis)
        return false;
    bool ok = basis->ops->gram(ws, basis->images, &plan->pupil.mask->bits, gram, err);
    cache_release(basis);
    if (ok)
        normalise(plan, gram);
    return ok;
}

struct refinement {
    struct passes *passes;
    const struct frame *frame;
    const struct cached_basis *basis;
    struct both_fits *fits;
    struct residual residuals[FITTED_COUNT];
    double last_pass_ms;
};

static bool find_residuals(struct refinement *work, int count, struct error *err)
{
    const struct passes *passes = work->passes;
    double start = monotonic_ms();
    bool ok = cancel_check(err) &&
              work->basis->ops->residuals(passes->ws, work->basis->images, &passes->args,
                                          work->residuals, count, err);
    work->last_pass_ms = monotonic_ms() - start;
    return ok;
}

/* Solves again from a residual, and returns the most that this moves any pixel. The right side
 * is the residual's sums plus those of the fit that left it, so errors in the Gram matrix touch
 * only the correction. */
static double correct(const struct refinement *work, int which, const struct residual *residual)
{
    struct passes *passes = work->passes;
    const struct plan *plan = passes->plan;
    struct fitted *fitted = &work->fits->fitted[which];
    int size = plan->size;
    double tried[TERM_LIST_MAX], moved = 0;
    for (int i = 0; i < size; i++) {
        tried[i] = residual->coeffs[i] / plan->scales[i];
        passes->right_side[i] = residual->sums[i] * plan->scales[i] / (double)plan->pupil.pixels;
    }
    cblas_dgemv(CblasRowMajor, CblasNoTrans, size, size, 1, plan->gram, size, tried, 1, 1,
                passes->right_side, 1);
    fitted->mean = passes_fit(passes, work->frame, plan_solver(plan, which), fitted->coeffs);
    for (int i = 0; i < size; i++)
        moved += fabs(fitted->coeffs[i] - tried[i]) * plan_peak(plan, i);
    return moved;
}

/* Rebuilds both fits, and reduces what they leave. */
static bool try_fits(struct refinement *work, struct error *err)
{
    const struct plan *plan = work->passes->plan;
    struct fitted *fitted = work->fits->fitted;
    for (int which = 0; which < FITTED_COUNT; which++)
        for (int i = 0; i < plan->size; i++) {
            double coeff = fitted[which].coeffs[i] * plan->scales[i];
            work->residuals[which].coeffs[i] = plan->spec.single ? (float)coeff : coeff;
        }
    if (!find_residuals(work, FITTED_COUNT, err))
        return false;
    for (int which = 0; which < FITTED_COUNT; which++)
        fitted[which].stats = work->residuals[which].stats;
    return true;
}

static bool single_suffices(const struct refinement *work)
{
    const struct passes *passes = work->passes;
    double range = passes->heights.high - passes->heights.low;
    for (int which = 0; which < FITTED_COUNT; which++) {
        const struct fitted *fitted = &work->fits->fitted[which];
        if (!precision_allows_single_images(passes->plan, plan_solver(passes->plan, which),
                                            fitted->coeffs, fitted_rms(fitted, passes->plan),
                                            range))
            return false;
    }
    return true;
}

/* Each pass gives PV and RMS too, so the one that needs no correction is the last. */
static bool refine(struct refinement *work, struct error *err)
{
    struct passes *passes = work->passes;
    double allowed = PRECISION_PROMISE / 4 * (passes->heights.high - passes->heights.low);
    for (int which = 0; which < FITTED_COUNT; which++)
        work->fits->fitted[which].stats = (struct stats){0};
    while (work->fits->iterations < MOST_ITERATIONS && single_suffices(work)) {
        if (!try_fits(work, err))
            return false;
        work->fits->iterations++;
        /* The whole fit goes last, and leaves its right side in the passes. */
        double removed = correct(work, FITTED_REMOVED, &work->residuals[FITTED_REMOVED]),
               whole = correct(work, FITTED_WHOLE, &work->residuals[FITTED_WHOLE]);
        if (removed <= allowed && whole <= allowed && single_suffices(work))
            return true;
    }
    passes->args.single = false;
    return true;
}

/* The first residual takes nothing off, so it gives the heights' range and the right side. */
static bool solve(struct refinement *work, struct error *err)
{
    struct passes *passes = work->passes;
    if (!find_residuals(work, 1, err))
        return false;
    work->last_pass_ms = 0;
    passes->heights = work->residuals[0].stats;
    if (passes->args.single &&
        !precision_allows_single_range(passes->heights.high - passes->heights.low)) {
        passes->args.single = false;
        return true;
    }
    for (int which = 0; which < FITTED_COUNT; which++)
        correct(work, which, &work->residuals[0]);
    return passes->args.single ? refine(work, err) : try_fits(work, err);
}

bool dense_solve(struct passes *passes, const struct frame *frame, const struct modes *stack,
                 struct both_fits *fits, struct error *err)
{
    struct stages *stages = &fits->stages;
    struct cached_basis *basis =
        basis_cache_get(passes->ws, passes->plan, stack, &stages->basis_ms, err);
    if (!basis)
        return false;
    double start = monotonic_ms();
    struct refinement work = {.passes = passes, .frame = frame, .basis = basis, .fits = fits};
    bool ok = solve(&work, err);
    cache_release(basis);
    stages->solve_ms += stages->surface_ms + monotonic_ms() - start - work.last_pass_ms;
    stages->surface_ms = work.last_pass_ms;
    return ok;
}

bool dense_render(const struct passes *passes, const struct modes *stack, double weight,
                  const double *coeffs, float *map, struct error *err)
{
    const struct plan *plan = passes->plan;
    struct cached_basis *basis = basis_cache_get(passes->ws, plan, stack, &(double){0}, err);
    if (!basis)
        return false;
    double of_images[TERM_LIST_MAX];
    for (int i = 0; i < plan->size; i++)
        of_images[i] = coeffs[i] * plan->scales[i];
    bool ok =
        basis->ops->render(passes->ws, basis->images, &passes->args, weight, of_images, map, err);
    cache_release(basis);
    return ok;
}
