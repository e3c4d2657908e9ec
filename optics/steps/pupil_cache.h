/* What inspection works out from the pupil alone. It stays warm for as long as the mask is steady.
 */
#pragma once

#include "optics/fit/part.h"

struct pupil_cache {
    struct cache_entry entry;
    struct extent window;

    struct bitmask *holes, *solid; /* the small holes, and the pupil with them */
    size_t hole_pixels;

    /* With a window, holes of up to half its area count as small. */
    struct bitmask *centres; /* of the windows that lie within `solid` */
    size_t covered;          /* the pupil's pixels in one of them */

    /* With none. Its depths are yet to be measured. */
    struct taper taper;
};

/* Of the inspector's fit. A window of zeros is none. NULL on failure. */
struct pupil_cache *pupil_cache_get(const struct analysis *analysis, struct extent window,
                                    struct error *err);

/* Accepts NULL. */
void pupil_cache_release(const struct analysis *analysis, struct pupil_cache *cached);

/* How many of the pupil's pixels lie in a window with one of these centres, which it spoils. */
size_t window_coverage(const struct analysis *analysis, struct bitmask *centres,
                       struct extent window);
