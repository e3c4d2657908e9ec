#include "optics/fit/plan.h"

#include "optics/base/cancel.h"
#include "optics/fit/dense.h"
#include "optics/fit/gram.h"
#include "optics/fit/mode_checks.h"
#include "optics/fit/pupil_moments.h"
#include "optics/pupil/outline_doubts.h"

#include <stdlib.h>
#include <string.h>

/*
 * Annular and Legendre terms grow large off the part, but within the working disc, and the rounding
 * of the moments with them. This bounds that growth times the condition.
 */
#define MOST_STRAIN 5e4

struct plan_key {
    const struct bitmask *valid;
    const struct plan_spec *spec;
};

bool plan_spec_equal(const struct plan_spec *a, const struct plan_spec *b)
{
    return a->basis == b->basis && a->terms == b->terms && a->remove == b->remove &&
           a->most_terms == b->most_terms && a->open_ended == b->open_ended &&
           a->method == b->method && a->single == b->single &&
           a->modes.zernike_terms == b->modes.zernike_terms &&
           strcmp(a->modes.id, b->modes.id) == 0 && pupil_spec_equal(&a->pupil, &b->pupil);
}

static bool plan_matches(const void *entry, const void *wanted)
{
    const struct plan *plan = entry;
    const struct plan_key *key = wanted;
    return plan_spec_equal(&plan->spec, key->spec) &&
           bitmask_equal(plan->valid ? plan->valid : plan->pupil.mask, key->valid);
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    free(plan->valid);
    free(plan->pupil.mask);
    free(plan->gram);
    free(plan->expansion.rows);
    free(plan->fit.factor);
    free(plan->removal.factor);
    free(plan->sphere.factor);
    free(plan);
}

static void plan_destroy(void *entry)
{
    plan_free(entry);
}

static const struct cache_kind plan_kind = {plan_matches, plan_destroy};

/* A circle polynomial's position in the list, which gains it if need be. */
static int include_term(struct term_list *list, struct term term)
{
    bool shared = list->domain.family == FAMILY_CIRCULAR || term.n == 0;
    for (int i = shared ? 0 : list->own; i < list->count; i++)
        if (list->terms[i].n == term.n && list->terms[i].m == term.m)
            return i;
    list->terms[list->count] = term;
    return list->count++;
}

/* The moments carry every removable term for nothing, but each image takes memory. */
static void list_removable(struct plan *plan)
{
    struct solver *removal = &plan->removal;
    for (int i = 0; i < ABERRATION_COUNT; i++) {
        bool removed = plan->spec.remove >> i & 1;
        struct term term = aberrations[i].term;
        for (int j = 0; j < (term.m ? 2 : 1); j++, term.m = -term.m) {
            if (!removed && plan->spec.method != METHOD_MOMENTS)
                continue;
            int position = include_term(&plan->list, term);
            if (removed)
                removal->terms[removal->count++] = position;
            if (i <= ABERRATION_POWER && plan->spec.method == METHOD_MOMENTS)
                plan->sphere.terms[plan->sphere.count++] = position;
        }
    }
}

static void list_terms(struct plan *plan)
{
    const struct plan_spec *spec = &plan->spec;
    const struct modes *stack = spec->modes.stack;
    struct term_list *list = &plan->list;
    struct solver *fit = &plan->fit;
    list->domain.family = bases[spec->basis].family;
    fit->count = stack                       ? spec->modes.zernike_terms
                 : spec->terms != TERMS_AUTO ? spec->terms
                 : spec->most_terms          ? spec->most_terms
                                             : TERMS_DEFAULT;
    /* A plane that is not fitted with the modes is still looked for in what they leave. */
    list->own = list->count = max_int(fit->count, stack ? TERMS_OF_PLANE : 0);
    /* Never less, so that `remove` has no say in how the coefficients are rounded. */
    plan->degree = ABERRATION_MAX_ORDER;
    for (int i = 0; i < list->own; i++) {
        list->terms[i] = bases[spec->basis].term(i);
        fit->terms[i] = i;
        plan->degree = max_int(plan->degree, list->terms[i].n);
    }
    list_removable(plan);
    plan->size = list->count;
    int modes = !stack ? 0 : spec->terms == TERMS_AUTO ? stack->count : spec->terms;
    for (int i = 0; i < modes; i++)
        fit->terms[fit->count++] = plan->size++;
}

/* Places the basis on the pupil, and the working disc around it. */
static bool place_terms(struct plan *plan, struct error *err)
{
    const struct pupil *pupil = &plan->pupil;
    const struct pupil_spec *spec = &plan->spec.pupil;
    struct domain *domain = &plan->list.domain;
    struct circle circle = pupil->circle, snug = circle;
    if (domain->family == FAMILY_ANNULAR) {
        domain->ratio = spec->obscuration > 0
                            ? pupil->inner_share
                            : circle_hole_radius(&circle, pupil->mask) / circle.radius;
        if (domain->ratio > 0.9999)
            return error_set(err, ERR_ILL_CONDITIONED,
                             "the pixels that take part lie on one circle, and make no annulus");
    } else if (domain->family == FAMILY_LEGENDRE) {
        struct bounds box = pupil->bounds;
        double across = (box.columns.last - box.columns.first) / 2.0,
               down = (box.rows.last - box.rows.first) / 2.0;
        if (across == 0 || down == 0)
            return error_set(err, ERR_ILL_CONDITIONED,
                             "the pixels that take part lie along one line, and make no rectangle");
        domain->x = (box.columns.first + across - circle.cx) / circle.radius;
        domain->y = (circle.cy - box.rows.first - down) * circle.aspect / circle.radius;
        domain->half_width = across / circle.radius;
        domain->half_height = down * circle.aspect / circle.radius;
        /* An ellipse that sees the rectangle as a square leaves the terms least room to grow. */
        if (!circle_enclosing(pupil->mask, across / down, &snug))
            return error_no_memory(err);
    }
    plan->disc = harmonics_disc(&snug, plan->degree);
    bool ringed = domain->family == FAMILY_ANNULAR;
    return domain->family == FAMILY_CIRCULAR || (ringed && spec->obscuration > 0) ||
           doubt_stray_bounds(pupil->mask, ringed ? &circle : NULL, &plan->warnings) ||
           error_no_memory(err);
}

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

