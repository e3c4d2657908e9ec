#include "optics/passes.h"

#include <cblas.h>

bool passes_project(struct passes *passes, struct error *err)
{
    const struct engine *engine = passes->engine;
    const struct plan *plan = passes->plan;
    struct sweep *sweep = &passes->sweep;
    struct spread *heights = &passes->heights;
    double moments[ZERNIKE_MAX_TERMS];
    if (!engine->backend->height_moments(engine->lane, sweep, plan->degree, moments, heights, err))
        return false;
    if (sweep->single && !precision_allows_single_range(heights->high - heights->low)) {
        sweep->single = false;
        if (!engine->backend->height_moments(engine->lane, sweep, plan->degree, moments, heights,
                                             err))
            return false;
    }
    expansion_project(&plan->expansion, moments, plan->pupil.pixels, passes->right_side);
    return true;
}

double passes_fit(const struct passes *passes, const struct frame *frame,
                  const struct solver *solver, double *amounts)
{
    const struct plan *plan = passes->plan;
    if (solver->count > 0 && solver->terms[0] == 0) {
        solver_solve(solver, passes->right_side, plan->size, amounts);
        return 0;
    }
    double pedestal = passes_pedestal(passes, frame), whole[TERM_LIST_MAX];
    for (int i = 0; i < plan->size; i++)
        whole[i] = passes->right_side[i] + pedestal * plan->means[i];
    solver_solve(solver, whole, plan->size, amounts);
    amounts[0] = passes->right_side[0] - cblas_ddot(plan->size, amounts, 1, plan->means, 1);
    return pedestal + amounts[0];
}

bool passes_reduce(const struct passes *passes, const struct polynomial *polynomials,
                   struct spread *spreads, struct error *err)
{
    const struct engine *engine = passes->engine;
    struct sweep sweep = passes->sweep;
    double range = passes->heights.high - passes->heights.low;
    for (int i = 0; i < BACKEND_POLYNOMIALS; i++)
        sweep.single =
            sweep.single && precision_allows_single_series(passes->plan, &polynomials[i], range);
    return engine->backend->deviations(engine->lane, &sweep, polynomials, spreads, err);
}

bool passes_solve(struct passes *passes, const struct frame *frame, struct both_fits *fits,
                  struct error *err)
{
    _Static_assert((int)FITTED_COUNT == BACKEND_POLYNOMIALS, "one pass reduces both fits");
    struct polynomial polynomials[FITTED_COUNT];
    struct spread spreads[FITTED_COUNT];
    double start = monotonic_ms();
    if (!passes_project(passes, err))
        return false;
    for (int i = 0; i < FITTED_COUNT; i++) {
        struct fitted *fitted = &fits->fitted[i];
        fitted->mean = passes_fit(passes, frame, plan_solver(passes->plan, i), fitted->amounts);
        expansion_combine(&passes->plan->expansion, fitted->amounts, &polynomials[i]);
    }
    double solved = monotonic_ms();
    if (!passes_reduce(passes, polynomials, spreads, err))
        return false;
    fits->stages.solve_ms += solved - start;
    fits->stages.surface_ms = monotonic_ms() - solved;
    for (int i = 0; i < FITTED_COUNT; i++)
        fits->fitted[i].spread = spreads[i];
    return true;
}

bool passes_render(const struct passes *passes, double weight, const double *amounts, float *map,
                   struct error *err)
{
    const struct engine *engine = passes->engine;
    struct polynomial polynomial;
    expansion_combine(&passes->plan->expansion, amounts, &polynomial);
    return engine->backend->render(engine->lane, &passes->sweep, weight, &polynomial, map, err);
}
