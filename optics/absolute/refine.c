/* Gauss-Newton on the closure, over the angle and the decentre of each turned map. */
#include "optics/absolute/solution.h"

#include "optics/base/cancel.h"

#include <complex.h>
#include <lapacke.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 12, MOST_PARAMETERS = 3 * SET_MAX_MAPS };

enum motion { MOTION_X, MOTION_Y, MOTION_TURN };

/* How far a mount is taken to stray, in radii and degrees. It holds what the flats cannot show. */
static const double plausible[] = {0.02, 0.02, 2};

struct parameter {
    int map;
    enum motion motion;
    double start, *value;
    coeffs effect; /* on its map, for each unit */
};

struct refining {
    struct solution *solution;
    int count;
    struct parameter parameters[MOST_PARAMETERS];
    coeffs measured[SET_MAX_MAPS];
    coeffs effect_maps[SET_MAX_MAPS], effect_flats[SET_MAX_FLATS];
    double normal[MOST_PARAMETERS * MOST_PARAMETERS], step[MOST_PARAMETERS];
};

/* The coefficient of R(n, m) exp(i m theta), for m of either sign. */
static double complex complex_coeff(const double *terms, int n, int m)
{
    double norm = zernike_scale((struct term){n, m}, NORMALIZATION_PEAK);
    double c = terms[ansi_index(n, abs(m))], s = terms[ansi_index(n, -abs(m))];
    return m == 0 ? norm * c : norm * (c - I * (m > 0 ? s : -s)) / 2;
}

/*
 * What moving a surface by a small `shift` adds to it: minus its slope that way. The derivative of
 * a Zernike term is a sum of all lower ones with the neighbouring m.
 */
static void shift_effect(const double *terms, int order, double complex shift, double *effect)
{
    memset(effect, 0, sizeof *effect * terms_to_order(order));
    for (int m = 0; m < order; m++) {
        double complex above = 0;
        for (int n = order - 1 - (order - 1 - m) % 2; n >= m; n -= 2) {
            above += conj(shift) * complex_coeff(terms, n + 1, m - 1) +
                     shift * complex_coeff(terms, n + 1, m + 1);
            double complex coeff = -(n + 1) * (m ? 2 : 1) * above /
                                   zernike_scale((struct term){n, m}, NORMALIZATION_PEAK);
            effect[ansi_index(n, -m)] = -cimag(coeff);
            effect[ansi_index(n, m)] = creal(coeff);
        }
    }
}

/* Takes off `map` all that the shift adds to `turned`. The Taylor series of a polynomial ends. */
static void undo_shift(const double *turned, int order, const struct pose *pose, double *map)
{
    coeffs term, next;
    memcpy(term, turned, sizeof term);
    for (int k = 1; k <= order; k++) {
        shift_effect(term, order, (pose->shift[0] + I * pose->shift[1]) / k, next);
        for (int i = 0; i < terms_to_order(order); i++)
            map[i] -= term[i] = next[i];
    }
}

static void find_effect(struct parameter *parameter, const double *turned, int order)
{
    if (parameter->motion != MOTION_TURN) {
        shift_effect(turned, order, parameter->motion == MOTION_X ? 1 : I, parameter->effect);
        return;
    }
    for (int n = 0; n <= order; n++)
        for (int m = -n; m <= n; m += 2)
            parameter->effect[ansi_index(n, m)] = -m * turned[ansi_index(n, -m)] * M_PI / 180;
}

/* Solves the flats in the present poses, and finds each parameter's effect there. */
static void linearise(struct refining *refining, const struct design *design)
{
    struct solution *solution = refining->solution;
    const struct set *set = &solution->set;
    design_solve(design, solution->maps, solution->flats, solution->closures);
    for (int i = 0; i < refining->count; i++) {
        struct parameter *parameter = &refining->parameters[i];
        int map = parameter->map;
        const struct setup *setup = &set->setups[map];
        coeffs turned = {0};
        coeffs_turn(solution->flats[setup->test], set->order, setup->pose.angle_deg, turned);
        find_effect(parameter, turned, set->order);
        memcpy(solution->maps[map], refining->measured[map], sizeof(coeffs));
        undo_shift(turned, set->order, &setup->pose, solution->maps[map]);
    }
    design_solve(design, solution->maps, solution->flats, solution->closures);
}

