/*
 * The least and the greatest eigenvalue of a Gram matrix, for much less work than all of them.
 *
 * This and cholesky.h stand in for LAPACK, as a mask that changes needs both for every frame. With
 * OpenBLAS's dsyev and dpotrf, `engine cuda SIDE changing:moments:TERMS` on an H100 takes 0.26 ms
 * and not 0.18 at 512^2 and 36 terms, 0.93 and not 0.80 at 2048^2, and 7.5 and not 4.5 at 2048^2
 * and 231 terms. The target at 2048^2 and 36 terms is 0.17 ms in all, three times a steady mask's.
 */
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
