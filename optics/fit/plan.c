#include "optics/fit/plan.h"

#include "optics/fit/mode_checks.h"
#include "optics/pupil/outline_doubts.h"

#include <stdlib.h>
#include <string.h>

bool plan_spec_equal(const struct plan_spec *a, const struct plan_spec *b)
{
    return a->basis == b->basis && a->terms == b->terms && a->remove == b->remove &&
           a->most_terms == b->most_terms && a->open_ended == b->open_ended &&
           a->method == b->method && a->single == b->single &&
           a->modes.zernike_terms == b->modes.zernike_terms &&
           strcmp(a->modes.id, b->modes.id) == 0 && pupil_spec_equal(&a->pupil, &b->pupil);
}

/* The hash is the valid mask's. */
static bool plan_matches(const void *entry, const void *spec)
{
    return plan_spec_equal(&((const struct plan *)entry)->spec, spec);
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    mask_release(plan->valid);
    mask_release(plan->pupil.mask);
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
static bool place_terms(struct plan *plan, const struct workspace *ws, struct error *err)
{
    const struct pupil *pupil = &plan->pupil;
    const struct pupil_spec *spec = &plan->spec.pupil;
    struct domain *domain = &plan->list.domain;
    struct circle circle = pupil->circle, snug = circle;
    if (domain->family == FAMILY_ANNULAR) {
        double hole = 0;
        if (spec->obscuration == 0 && !mask_hole_radius(ws, pupil->mask, &circle, &hole, err))
            return false;
        domain->ratio = spec->obscuration > 0 ? pupil->inner_share : hole / circle.radius;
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
        if (!mask_enclosing_circle(pupil->mask, across / down, &snug, err))
            return false;
    }
    plan->disc = harmonics_disc(&snug, plan->degree);
    bool ringed = domain->family == FAMILY_ANNULAR;
    return domain->family == FAMILY_CIRCULAR || (ringed && spec->obscuration > 0) ||
           doubt_stray_bounds(ws, pupil->mask, ringed ? &circle : NULL, &plan->warnings, err);
}

static bool lay_out(struct plan *plan, const struct workspace *ws, struct error *err)
{
    const struct modes *stack = plan->spec.modes.stack;
    const struct bitmask *pixels;
    if (!(ws->backend->cloud.places ? cloud_pupil_find : pupil_find)(
            ws, &plan->pupil, plan->valid, &plan->spec.pupil, &plan->warnings, err))
        return false;
    list_terms(plan);
    return (!stack || ((pixels = mask_fetch(ws, plan->pupil.mask, err)) &&
                       modes_cover(stack, plan->size - plan->list.count, pixels, err))) &&
           place_terms(plan, ws, err);
}

struct plan *plan_begin(const struct workspace *ws, struct mask *valid,
                        const struct plan_spec *spec, struct error *err)
{
    struct plan *plan = alloc_zeroed(sizeof *plan, err);
    if (!plan)
        return NULL;
    plan->spec = *spec;
    plan->valid = mask_hold(valid);
    if (lay_out(plan, ws, err))
        return plan;
    plan_free(plan);
    return NULL;
}

bool plan_share_masks(struct plan *plan, const struct workspace *ws, struct error *err)
{
    struct mask **pupil = &plan->pupil.mask;
    bool are_one = *pupil == plan->valid;
    if (!mask_share(ws, &plan->valid, err))
        return false;
    if (are_one) {
        mask_release(*pupil);
        *pupil = mask_hold(plan->valid);
    }
    return mask_share(ws, pupil, err);
}

bool plan_share(struct plan *plan, const struct workspace *ws, struct error *err)
{
    if (!plan_share_masks(plan, ws, err))
        return false;
    plan->shared = true;
    plan->entry.kind = &plan_kind;
    plan->entry.hash = plan->valid->hash;
    cache_add(ws->cache, plan);
    return true;
}

bool plan_find(const struct workspace *ws, struct mask *valid, const struct plan_spec *spec,
               struct plan **found, struct error *err)
{
    struct plan *plan = cache_find(ws->cache, &plan_kind, valid->hash, spec);
    bool equal = false, ok = !plan || mask_compare(ws, plan->valid, valid, &equal, err);
    if (!equal)
        cache_release(plan);
    *found = equal ? plan : NULL;
    return ok;
}

void plan_release(struct plan *plan)
{
    if (plan && plan->shared)
        cache_release(plan);
    else
        plan_free(plan);
}
