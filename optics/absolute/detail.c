/*
 * The residuals have no plane, and no low order that turning or mirroring could make into one. So
 * the iteration need not project each cavity's alignment out again.
 */
#include "optics/absolute/detail.h"

double detail_shift(const struct set *set, const struct circle *circle, int flat)
{
    for (const struct setup *setup = set->setups; setup < set->setups + set->maps; setup++)
        if (setup->test == flat && fmod(setup->pose.angle_deg, 360) == 0)
            return 0;
    double shift = round(2 * circle->cx) - 2 * circle->cx;
    return fabs(shift) < WARP_SNAP_PX ? 0 : shift;
}

static struct flat_view flat_view_of(const struct set *set, const struct circle *circle, int flat,
                                     struct pose pose)
{
    struct circle own = *circle;
    own.cx += detail_shift(set, circle, flat);
    return (struct flat_view){flat, warp_between(&own, circle, pose)};
}

static bool aim(const struct backend *backend, struct backend_cgls *cgls, const struct set *set,
                const struct circle *circle, struct error *err)
{
    struct flat_view flat_views[2 * SET_MAX_MAPS], *next = flat_views;
    for (const struct setup *setup = set->setups; setup < set->setups + set->maps; setup++) {
        *next++ = flat_view_of(set, circle, setup->reference, (struct pose){.mirrored = true});
        *next++ = flat_view_of(set, circle, setup->test, setup->pose);
    }
    return backend->cgls.aim(cgls, flat_views, cgls_start(DETAIL_DAMPING), err);
}

bool detail_solve(const struct backend *backend, struct backend_cgls *cgls, const struct set *set,
                  const struct circle *circle, struct iteration_report progress, double *squares,
                  struct error *err)
{
    if (!aim(backend, cgls, set, circle, err))
        return false;
    for (int done = -1; done < DETAIL_ITERATIONS; done++) { /* the first round only starts it */
        if (!progress.report(progress.context, max_int(done, 0), err))
            return false;
        backend->cgls.step(cgls, STEP_MAPS);
        backend->cgls.step(cgls, STEP_FLATS);
    }
    backend->cgls.step(cgls, STEP_END);
    struct cgls_state state;
    if (!backend->cgls.wait(cgls, &state, err))
        return false;
    *squares = fmax(state.misfit, 0);
    return isfinite(state.gradient + state.misfit) ||
           error_set(err, ERR_ILL_CONDITIONED,
                     "the heights are too large to solve pixel by pixel; check their unit");
}
