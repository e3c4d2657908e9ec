/*
 * The least and the greatest eigenvalue of a Gram matrix, for much less work than all of them.
 *
 * This and cholesky.h stand in for LAPACK, as a mask that changes needs both for every frame. In
 * ms, on one AMD EPYC core with AVX-512, beside OpenBLAS 0.3.21:
 *
 *     rows     this    dsyev     cholesky.h    dpotrf
 *       36    0.006    0.044         0.0023    0.0033
 *      231     0.26      1.6           0.12      0.18
 *      861       11       43            5.1       6.6
 */
#pragma once

#include "optics/fit/blocks.h"

#include <stdbool.h>

struct eigen_range {
    double least, greatest;
};

/* As a share of either end, past which the work in float32 is done again in float64. */
#define EIGEN_WORST_ERROR 1e-4

/*
 * For 1 to ZERNIKE_MAX_TERMS rows. Each end is right to a few roundings of the greatest. With 100
 * rows or more and a condition below 8, that becomes some 1e-11 of it as a rule, and 1e-7 among
 * eigenvalues that float32 cannot tell apart. Both are NaN if an entry is not finite, or dwarfs the
 * whole diagonal. False when memory runs out.
 */
bool eigen_range_of(struct submatrix gram, struct eigen_range *range);
