/* The second half of making a plan: its matrices, and how many terms they can carry. */
#include "optics/fit/plan.h"

#include "optics/base/cancel.h"
#include "optics/fit/dense.h"
#include "optics/fit/gram.h"
#include "optics/fit/mode_checks.h"
#include "optics/fit/pupil_moments.h"

#include <stdlib.h>
#include <string.h>

/*
 * Annular and Legendre terms grow large off the part, but within the working disc, and the rounding
 * of the moments with them. This bounds that growth times the condition.
 */
#define MOST_STRAIN 5e4

/* How many of the first terms stay within a magnitude on the working disc. */
static int count_within(const struct plan *plan, int count, double most)
{
    for (int i = 0; i < count; i++)
        if (!(plan->expansion.terms[i].reach <= most))
            return i;
    return count;
}

/* Shortens an assessed solver to the terms that can be fitted accurately, within a condition. */
static bool shorten(const struct plan *plan, struct solver *solver, const double *gram,
                    double condition)
{
    int size = plan->size;
    if (!solver_shorten(solver, gram, size, condition))
        return false;
    while (plan->list.domain.family != FAMILY_CIRCULAR &&
           count_within(plan, solver->count, MOST_STRAIN / solver->condition) < solver->count) {
        /* A whole order at a time, since the first of an order to fail hardly differs from it. */
        int order = bases[plan->spec.basis].order(
            min_int(solver->count - 1, count_within(plan, solver->count, MOST_STRAIN)));
        solver->count = harmonics_count(order - 1);
        if (!solver_assess(solver, gram, size))
            return false;
    }
    return true;
}

static bool choose_term_count(struct plan *plan, const double *gram, struct error *err)
{
    struct solver *fit = &plan->fit;
    size_t pixels = plan->pupil.pixels;
    if (!shorten(plan, fit, gram, CONDITION_DOUBTFUL))
        return error_no_memory(err);
    if (fit->count < TERMS_LEAST_AUTO)
        return error_set(err, pixels < TERMS_LEAST_AUTO ? ERR_TOO_FEW_PIXELS : ERR_ILL_CONDITIONED,
                         "the %zu pixels that take part cannot carry even the 3 terms of a plane: "
                         "they lie along one line, or in a small part of the circle",
                         pixels);
    if (fit->count < TERMS_DEFAULT)
        warning_add(&plan->warnings, WARN_TERMS_REDUCED,
                    "the pixels that take part carry only %d of the usual %d terms within a "
                    "condition of %g",
                    fit->count, TERMS_DEFAULT, CONDITION_DOUBTFUL);
    return true;
}

static bool check_term_count(struct plan *plan, const double *gram, struct error *err)
{
    const struct solver *fit = &plan->fit;
    size_t pixels = plan->pupil.pixels;
    bool strained = plan->list.domain.family != FAMILY_CIRCULAR &&
                    count_within(plan, fit->count, MOST_STRAIN / fit->condition) < fit->count;
    if (fit->condition <= CONDITION_DOUBTFUL && !strained)
        return true;
    const char *also = plan->removal.condition <= CONDITION_REFUSED ? "" : ", with fewer in remove";
    struct solver sound = *fit;
    if (!shorten(plan, &sound, gram, CONDITION_DOUBTFUL))
        return error_no_memory(err);
    if (pixels < (size_t)fit->count)
        return error_set(err, ERR_TOO_FEW_PIXELS,
                         "%zu pixels take part, too few for %d terms; terms=%d would work%s",
                         pixels, fit->count, sound.count, also);
    if (strained)
        return error_set(err, ERR_ILL_CONDITIONED,
                         "%d %s terms cannot be fitted accurately on the %zu pixels that take "
                         "part; terms=%d would work%s",
                         fit->count, bases[plan->spec.basis].name, pixels, sound.count, also);
    if (!(fit->condition <= CONDITION_REFUSED))
        return error_set(
            err, ERR_ILL_CONDITIONED,
            "the %zu pixels that take part cannot tell %d terms apart: the condition is "
            "above %g; terms=%d would work%s",
            pixels, fit->count, CONDITION_REFUSED, sound.count, also);
    warning_add(&plan->warnings, WARN_ILL_CONDITIONED,
                "%d terms have a condition of %.0f on these pixels, which magnifies noise in the "
                "coefficients; terms=%d stays within %g",
                fit->count, fit->condition, sound.count, CONDITION_DOUBTFUL);
    return true;
}

/* With fewer, waking a helper takes longer than the factor does. */
enum { TERMS_FOR_A_HELPER = 200 };

/* The fit is factored beside its assessment, since most often all of its terms will stay. */
struct first_try {
    struct plan *plan;
    bool assessed;
};

