/* The products of a series in a disc's harmonics with Zernike's circle polynomials. */
#pragma once

#include "optics/basis/harmonics.h"

/* The series is a polynomial's coefficients, or a map's moments: the harmonics are orthonormal. */
struct harmonic_series {
    const double *values; /* by harmonic_index */
    int degree;           /* past which it is taken to be zero */
    struct placement disc;
};

/*
 * Writes the series times each of some distinct terms at unit RMS: that of terms[i] goes to
 * rows + i * stride, as far as degrees[i]. The highest order and the highest of those degrees may
 * each be up to ZERNIKE_MAX_ORDER. False when memory runs out.
 */
bool zernike_products(struct harmonic_series series, const struct term *terms, int count,
                      const int *degrees, double *rows, size_t stride);
