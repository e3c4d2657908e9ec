#include "optics/fit/pupil_moments.h"

#include <stdlib.h>

struct disc_key {
    struct circle disc;
    int width, height, degree;
};

/* The moments of every pixel of a frame that lies in a working disc. */
struct whole_disc {
    struct cache_entry entry;
    struct disc_key key;
    double moments[];
};

static bool whole_disc_matches(const void *entry, const void *wanted)
{
    const struct disc_key *a = &((const struct whole_disc *)entry)->key, *b = wanted;
    return a->width == b->width && a->height == b->height && a->degree == b->degree &&
           circles_equal(&a->disc, &b->disc);
}

static const struct cache_kind whole_disc_kind = {whole_disc_matches, free};

/* The caller releases it. */
static struct whole_disc *whole_disc_get(const struct workspace *ws, const struct disc_key *key,
                                         struct error *err)
{
    struct whole_disc *found = cache_find(ws->cache, &whole_disc_kind, key->degree, key);
    if (found)
        return found;

    size_t bytes = sizeof(struct whole_disc) + harmonics_count(key->degree) * sizeof(double);
    struct whole_disc *whole = malloc(bytes);
    struct bitmask *mask = bitmask_new(key->width, key->height);
    struct pass_args args = {mask, key->disc, .missing = true};
    bool ok = whole && mask
                  ? ws->backend->fit.mask_moments(ws->lane, &args, key->degree, whole->moments, err)
                  : error_no_memory(err);
    free(mask);
    if (!ok) {
        free(whole);
        return NULL;
    }
    whole->entry =
        (struct cache_entry){.kind = &whole_disc_kind, .hash = key->degree, .bytes = bytes};
    whole->key = *key;
    cache_add(ws->cache, whole);
    return whole;
}

/*
 * Real masks change every frame, but in few pixels. Kernels skip empty stretches, so the whole
 * disc's moments less those of the missing pixels cost little. The route depends on this mask
 * alone, never on what is cached, so the bits of the result do too.
 */
static struct pass_args args_of(const struct workspace *ws, const struct pupil *pupil,
                                const struct circle *disc)
{
    const struct bitmask *mask = &pupil->mask->bits;
    double room = fmin(circle_area(disc), (double)mask->width * mask->height);
    bool on_grid = !ws->backend->cloud.places;
    return (struct pass_args){mask, *disc, .missing = on_grid && 2 * (double)pupil->pixels >= room};
}

bool pupil_moments_prefetch(const struct workspace *ws, const struct pupil *pupil,
                            const struct circle *disc, int degree, struct error *err)
{
    struct pass_args args = args_of(ws, pupil, disc);
    return ws->backend->fit.prefetch(ws->lane, NEXT_MASK_MOMENTS, &args, degree, err);
}

bool pupil_moments(const struct workspace *ws, const struct pupil *pupil, const struct circle *disc,
                   int degree, double *moments, struct error *err)
{
    struct pass_args args = args_of(ws, pupil, disc);
    bool ok = ws->backend->fit.mask_moments(ws->lane, &args, degree, moments, err);
    if (!ok || !args.missing)
        return ok;

    struct disc_key key = {*disc, pupil->mask->bits.width, pupil->mask->bits.height, degree};
    struct whole_disc *whole = whole_disc_get(ws, &key, err);
    if (!whole)
        return false;
    for (int i = 0; i < harmonics_count(degree); i++)
        moments[i] = whole->moments[i] - moments[i];
    cache_release(whole);
    return true;
}
