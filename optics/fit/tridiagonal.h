/* The ends of the spectrum of a symmetric tridiagonal matrix. */
#pragma once

#include "optics/fit/eigen.h"

#include "optics/basis/zernike.h"

struct tridiagonal {
    int count;
    double diagonal[ZERNIKE_MAX_TERMS];
    double beside[ZERNIKE_MAX_TERMS]; /* the entry to the left of each; 0 first */
};

/* Right to a few roundings of 1, or of the largest entry. Both are NaN if one is not finite. */
struct eigen_range tridiagonal_ends(const struct tridiagonal *matrix);

/* The unit eigenvector at one of those ends. `outward` is -1 for the least, and 1 for the other. */
void tridiagonal_vector(const struct tridiagonal *matrix, double end, double outward,
                        double *entries);
