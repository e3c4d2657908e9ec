/* The two ends of a Gram matrix's spectrum, for much less work than all of it. */
#pragma once

#include "optics/fit/blocks.h"

#include <stdbool.h>

struct eigen_range {
    double least, greatest;
};

/*
 * For 1 to ZERNIKE_MAX_TERMS rows. Each end is right to a few roundings of the greatest. Both are
 * NaN if an entry is not finite, or dwarfs the whole diagonal. False when memory runs out.
 */
bool eigen_range_of(struct submatrix gram, struct eigen_range *range);
