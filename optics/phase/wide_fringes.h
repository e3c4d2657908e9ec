/* Where a single frame's fringes are too wide to carry the phase's sign. */
#pragma once

#include "optics/backend/single_frame.h"
#include "optics/base/warning.h"

/* Given the finished model, and how many fringes of the median width would span the part. */
bool doubt_wide_fringes(const struct single_frame *job, const struct bitmask *part, double fringes,
                        struct warnings *warnings, struct error *err);
