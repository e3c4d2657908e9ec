/* Choosing the PSD's window from the part's outline. */
#pragma once

#include "optics/backend/image_ops.h"

/* Chooses a window that is all but zero wherever `solid` is clear. False when memory runs out. */
bool taper_choose(const struct bitmask *solid, size_t pixels, double aspect, struct taper *taper);