static bool prepare_solvers(struct plan *plan, const double *gram, struct error *err)
{
    int size = plan->size;
    if (plan->spec.open_ended)
        plan->fit.count = 0;
    if (!solver_assess(&plan->fit, gram, size) || !solver_assess(&plan->removal, gram, size))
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
    return (solver_factor(&plan->fit, gram, size) && solver_factor(&plan->removal, gram, size) &&
            solver_assess(&plan->sphere, gram, size) &&
            (!(plan->sphere.condition <= CONDITION_DOUBTFUL) ||
             solver_factor(&plan->sphere, gram, size))) ||
           error_no_memory(err);
}

static size_t plan_bytes(const struct plan *plan)
{
    size_t doubles = (size_t)plan->list.count * harmonics_count(plan->degree) +
                     (size_t)plan->size * plan->size * (plan->spec.method == METHOD_DENSE ? 2 : 1);
    return sizeof *plan + 2 * bitmask_bytes(plan->pupil.mask) + doubles * sizeof(double);
}

static bool gram_by_moments(const struct workspace *ws, struct plan *plan, struct error *err)
{
    double moments[HARMONICS_MAX_COUNT];
    return pupil_moments(ws, &plan->pupil, &plan->disc, 2 * plan->degree, moments, err) &&
           (gram_matrix(&plan->expansion, moments, plan->pupil.pixels, plan->gram) ||
            error_no_memory(err));
}

static bool lay_out(struct plan *plan, const struct workspace *ws, const struct bitmask *valid,
                    struct error *err)
{
    const struct modes *stack = plan->spec.modes.stack;
    const struct pupil_spec *spec = &plan->spec.pupil;
    struct cloud cloud = ws->backend->cloud;
    if (!(cloud.places ? cloud_pupil_find(&plan->pupil, cloud, valid, spec, &plan->warnings, err)
                       : pupil_find(&plan->pupil, valid, spec, &plan->warnings, err)))
        return false;
    list_terms(plan);
    return (!stack || modes_cover(stack, plan->size - plan->list.count, plan->pupil.mask, err)) &&
           place_terms(plan, err) &&
           (plan->spec.method == METHOD_DENSE ||
            pupil_moments_prefetch(ws, &plan->pupil, &plan->disc, 2 * plan->degree, err));
}

struct plan *plan_begin(const struct workspace *ws, const struct bitmask *valid,
                        const struct plan_spec *spec, struct error *err)
{
    struct plan *plan = alloc_zeroed(sizeof *plan, err);
    if (!plan)
        return NULL;
    plan->spec = *spec;
    if (lay_out(plan, ws, valid, err))
        return plan;
    plan_free(plan);
    return NULL;
}

bool plan_finish(struct plan *plan, const struct workspace *ws, struct error *err)
{
    bool dense = plan->spec.method == METHOD_DENSE;
    plan->gram = malloc(sizeof *plan->gram * plan->size * plan->size);
    if (!plan->gram || !expansion_make(&plan->expansion, &plan->list, &plan->pupil.circle,
                                       &plan->disc, plan->degree))
        return error_no_memory(err);
    plan->entry.bytes = plan_bytes(plan);
    double start = monotonic_ms();
    bool ok = cancel_check(err) &&
              (dense ? dense_gram(ws, plan, plan->gram, err) : gram_by_moments(ws, plan, err)) &&
              cancel_check(err) && prepare_solvers(plan, plan->gram, err);
    plan->spent.solve_ms = monotonic_ms() - start - plan->spent.basis_ms;
    plan->spec.modes.stack = NULL; /* the stack is borrowed, and the plan outlives it */
    if (!dense && !plan->spec.open_ended) {
        free(plan->gram);
        plan->gram = NULL;
    }
    return ok;
}

bool plan_share(struct plan *plan, const struct workspace *ws, const struct bitmask *valid,
                uint64_t hash, struct error *err)
{
    struct pupil *pupil = &plan->pupil;
    if (!bitmask_detach(&pupil->mask) ||
        (pupil->pixels < pupil->valid_pixels && !(plan->valid = bitmask_copy(valid))))
        return error_no_memory(err);
    plan->shared = true;
    plan->entry.kind = &plan_kind;
    plan->entry.hash = hash;
    cache_add(ws->cache, plan);
    return true;
}

struct plan *plan_find(const struct workspace *ws, const struct bitmask *valid, uint64_t hash,
                       const struct plan_spec *spec)
{
    return cache_find(ws->cache, &plan_kind, hash, &(struct plan_key){valid, spec});
}

void plan_release(struct plan *plan)
{
    if (plan && plan->shared)
        cache_release(plan);
    else
        plan_free(plan);
}
