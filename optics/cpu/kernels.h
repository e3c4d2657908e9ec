/* The CPU's work on one row of pixels in a fit, once for each instruction set. backend.h defines
 * the operations. */
#pragma once

#include "optics/backend/backend.h"

struct row {
    const float *pixels; /* read only where the mask is set */
    const float *ahead;  /* the row to fetch into the cache meanwhile */
    const uint64_t *bits;
    struct span span; /* no bit is set outside it */
    double centre, t_per_column;
    float pivot;
};

/* One row's Chebyshev series. */
struct series {
    int degree;
    double coefficients[ZERNIKE_MAX_ORDER + 1];
};

struct row_passes {
    /* Writes sums[0..degree], and widens *heights. */
    void (*height_sums)(const struct row *row, int degree, double *sums, struct stats *heights);
    /* Adds to each of BACKEND_POLYNOMIALS stats. */
    void (*deviations)(const struct row *row, const struct series *series, struct stats *stats);
};

struct kernels {
    /* Which of 64 pixels have data. */
    uint64_t (*valid_mask)(const float *pixels, float marker);
    void (*mask_sums)(const struct row *row, int degree, double *sums);
    /* Writes only where the mask is set. */
    void (*render)(const struct row *row, double weight, const struct series *series, float *map);
    struct row_passes in_double, in_single; /* plain C has only the first */
};

extern const struct kernels kernels_plain, kernels_avx2, kernels_avx512;

/* As mask_sums, and quicker where few pixels are set. */
void scattered_sums(const struct row *row, int degree, double *sums);