/* Solves for the maps that these changes of the parameters would give by themselves. */
static void try_changes(struct refining *refining, const struct design *design,
                        const double *changes)
{
    const struct set *set = &refining->solution->set;
    memset(refining->effect_maps, 0, sizeof(coeffs) * set->maps);
    for (int k = 0; k < refining->count; k++)
        for (int i = 0; changes[k] != 0 && i < terms_to_order(set->order); i++)
            refining->effect_maps[refining->parameters[k].map][i] +=
                changes[k] * refining->parameters[k].effect[i];
    design_solve(design, refining->effect_maps, refining->effect_flats, refining->effect_maps);
}

static double along(const struct parameter *parameter, coeffs *closures, int order)
{
    double sum = 0;
    for (int i = FIRST_FIGURE_TERM; i < terms_to_order(order); i++)
        sum += parameter->effect[i] * closures[parameter->map][i];
    return sum;
}

/* Leaves the Cholesky factor in `normal`. False when the flats show nothing of the parameters. */
static bool find_step(struct refining *refining, const struct design *design)
{
    struct solution *solution = refining->solution;
    int count = refining->count, order = solution->set.order;
    double variance = 0;
    for (int i = 0; i < solution->set.maps; i++)
        variance += coeffs_power(solution->closures[i], order) / design_redundancy(design);
    for (int k = 0; k < count; k++) {
        const struct parameter *parameter = &refining->parameters[k];
        double changes[MOST_PARAMETERS] = {0};
        changes[k] = 1;
        try_changes(refining, design, changes);
        for (int j = 0; j < count; j++)
            refining->normal[k * count + j] =
                along(&refining->parameters[j], refining->effect_maps, order);
        double stiffness = variance / (plausible[parameter->motion] * plausible[parameter->motion]);
        refining->normal[k * count + k] += stiffness;
        refining->step[k] = along(parameter, solution->closures, order) -
                            stiffness * (*parameter->value - parameter->start);
    }
    return LAPACKE_dposv(LAPACK_COL_MAJOR, 'U', count, 1, refining->normal, count, refining->step,
                         count) == 0;
}

/* The columns of the factor's inverse are independent errors of the parameters, at a noise of 1. */
static void add_variances(struct refining *refining, const struct design *design)
{
    struct solution *solution = refining->solution;
    int count = refining->count;
    LAPACKE_dtrtri(LAPACK_COL_MAJOR, 'U', 'N', count, refining->normal, count);
    for (int k = 0; k < count; k++) {
        double changes[MOST_PARAMETERS] = {0};
        memcpy(changes, refining->normal + (size_t)k * count, sizeof *changes * (k + 1));
        try_changes(refining, design, changes);
        for (int flat = 0; flat < solution->set.flats; flat++)
            for (int i = 0; i < terms_to_order(solution->set.order); i++)
                solution->uncertainties[flat][i] += pow(refining->effect_flats[flat][i], 2);
    }
}

static void list_parameters(struct refining *refining, unsigned refine)
{
    struct set *set = &refining->solution->set;
    for (int map = 0; map < set->maps; map++) {
        struct pose *pose = &set->setups[map].pose;
        double *values[] = {&pose->shift[0], &pose->shift[1], &pose->angle_deg};
        for (int motion = 0; fmod(pose->angle_deg, 360) != 0 && motion <= MOTION_TURN; motion++)
            if (refine >> (motion == MOTION_TURN ? REFINE_ANGLE : REFINE_DECENTRE) & 1)
                refining->parameters[refining->count++] =
                    (struct parameter){map, motion, *values[motion], values[motion], {0}};
    }
}

static bool run_round(struct refining *refining, bool last, struct error *err)
{
    struct design *design = design_new(&refining->solution->set, err);
    if (!design)
        return false;
    linearise(refining, design);
    bool ok = (design_redundancy(design) > refining->count && find_step(refining, design)) ||
              error_set(err, ERR_UNDETERMINED,
                        "the set holds too little to refine its %d angles and decentres; raise the "
                        "order, measure more, or leave refine out",
                        refining->count);
    if (ok && last)
        add_variances(refining, design);
    for (int k = 0; ok && !last && k < refining->count; k++)
        *refining->parameters[k].value += refining->step[k];
    design_free(design);
    return ok;
}

bool solution_refine(struct solution *solution, unsigned refine, int *parameters, struct error *err)
{
    struct refining *refining = alloc_zeroed(sizeof *refining, err);
    if (!refining)
        return false;
    refining->solution = solution;
    memcpy(refining->measured, solution->maps, sizeof(coeffs) * solution->set.maps);
    list_parameters(refining, refine);
    bool ok = true;
    for (int round = 1; ok && refining->count > 0 && round <= ROUNDS; round++)
        ok = cancel_check(err) && run_round(refining, round == ROUNDS, err);
    *parameters = refining->count;
    free(refining);
    return ok;
}
