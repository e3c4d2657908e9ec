/* Choosing the PSD's window from the part's outline. */
#pragma once

#include "optics/pixels/pixels.h"

/* One that is all but zero wherever `solid` is clear. It may borrow taper->depths. */
bool taper_choose(const struct workshop *shop, const struct bitmask *solid, double aspect,
                  struct taper *taper, struct error *err);
