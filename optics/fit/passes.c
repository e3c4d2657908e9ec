#include "optics/fit/passes.h"

#include "optics/fit/pupil_moments.h"

#include <cblas.h>

bool passes_start(const struct passes *passes, enum next_pass next, struct error *err)
{
    const struct workspace *ws = passes->ws;
    const struct plan *plan = passes->plan;
    if (!ws->backend->fit.prefetch || plan->spec.method != METHOD_MOMENTS)
        return true;
    if (next == NEXT_MASK_MOMENTS) {
        if (!pupil_moments_prefetch(ws, &plan->pupil, &plan->disc, 2 * plan->degree, err))
            return false;
        next = NEXT_HEIGHT_MOMENTS;
    }
    return ws->backend->fit.prefetch(ws->lane, next, &passes->args, plan->degree, err);
}

bool passes_project(struct passes *passes, struct error *err)
{
    const struct workspace *ws = passes->ws;
    const struct plan *plan = passes->plan;
    struct pass_args *args = &passes->args;
    struct stats *heights = &passes->heights;
    double moments[ZERNIKE_MAX_TERMS];
    if (!ws->backend->fit.height_moments(ws->lane, args, plan->degree, moments, heights, err))
        return false;
    if (args->single && !precision_allows_single_range(heights->high - heights->low)) {
        args->single = false;
        if (!ws->backend->fit.height_moments(ws->lane, args, plan->degree, moments, heights, err))
            return false;
    }
    expansion_project(&plan->expansion, moments, plan->pupil.pixels, passes->right_side);
    return true;
}

double passes_fit(const struct passes *passes, const struct frame *frame,
                  const struct solver *solver, double *coeffs)
{
    const struct plan *plan = passes->plan;
    if (solver->count > 0 && solver->terms[0] == 0) {
        solver_solve(solver, passes->right_side, plan->size, coeffs);
        return 0;
    }
    double pedestal = passes_pedestal(passes, frame), whole[TERM_LIST_MAX];
    for (int i = 0; i < plan->size; i++)
        whole[i] = passes->right_side[i] + pedestal * plan->means[i];
    solver_solve(solver, whole, plan->size, coeffs);
    coeffs[0] = passes->right_side[0] - cblas_ddot(plan->size, coeffs, 1, plan->means, 1);
    return pedestal + coeffs[0];
}

bool passes_reduce(const struct passes *passes, const struct polynomial *polynomials,
                   struct stats *stats, struct error *err)
{
    const struct workspace *ws = passes->ws;
    struct pass_args args = passes->args;
    double range = passes->heights.high - passes->heights.low;
    for (int i = 0; i < BACKEND_POLYNOMIALS; i++)
        args.single =
            args.single && precision_allows_single_series(passes->plan, &polynomials[i], range);
    return ws->backend->fit.deviations(ws->lane, &args, polynomials, stats, err);
}

bool passes_solve(struct passes *passes, const struct frame *frame, struct both_fits *fits,
                  struct error *err)
{
    _Static_assert((int)FITTED_COUNT == BACKEND_POLYNOMIALS, "one pass reduces both fits");
    struct polynomial polynomials[FITTED_COUNT];
    struct stats stats[FITTED_COUNT];
    double start = monotonic_ms();
    if (!passes_project(passes, err))
        return false;
    for (int i = 0; i < FITTED_COUNT; i++) {
        struct fitted *fitted = &fits->fitted[i];
        fitted->mean = passes_fit(passes, frame, plan_solver(passes->plan, i), fitted->coeffs);
        expansion_combine(&passes->plan->expansion, fitted->coeffs, &polynomials[i]);
    }
    double solved = monotonic_ms();
    if (!passes_reduce(passes, polynomials, stats, err))
        return false;
    fits->stages.solve_ms += solved - start;
    fits->stages.surface_ms = monotonic_ms() - solved;
    for (int i = 0; i < FITTED_COUNT; i++)
        fits->fitted[i].stats = stats[i];
    return true;
}

bool passes_render(const struct passes *passes, double weight, const double *coeffs, float *map,
                   struct error *err)
{
    const struct workspace *ws = passes->ws;
    struct polynomial polynomial;
    expansion_combine(&passes->plan->expansion, coeffs, &polynomial);
    return ws->backend->fit.render(ws->lane, &passes->args, weight, &polynomial, map, err);
}
