/* What filters and metrics work out from the pupil alone: its holes, its windows and its taper.
 * It stays warm for as long as the mask is steady. */
#pragma once

#include "optics/fit/part.h"

struct pupil_cache {
    struct cache_entry entry;
    struct extent window;

    struct bitmask *holes, *solid; /* the small holes, and the pupil with them */
    size_t hole_pixels;

    /* With a window, holes of up to half its area count as small. */
    struct bitmask *centres; /* of the windows that lie within `solid` */
    double coverage;         /* the share of the pupil that lies in one of them */

    /* With no window. The taper's depths are yet to be measured. */
    struct taper taper;
};

/* For the pupil of the analysis's fit. A window of zeros is none. NULL on failure. */
struct pupil_cache *pupil_cache_get(const struct analysis *analysis, struct extent window,
                                    struct error *err);

/* The share of the pupil's pixels that lie in a window with one of these centres. */
bool window_coverage(const struct analysis *analysis, const struct bitmask *centres,
                     struct extent window, double *share, struct error *err);
