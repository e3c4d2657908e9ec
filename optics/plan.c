#include "optics/plan.h"

#include "optics/gram.h"

#include <stdlib.h>
#include <string.h>

struct plan_key {
    const struct bitmask *valid;
    const struct plan_spec *spec;
};

bool plan_spec_equal(const struct plan_spec *a, const struct plan_spec *b)
{
    return a->basis == b->basis && a->terms == b->terms && a->remove == b->remove &&
           pupil_spec_equal(&a->pupil, &b->pupil);
}

static bool plan_matches(const struct cache_entry *entry, const void *wanted)
{
    const struct plan *plan = CONTAINER_OF(entry, const struct plan, entry);
    const struct plan_key *key = wanted;
    return plan_spec_equal(&plan->spec, key->spec) && bitmask_equal(plan->valid, key->valid);
}

static void plan_destroy(struct cache_entry *entry)
{
    struct plan *plan = CONTAINER_OF(entry, struct plan, entry);
    free(plan->valid);
    free(plan->pupil.mask);
    free(plan->rule);
    free(plan->at_nodes);
    free(plan->fit.factor);
    free(plan->removal.factor);
    free(plan);
}

static const struct cache_kind plan_kind = {plan_matches, plan_destroy};

/* The term's position in the plan, which gains it if need be. */
static int include_term(struct plan *plan, struct term term)
{
    for (int i = 0; i < plan->term_count; i++)
        if (plan->terms[i].n == term.n && plan->terms[i].m == term.m)
            return i;
    plan->terms[plan->term_count] = term;
    return plan->term_count++;
}

static void list_terms(struct plan *plan)
{
    const struct plan_spec *spec = &plan->spec;
    plan->term_count = plan->fit.count = spec->terms == TERMS_AUTO ? TERMS_DEFAULT : spec->terms;
    /* Never less, so that `remove` has no say in how the coefficients are rounded. */
    plan->degree = ABERRATION_MAX_ORDER;
    for (int i = 0; i < plan->term_count; i++) {
        plan->terms[i] = bases[spec->basis].term(i);
        plan->fit.terms[i] = i;
        plan->degree = max_int(plan->degree, plan->terms[i].n);
    }
    struct solver *removal = &plan->removal;
    for (int i = 0; i < ABERRATION_COUNT; i++) {
        struct term cosine = aberrations[i].term;
        int pair[] = {include_term(plan, cosine),
                      include_term(plan, (struct term){cosine.n, -cosine.m})};
        for (int j = 0; spec->remove >> i & 1 && j < (cosine.m ? 2 : 1); j++)
            removal->terms[removal->count++] = pair[j];
    }
}

static bool choose_term_count(struct plan *plan, const double *gram, struct error *err)
{
    struct solver *fit = &plan->fit;
    size_t pixels = plan->pupil.pixels;
    if (!solver_shorten(fit, gram, plan->term_count, CONDITION_DOUBTFUL))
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
    if (fit->condition <= CONDITION_DOUBTFUL)
        return true;
    const char *also = plan->removal.condition <= CONDITION_REFUSED ? "" : ", with fewer in remove";
    struct solver sound = *fit;
    if (!solver_shorten(&sound, gram, plan->term_count, CONDITION_DOUBTFUL))
        return error_no_memory(err);
    if (pixels < (size_t)fit->count)
        return error_set(err, ERR_TOO_FEW_PIXELS,
                         "%zu pixels take part, too few for %d terms; terms=%d would work%s",
                         pixels, fit->count, sound.count, also);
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
    int size = plan->term_count;
    if (!solver_assess(&plan->fit, gram, size) || !solver_assess(&plan->removal, gram, size))
        return error_no_memory(err);
    if (!(plan->spec.terms == TERMS_AUTO ? choose_term_count : check_term_count)(plan, gram, err))
        return false;
    if (!(plan->removal.condition <= CONDITION_REFUSED))
        return error_set(err, ERR_ILL_CONDITIONED,
                         "the %zu pixels that take part cannot tell apart the %d terms that remove "
                         "names: the condition is above %g; remove fewer",
                         plan->pupil.pixels, plan->removal.count, CONDITION_REFUSED);
    memcpy(plan->means, gram, size * sizeof *gram); /* piston's row */
    return (solver_factor(&plan->fit, gram, size) && solver_factor(&plan->removal, gram, size)) ||
           error_no_memory(err);
}

/* False when memory runs out. */
static bool tabulate_terms(struct plan *plan)
{
    plan->rule = quadrature_new(plan->degree);
    if (!plan->rule)
        return false;
    int nodes = plan->rule->count;
    plan->at_nodes = malloc(sizeof(double) * plan->term_count * nodes);
    if (!plan->at_nodes)
        return false;
    double x[PLAN_MAX_NODES], y[PLAN_MAX_NODES];
    quadrature_place(plan->rule, &plan->disc, &plan->pupil.circle, 0, nodes, x, y);
    zernike_evaluate(plan->terms, plan->term_count, x, y, nodes, plan->at_nodes);
    return true;
}

static bool plan_build(struct plan *plan, const struct engine *engine, const struct bitmask *valid,
                       struct error *err)
{
    if (!pupil_find(&plan->pupil, valid, &plan->spec.pupil, &plan->warnings, err))
        return false;
    list_terms(plan);
    plan->disc = harmonics_disc(&plan->pupil.circle, plan->degree);
    plan->valid = bitmask_copy(valid);

    int size = plan->term_count;
    double *gram = malloc(sizeof *gram * size * size);
    bool ok = gram && plan->valid && tabulate_terms(plan)
                  ? gram_matrix(engine, &plan->pupil, &plan->disc, plan->degree, plan->terms, size,
                                gram, err) &&
                        prepare_solvers(plan, gram, err)
                  : error_no_memory(err);
    free(gram);
    return ok;
}

struct plan *plan_get(const struct engine *engine, const struct bitmask *valid,
                      const struct plan_spec *spec, bool *warm, struct error *err)
{
    uint64_t hash = bitmask_hash(valid);
    struct plan_key key = {valid, spec};
    struct cache_entry *found = cache_find(engine->cache, &plan_kind, hash, &key);
    *warm = found != NULL;
    if (found)
        return CONTAINER_OF(found, struct plan, entry);

    struct plan *plan = calloc(1, sizeof *plan);
    if (!plan) {
        error_no_memory(err);
        return NULL;
    }
    plan->spec = *spec;
    if (!plan_build(plan, engine, valid, err)) {
        plan_destroy(&plan->entry);
        return NULL;
    }
    size_t doubles = (size_t)(plan->term_count + 1) * plan->rule->count +
                     (size_t)plan->fit.count * plan->fit.count;
    plan->entry.kind = &plan_kind;
    plan->entry.hash = hash;
    plan->entry.bytes = sizeof *plan + 2 * bitmask_bytes(valid) + doubles * sizeof(double);
    cache_add(engine->cache, &plan->entry);
    return plan;
}

void plan_release(const struct engine *engine, struct plan *plan)
{
    if (plan)
        cache_release(engine->cache, &plan->entry);
}