static void assess_or_factor(void *context, int index)
{
    struct first_try *attempt = context;
    struct plan *plan = attempt->plan;
    if (index == 0)
        attempt->assessed = solver_assess(&plan->fit, plan->gram, plan->size);
    else
        solver_factor(&plan->fit, plan->gram, plan->size); /* factor_fit mends a failure */
}

static bool factor_fit(struct plan *plan, int tried)
{
    struct solver *fit = &plan->fit;
    if (fit->factor && fit->count == tried)
        return true;
    free(fit->factor);
    fit->factor = NULL;
    return solver_factor(fit, plan->gram, plan->size);
}

static bool prepare_solvers(struct plan *plan, struct parallel *helpers, struct error *err)
{
    const double *gram = plan->gram;
    if (plan->spec.open_ended)
        plan->fit.count = 0;
    int size = plan->size, tried = plan->fit.count;
    struct first_try attempt = {plan, false};
    parallel_for(helpers, tried >= TERMS_FOR_A_HELPER, 2, assess_or_factor, &attempt);
    if (!attempt.assessed || !solver_assess(&plan->removal, gram, size))
        return error_no_memory(err);
    plan->too_coarse = plan->spec.single && !(plan->fit.condition <= DENSE_SINGLE_CONDITION &&
                                              plan->removal.condition <= DENSE_SINGLE_CONDITION);
    if (plan->too_coarse)
        return true;
    if (!(plan->spec.modes.stack           ? modes_check_independent
          : plan->spec.terms == TERMS_AUTO ? choose_term_count
                                           : check_term_count)(plan, gram, err))
        return false;
    if (!(plan->removal.condition <= CONDITION_REFUSED))
        return error_set(err, ERR_ILL_CONDITIONED,
                         "the %zu pixels that take part cannot tell apart the %d terms that remove "
                         "names: the condition is above %g; remove fewer",
                         plan->pupil.pixels, plan->removal.count, CONDITION_REFUSED);
    memcpy(plan->means, gram, size * sizeof *gram); /* piston's row */
    return (factor_fit(plan, tried) && solver_factor(&plan->removal, gram, size) &&
            solver_assess(&plan->sphere, gram, size) &&
            (!(plan->sphere.condition <= CONDITION_DOUBTFUL) ||
             solver_factor(&plan->sphere, gram, size))) ||
           error_no_memory(err);
}

static size_t plan_bytes(const struct plan *plan)
{
    size_t doubles = (size_t)plan->list.count * harmonics_count(plan->degree) +
                     (size_t)plan->size * plan->size * (plan->spec.method == METHOD_DENSE ? 2 : 1);
    return sizeof *plan + 2 * bitmask_bytes(&plan->pupil.mask->bits) + doubles * sizeof(double);
}

static bool gram_by_moments(const struct workspace *ws, struct plan *plan, struct error *err)
{
    double moments[HARMONICS_MAX_COUNT];
    return pupil_moments(ws, &plan->pupil, &plan->disc, 2 * plan->degree, moments, err) &&
           gram_matrix(&plan->list, &plan->expansion, moments, plan->pupil.pixels,
                       ws->backend->helpers, plan->gram, err);
}

/*
 * glibc gives free memory back to the kernel once there is twice as much as in the largest block
 * yet freed. A plan's several matrices pass that limit, so each new mask would fault all their
 * pages in again, 5000 of them at 861 terms. Freeing one untouched block as large as three raises
 * it.
 */
static void keep_pages_between_plans(const struct plan *plan)
{
    void *volatile untouched =
        malloc(3 * sizeof(double) * plan->size * harmonics_count(plan->degree));
    free(untouched);
}

bool plan_finish(struct plan *plan, const struct workspace *ws, struct error *err)
{
    bool dense = plan->spec.method == METHOD_DENSE;
    keep_pages_between_plans(plan);
    plan->gram = malloc(sizeof *plan->gram * plan->size * plan->size);
    if (!plan->gram || !expansion_make(&plan->expansion, &plan->list, &plan->pupil.circle,
                                       &plan->disc, plan->degree))
        return error_no_memory(err);
    plan->entry.bytes = plan_bytes(plan);
    double start = monotonic_ms();
    bool ok = cancel_check(err) &&
              (dense ? dense_gram(ws, plan, plan->gram, err) : gram_by_moments(ws, plan, err)) &&
              cancel_check(err) && prepare_solvers(plan, ws->backend->helpers, err);
    plan->spent.solve_ms = monotonic_ms() - start - plan->spent.basis_ms;
    plan->spec.modes.stack = NULL; /* the stack is borrowed, and the plan outlives it */
    if (!dense && !plan->spec.open_ended) {
        free(plan->gram);
        plan->gram = NULL;
    }
    return ok;
}
