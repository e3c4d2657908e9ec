/* What filters and metrics work out from the pupil alone: its holes, its windows and its taper.
 * It stays warm for as long as the mask is steady. */
#pragma once

#include "optics/fit/part.h"

struct pupil_cache {
    struct cache_entry entry;
    struct extent window;

    struct mask *holes, *solid; /* the small holes; and the pupil with them, measured */
    size_t hole_pixels;

    /* With a window, holes of up to half its area count as small. */
    struct mask *centres; /* of the windows that lie within `solid` */
    double coverage;      /* the share of the pupil that lies in one of them */

    /* With no window. Unless the entry is shared, the taper's shape is yet to be chosen. */
    struct taper taper;
};

/* For the pupil of the analysis's fit. A window of zeros is none. NULL on failure. */
struct pupil_cache *pupil_cache_get(const struct analysis *analysis, struct extent window,
                                    struct error *err);

/* The share of the pupil's pixels that lie in a window with one of these centres. */
bool window_coverage(const struct analysis *analysis, struct mask *centres, struct extent window,
                     double *share, struct error *err);

/* Fills the small holes of an image of the pupil. */
bool pupil_cache_fill(const struct workspace *ws, const struct pupil_cache *cached,
                      const struct patch *image, struct error *err);
