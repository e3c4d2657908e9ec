#include "optics/passes.h"

#include <cblas.h>

bool passes_project(struct passes *passes, struct error *err)
{
    const struct engine *engine = passes->engine;
    const struct plan *plan = passes->plan;
    struct sweep *sweep = &passes->sweep;
    struct spread *heights = &passes->heights;
    double moments[ZERNIKE_MAX_TERMS], weights[PLAN_MAX_NODES];
    if (!engine->backend->height_moments(engine->lane, sweep, plan->degree, moments, heights, err))
        return false;
    if (sweep->single && !precision_allows_single_range(heights->high - heights->low)) {
        sweep->single = false;
        if (!engine->backend->height_moments(engine->lane, sweep, plan->degree, moments, heights,
                                             err))
            return false;
    }
    quadrature_weights(plan->rule, moments, weights);
    int nodes = plan->rule->count;
    for (int i = 0; i < plan->list.count; i++)
        passes->right_side[i] =
            cblas_ddot(nodes, plan->at_nodes + (size_t)i * nodes, 1, weights, 1) /
            (double)plan->pupil.pixels;
    return true;
}

void passes_combine(const struct plan *plan, const double *amounts, struct polynomial *polynomial)
{
    int nodes = plan->rule->count;
    double values[PLAN_MAX_NODES];
    for (int j = 0; j < nodes; j++)
        values[j] = amounts[0];
    polynomial->degree = 0;
    for (int i = 1; i < plan->list.count; i++)
        if (amounts[i] != 0) {
            cblas_daxpy(nodes, amounts[i], plan->at_nodes + (size_t)i * nodes, 1, values, 1);
            polynomial->degree = max_int(polynomial->degree, plan->list.terms[i].n);
        }
    quadrature_coefficients(plan->rule, values, polynomial->degree, polynomial->coefficients);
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
        passes_combine(passes->plan, fitted->amounts, &polynomials[i]);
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
    passes_combine(passes->plan, amounts, &polynomial);
    return engine->backend->render(engine->lane, &passes->sweep, weight, &polynomial, map, err);
}
