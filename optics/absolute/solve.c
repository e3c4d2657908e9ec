#include "optics/absolute/solve.h"

#include "optics/absolute/diameter.h"
#include "optics/absolute/planning.h"

#include <stdlib.h>

/* A closure within its limit is still looked into when it passes this share of the maps' RMS. */
#define SUSPECT_CLOSURE 0.01

size_t solve_detail_bytes(const struct set *set, const struct circle *circle)
{
    struct window box = window_around(circle, DETAIL_MARGIN);
    struct cgls cgls = cgls_of((struct extent){box.width, box.height}, set->maps, set->flats);
    return sizeof(float) * cgls_size(&cgls) * cgls_images(set->maps, set->flats);
}

bool solve_begin(struct solve *solve, struct backend *backend, bool with_detail, struct error *err)
{
    const struct set *set = &solve->solution.set;
    struct window box = solve->box = window_around(&solve->circle, DETAIL_MARGIN);
    solve->backend = backend;
    solve->pixel_closure_nm = NAN;
    if (set_is_classical(set) &&
        !(solve->diameters = calloc((size_t)6 * box.height, sizeof(double))))
        return error_no_memory(err);
    return !with_detail ||
           (solve->cgls = backend->cgls.create(backend, (struct extent){box.width, box.height},
                                               set->maps, set->flats, err));
}

bool solve_add_map(struct solve *solve, int map, const struct analysis *analysis, struct error *err)
{
    const struct fit_result *fit = analysis->fit;
    struct workspace *ws = analysis->ws;
    struct map_fit job = {solve->circle, analysis->grid->window, solve->solution.set.order,
                          .residual.window = solve->box};
    if (!map_fit_holes(&job, fit, &solve->holes[map], err))
        return false;
    solve->pixels = fit->pixels + solve->holes[map];
    solve->detail_pv_nm[map] = fit->residual.pv_nm;

    size_t box = solve->holes[map] || solve->diameters ? window_size(solve->box) : 0,
           frame = window_size(job.window);
    if (box || solve->cgls) {
        float *memory = ws->host.alloc(ws->host.context,
                                       sizeof(float) * (box + (box > frame ? box : frame)), err);
        if (!memory)
            return false;
        job.residual.pixels = box ? memory : NULL;
        job.scratch = memory + box;
    }
    double *terms = solve->solution.maps[map];
    if (!map_fit_take(&job, ws, fit, terms, err) ||
        (solve->cgls && !map_fit_load_cgls(&job, ws, solve->cgls, map, err)))
        return false;
    if (solve->diameters)
        map_fit_diameter(&job, terms, solve->diameters + (size_t)(3 + map) * solve->box.height);
    return true;
}

bool solve_terms(struct solve *solve, const double *noise_nm, unsigned refine,
                 double closure_limit_nm, struct error *err)
{
    struct solution *solution = &solve->solution;
    const struct set given = solution->set;
    for (int map = 0; map < given.maps; map++) {
        solution->map_noise[map] = noise_nm[map] / sqrt((double)solve->pixels);
        solve->samples += solve->pixels - solve->holes[map];
    }
    if (!solution_find(solution, refine, err))
        return false;
    if (solve->diameters)
        diameter_solve(&solution->set, solve->diameters + (size_t)3 * solve->box.height,
                       solve->box.height, solve->diameters);
    double power = 0;
    for (int map = 0; map < given.maps; map++)
        power += coeffs_power(solution->maps[map], given.order) / given.maps;
    return !(solution->closure_nm > fmin(closure_limit_nm, SUSPECT_CLOSURE * sqrt(power))) ||
           diagnose(&given, solution->maps, &solve->diagnosis, err);
}

bool solve_detail(struct solve *solve, struct iteration_report progress, struct error *err)
{
    struct circle circle = circle_within(solve->circle, solve->box);
    double squares;
    if (!detail_solve(solve->backend, solve->cgls, &solve->solution.set, &circle, progress,
                      &squares, err))
        return false;
    solve->pixel_closure_nm = sqrt(squares / (double)solve->samples);
    return true;
}

static bool find_blind_detail(struct solve *solve, struct error *err)
{
    struct set finest = solve->solution.set;
    double gains[ZERNIKE_MAX_ORDER + 1];
    finest.order = ZERNIKE_MAX_ORDER;
    if (!set_gains(&finest, gains, err))
        return false;
    for (int m = finest.order; m > solve->solution.set.order; m--)
        solve->blind_detail = isinf(gains[m]) ? m : solve->blind_detail;
    return true;
}

bool solve_measure(struct solve *solve, struct workspace *ws, float *const *details,
                   struct error *err)
{
    const struct set *set = &solve->solution.set;
    struct figure figures[SET_MAX_FLATS];
    for (int flat = 0; flat < set->flats; flat++)
        figures[flat] = (struct figure){set->order,
                                        solve->solution.flats[flat],
                                        {details[flat], solve->box},
                                        solve->circle,
                                        detail_shift(set, &solve->circle, flat)};
    return figures_measure(ws, figures, set->flats, solve->figures, err) &&
           (!solve->cgls || find_blind_detail(solve, err));
}

void solve_clear(struct solve *solve)
{
    if (solve->cgls)
        solve->backend->cgls.destroy(solve->cgls);
    free(solve->diameters);
}
