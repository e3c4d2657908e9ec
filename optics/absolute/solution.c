#include "optics/absolute/solution.h"

#include <string.h>

bool set_check(const struct set *set, struct error *err)
{
    struct design *design = design_new(set, err);
    if (!design)
        return false;
    bool any = false;
    for (int i = FIRST_FIGURE_TERM; !any && i < terms_to_order(set->order); i++)
        for (int flat = 0; flat < set->flats; flat++)
            any = any || !isnan(design_noise(design, flat, bases[BASIS_ANSI].term(i).m, NULL));
    design_free(design);
    return any ||
           error_set(err, ERR_UNDETERMINED,
                     "these measurements determine no term of any flat; measure three flats in all "
                     "three pairs, and one pair again with the test flat turned by 132 degrees and "
                     "by 153");
}

static void assess_closure(struct solution *solution)
{
    const struct set *set = &solution->set;
    double power = 0;
    for (int i = 0; i < set->maps; i++)
        power += coeffs_power(solution->closures[i], set->order);
    bool checked = solution->redundancy > 0;
    solution->closure_nm = checked ? sqrt(power / set->maps) : NAN;
    solution->closure_noise = checked ? sqrt(power / solution->redundancy) : NAN;
}

static void assess_terms(struct solution *solution, const struct design *design)
{
    const struct set *set = &solution->set;
    double noise[SET_MAX_MAPS], variance = 0;
    for (int i = 0; i < set->maps; i++)
        variance += solution->map_noise[i] * solution->map_noise[i] / set->maps;
    for (int i = 0; i < set->maps; i++)
        noise[i] = isnan(variance) ? solution->closure_noise : solution->map_noise[i];
    double typical = isnan(variance) ? solution->closure_noise : sqrt(variance);

    for (int flat = 0; flat < set->flats; flat++)
        for (int i = FIRST_FIGURE_TERM; i < terms_to_order(set->order); i++) {
            int m = bases[BASIS_ANSI].term(i).m;
            double *uncertainty = &solution->uncertainties[flat][i];
            *uncertainty =
                hypot(design_noise(design, flat, m, noise), typical * sqrt(*uncertainty));
            solution->gains[flat][i] = design_noise(design, flat, m, NULL);
            if (isnan(solution->gains[flat][i]))
                solution->flats[flat][i] = NAN;
        }
}

bool solution_find(struct solution *solution, unsigned refine, struct error *err)
{
    const struct set *set = &solution->set;
    int parameters = 0;
    for (int flat = 0; flat < set->flats; flat++)
        memset(solution->uncertainties[flat], 0, sizeof(coeffs));
    if (refine && !solution_refine(solution, refine, &parameters, err))
        return false;
    struct design *design = design_new(set, err);
    if (!design)
        return false;
    design_solve(design, solution->maps, solution->flats, solution->closures);
    solution->redundancy = max_int(design_redundancy(design) - parameters, 0);
    assess_closure(solution);
    assess_terms(solution, design);
    design_free(design);
    return true;
}
