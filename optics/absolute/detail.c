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
    return backend->descent_aim(descent, sights, descent_start(DETAIL_DAMPING), err);
}

bool detail_solve(const struct backend *backend, struct backend_descent *descent,
                  const struct set *set, const struct circle *circle, struct progress progress,
                  double *squares, struct error *err)
{
    if (!aim(backend, descent, set, circle, err))
        return false;
    for (int done = -1; done < DETAIL_ITERATIONS; done++) { /* the first round only starts it */
        if (!progress.report(progress.context, max_int(done, 0), err))
            return false;
        backend->descent_step(descent, STEP_MAPS);
        backend->descent_step(descent, STEP_FLATS);
    }
    backend->descent_step(descent, STEP_END);
    struct descent_state state;
    if (!backend->descent_wait(descent, &state, err))
        return false;
    *squares = fmax(state.misfit, 0);
    return isfinite(state.gradient + state.misfit) ||
           error_set(err, ERR_ILL_CONDITIONED,
                     "the heights are too large to solve pixel by pixel; check their unit");
}
