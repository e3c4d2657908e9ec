#include "optics/fit/plan.h"

#include "optics/fit/mode_checks.h"
#include "optics/fit/pupil_moments.h"
#include "optics/pupil/outline_doubts.h"

#include <stdlib.h>
#include <string.h>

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
