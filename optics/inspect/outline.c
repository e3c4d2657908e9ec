#include "optics/inspect/outline.h"

#include "optics/inspect/taper.h"
#include "optics/islands.h"
#include "optics/morphology.h"

#include <stdlib.h>

/* A small hole has up to this share of the part's pixels, or up to this many. */
#define SMALL_HOLE_SHARE 0.001
#define SMALL_HOLE_PIXELS 16

/* The hash is the serial of the pupil. */
static bool outline_matches(const struct cache_entry *entry, const void *wanted)
{
    const struct outline *a = CONTAINER_OF(entry, const struct outline, entry), *b = wanted;
    return a->window.width == b->window.width && a->window.height == b->window.height;
}

static void outline_destroy(struct cache_entry *entry)
{
    struct outline *outline = CONTAINER_OF(entry, struct outline, entry);
    free(outline->holes);
    free(outline->solid);
    free(outline->centres);
    free(outline);
}

static const struct cache_kind outline_kind = {outline_matches, outline_destroy};

size_t outline_coverage(const struct inspector *inspector, struct bitmask *centres,
                        struct extent window)
{
    bitmask_cover_boxes(centres, window.width, window.height);
    bitmask_intersect(centres, fitter_pupil(inspector->fitter));
    return bitmask_count(centres);
}

/* False when memory runs out. */
static bool trace(const struct inspector *inspector, struct outline *outline)
{
    const struct bitmask *pupil = fitter_pupil(inspector->fitter);
    struct extent window = outline->window;
    double most = fmax(fmax(SMALL_HOLE_SHARE * (double)inspector->fit->pixels, SMALL_HOLE_PIXELS),
                       window.width * window.height / 2.0);
    if (!(outline->holes = islands_small_holes(pupil, (size_t)most)) ||
        !(outline->solid = bitmask_copy(pupil)))
        return false;
    outline->hole_pixels = bitmask_count(outline->holes);
    bitmask_unite(outline->solid, outline->holes);
    if (window.width == 0)
        return taper_choose(outline->solid, inspector->fit->pixels + outline->hole_pixels,
                            inspector->state->aspect, &outline->taper);
    if (!(outline->centres = bitmask_copy(outline->solid)))
        return false;
    bitmask_keep_centres(outline->centres, window.width, window.height);
    struct bitmask *boxes = bitmask_copy(outline->centres);
    if (!boxes)
        return false;
    outline->covered = outline_coverage(inspector, boxes, window);
    free(boxes);
    return true;
}

struct outline *outline_get(const struct inspector *inspector, struct extent window,
                            struct error *err)
{
    const struct bitmask *pupil = fitter_pupil(inspector->fitter);
    struct cache *cache = inspector->shop.engine->cache;
    struct outline wanted = {
        {.kind = &outline_kind, .hash = pupil->serial, .bytes = 3 * bitmask_bytes(pupil)},
        .window = window};
    struct cache_entry *found = cache_find(cache, &outline_kind, pupil->serial, &wanted);
    if (found)
        return CONTAINER_OF(found, struct outline, entry);
    struct outline *outline = malloc(sizeof *outline);
    if (outline) {
        *outline = wanted;
        if (trace(inspector, outline)) {
            cache_add(cache, &outline->entry);
            return outline;
        }
        outline_destroy(&outline->entry);
    }
    error_no_memory(err);
    return NULL;
}

void outline_release(const struct inspector *inspector, struct outline *outline)
{
    if (outline)
        cache_release(inspector->shop.engine->cache, &outline->entry);
}
