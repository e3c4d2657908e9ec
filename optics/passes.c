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

void passes_combine(const struct plan *plan, const double *amounts, int degree,
                    struct polynomial *polynomial)
{
    int nodes = plan->rule->count;
    double values[PLAN_MAX_NODES];
    for (int j = 0; j < nodes; j++)
        values[j] = amounts[0];
    for (int i = 1; i < plan->list.count; i++)
        if (amounts[i] != 0)
            cblas_daxpy(nodes, amounts[i], plan->at_nodes + (size_t)i * nodes, 1, values, 1);
    polynomial->degree = degree;
    quadrature_coefficients(plan->rule, values, degree, polynomial->coefficients);
}

double passes_fit_removed(const struct passes *passes, const struct frame *frame, double *amounts)
{
    const struct plan *plan = passes->plan;
    double kept = plan->spec.remove & 1U << ABERRATION_PISTON ? 0 : passes_pedestal(passes, frame),
           whole[TERM_LIST_MAX];
    for (int i = 0; i < plan->list.count; i++)
        whole[i] = passes->right_side[i] + kept * plan->means[i];
    solver_solve(&plan->removal, whole, plan->list.count, amounts);

    double mean_removed = 0, piston = amounts[0];
    for (int i = 1; i < plan->list.count; i++)
        mean_removed += amounts[i] * plan->means[i];
    amounts[0] = passes->right_side[0] - mean_removed;
    return kept + amounts[0] - piston;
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
