#include "optics/steps/pupil_cache.h"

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
    mask_release(cached->holes);
    mask_release(cached->solid);
    mask_release(cached->centres);
    free(cached);
}

static const struct cache_kind cached_kind = {cached_matches, cached_destroy};

bool window_coverage(const struct analysis *analysis, struct mask *centres, struct extent window,
                     double *share, struct error *err)
{
    const struct workspace *ws = analysis->ws;
    struct mask *boxes = mask_hold(centres);
    bool ok = mask_cover_boxes(ws, &boxes, window, err) &&
              mask_combine(ws, &boxes, IN_BOTH, fit_pupil(ws)->mask, err) &&
              mask_measure(ws, boxes, err);
    *share = (double)boxes->pixels / (double)analysis->fit->pixels;
    mask_release(boxes);
    return ok;
}

static bool examine_pupil(const struct analysis *analysis, struct pupil_cache *cached,
                          struct error *err)
{
    const struct workspace *ws = analysis->ws;
    struct extent window = cached->window;
    double most = fmax(fmax(SMALL_HOLE_SHARE * (double)analysis->fit->pixels, SMALL_HOLE_PIXELS),
                       window.width * window.height / 2.0);
    cached->holes = mask_hold(fit_pupil(ws)->mask);
    cached->solid = mask_hold(cached->holes);
    if (!mask_find_holes(ws, &cached->holes, (size_t)most, err) ||
        !mask_combine(ws, &cached->solid, IN_EITHER, cached->holes, err) ||
        !mask_measure(ws, cached->solid, err))
        return false;
    cached->hole_pixels = cached->solid->pixels - fit_pupil(ws)->pixels;
    if (window.width == 0)
        return taper_place(ws, cached->solid, analysis->grid->aspect, &cached->taper, err);
    cached->centres = mask_hold(cached->solid);
    return mask_keep_centres(ws, &cached->centres, window, err) &&
           window_coverage(analysis, cached->centres, window, &cached->coverage, err);
}

/* The masks then lie on the host, where the taper's shape is cheap to choose once for all. */
static bool prepare_to_share(const struct workspace *ws, struct pupil_cache *cached,
                             struct error *err)
{
    return mask_share(ws, &cached->holes, err) && mask_share(ws, &cached->solid, err) &&
           (cached->centres ? mask_share(ws, &cached->centres, err)
                            : taper_choose_shape(ws, cached->solid, &cached->taper, err));
}

struct pupil_cache *pupil_cache_get(const struct analysis *analysis, struct extent window,
                                    struct error *err)
{
    const struct workspace *ws = analysis->ws;
    const struct pupil *pupil = fit_pupil(ws);
    struct pupil_cache wanted = {{.kind = &cached_kind,
                                  .hash = pupil->serial,
                                  .bytes = 3 * bitmask_bytes(&pupil->mask->bits)},
                                 .window = window};
    struct pupil_cache *found = cache_find(ws->cache, &cached_kind, pupil->serial, &wanted);
    if (found)
        return found;
    struct pupil_cache *cached = alloc_zeroed(sizeof *cached, err);
    if (!cached)
        return NULL;
    *cached = wanted;
    if (!examine_pupil(analysis, cached, err) ||
        (fit_is_cached(ws) && !prepare_to_share(ws, cached, err))) {
        cached_destroy(cached);
        return NULL;
    }
    (fit_is_cached(ws) ? cache_add : cache_pass_over)(ws->cache, cached);
    return cached;
}

bool pupil_cache_fill(const struct workspace *ws, const struct pupil_cache *cached,
                      const struct patch *image, struct error *err)
{
    return cached->hole_pixels == 0 || ws->image->fill(ws, image, cached->holes, err);
}
