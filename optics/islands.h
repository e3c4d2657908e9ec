/* A mask's connected regions. Pixels join through their four neighbours. */
#pragma once

#include "optics/bitmask.h"

/* These fail when memory runs out. */

/* Of two equal islands, keeps the one that starts first. */
bool islands_keep_largest(struct bitmask *mask);

bool islands_drop_smaller(struct bitmask *mask, size_t least_pixels);

/* The islands of clear pixels, up to this size, that do not reach the frame's edge. Free it. */
struct bitmask *islands_small_holes(const struct bitmask *mask, size_t most_pixels);
