#include "optics/steps/pupil_cache.h"

#include "optics/map/morphology.h"
#include "optics/steps/taper.h"

#include <stdlib.h>

/* A small hole has up to this share of the part's pixels, or up to this many. */
#define SMALL_HOLE_SHARE 0.001
#define SMALL_HOLE_PIXELS 16

/* The hash is the serial of the pupil. */
static bool cached_matches(const void *entry, const void *wanted)
{
    const struct pupil_cache *a = entry, *b = wanted;
    return a->window.width == b->window.width && a->window.height == b->window.height;
}

static void cached_destroy(void *entry)
{
    struct pupil_cache *cached = entry;
    free(cached->holes);
    free(cached->solid);
    free(cached->centres);
    free(cached);
}

static const struct cache_kind cached_kind = {cached_matches, cached_destroy};

bool window_coverage(const struct analysis *analysis, const struct bitmask *centres,
                     struct extent window, double *share, struct error *err)
{
    struct bitmask *boxes = bitmask_copy(centres);
    if (!boxes)
        return error_no_memory(err);
    bitmask_cover_boxes(boxes, window.width, window.height);
    bitmask_intersect(boxes, fit_pupil(analysis->ws)->mask);
    *share = (double)bitmask_count(boxes) / (double)analysis->fit->pixels;
    free(boxes);
    return true;
}

static bool examine_pupil(const struct analysis *analysis, struct pupil_cache *cached,
                          struct error *err)
{
    const struct bitmask *pupil = fit_pupil(analysis->ws)->mask;
    struct extent window = cached->window;
    double most = fmax(fmax(SMALL_HOLE_SHARE * (double)analysis->fit->pixels, SMALL_HOLE_PIXELS),
                       window.width * window.height / 2.0);
    if (!(cached->holes = islands_small_holes(pupil, (size_t)most)) ||
        !(cached->solid = bitmask_copy(pupil)))
        return error_no_memory(err);
    cached->hole_pixels = bitmask_count(cached->holes);
    bitmask_unite(cached->solid, cached->holes);
    if (window.width == 0)
        return taper_choose(cached->solid, analysis->fit->pixels + cached->hole_pixels,
                            analysis->grid->aspect, &cached->taper) ||
               error_no_memory(err);
    if (!(cached->centres = bitmask_copy(cached->solid)))
        return error_no_memory(err);
    bitmask_keep_centres(cached->centres, window.width, window.height);
    return window_coverage(analysis, cached->centres, window, &cached->coverage, err);
}

struct pupil_cache *pupil_cache_get(const struct analysis *analysis, struct extent window,
                                    struct error *err)
{
    const struct bitmask *pupil = fit_pupil(analysis->ws)->mask;
    struct cache *cache = analysis->ws->cache;
    struct pupil_cache wanted = {
        {.kind = &cached_kind, .hash = pupil->serial, .bytes = 3 * bitmask_bytes(pupil)},
        .window = window};
    struct pupil_cache *found = cache_find(cache, &cached_kind, pupil->serial, &wanted);
    if (found)
        return found;
    struct pupil_cache *cached = alloc_zeroed(sizeof *cached, err);
    if (!cached)
        return NULL;
    *cached = wanted;
    if (!examine_pupil(analysis, cached, err)) {
        cached_destroy(cached);
        return NULL;
    }
    cache_add(cache, cached);
    return cached;
}
