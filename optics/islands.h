/* A mask's connected regions. Pixels join through their four neighbours. */
#pragma once

#include "optics/bitmask.h"

/* Both return false when memory runs out. */

/* Of two equal islands, keeps the one that starts first. */
bool islands_keep_largest(struct bitmask *mask);

bool islands_drop_smaller(struct bitmask *mask, size_t least_pixels);
