/*
 * The residuals have no plane, and no low order that turning or mirroring could make into one. So
 * the iteration need not project each cavity's alignment out again.
 */
#include "optics/absolute/detail.h"

static bool aim(const struct backend *backend, struct backend_descent *descent,
                const struct set *set, const struct circle *circle, struct error *err)
{
    struct sight sights[2 * SET_MAX_MAPS], *next = sights;
    struct warp mirror = warp_between(circle, circle, (struct pose){.mirrored = true});
    for (const struct setup *setup = set->setups; setup < set->setups + set->maps; setup++) {
        *next++ = (struct sight){setup->reference, mirror};
        *next++ = (struct sight){setup->test, warp_between(circle, circle, setup->pose)};
    }
    return backend->descent_aim(descent, sights, (float)DETAIL_DAMPING, err);
}

bool detail_solve(const struct backend *backend, struct backend_descent *descent,
                  const struct set *set, const struct circle *circle, struct progress progress,
                  double *squares, struct error *err)
{
    double gradient, direction, projected, carried = 0;
    if (!aim(backend, descent, set, circle, err) ||
        !backend->descent_step(descent, STEP_RESIDUAL, 0, squares, err) ||
        !backend->descent_step(descent, STEP_GRADIENT, 0, &gradient, err))
        return false;
    for (int done = 0; done < DETAIL_ITERATIONS && gradient > 0; done++) {
        if (!progress.report(progress.context, done, err) ||
            !backend->descent_step(descent, STEP_DIRECTION, (float)carried, &direction, err) ||
            !backend->descent_step(descent, STEP_PROJECT, 0, &projected, err))
            return false;
        double before = gradient, length = gradient / (projected + DETAIL_DAMPING * direction);
        if (!backend->descent_step(descent, STEP_RESIDUAL, (float)length, squares, err) ||
            !backend->descent_step(descent, STEP_GRADIENT, (float)length, &gradient, err))
            return false;
        carried = gradient / before;
    }
    return isfinite(gradient + *squares) ||
           error_set(err, ERR_ILL_CONDITIONED,
                     "the heights are too large to solve pixel by pixel; check their unit");
}
