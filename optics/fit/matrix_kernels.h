/*
 * The inner loops of a plan's matrices. matrix_kernels.c is compiled once for each instruction set.
 * The layouts are the same for all, and the results differ only by rounding.
 */
#pragma once

#include "optics/basis/harmonics.h"
#include "optics/fit/tridiagonal.h"

#include <stdlib.h>

/* The widest vector. Panels, series and strips are aligned to it. */
enum { WIDEST_BYTES = 64, WIDEST_DOUBLES = 8, WIDEST_FLOATS = 16 };

/* NULL when memory runs out. Release with free. */
static inline void *kernel_alloc(size_t bytes)
{
    return aligned_alloc(WIDEST_BYTES, round_up(bytes, WIDEST_BYTES));
}

/* A panel is PANEL_ROWS rows of a matrix, stored a column after a column. */
enum { PANEL_ROWS = 3 * WIDEST_DOUBLES, TILE_COLUMNS = 8 };
typedef double panel_column[PANEL_ROWS];

/* Padded with zeros. */
typedef double eigenvector[ZERNIKE_MAX_TERMS + WIDEST_DOUBLES];

/* What each of so many harmonics (n, k) takes from its neighbours, in a product with x or y. */
struct couplings {
    _Alignas(WIDEST_BYTES) double x[2][2][WIDEST_DOUBLES]; /* [n - 1, n + 1][k - 1, k + 1] */
    double y[2][WIDEST_DOUBLES];                           /* [n - 1, n + 1], at the same k */
};

/* The work of zernike_products.c. In its series, each degree is padded to WIDEST_DOUBLES. */
struct zernike_ladder {
    const struct couplings *couplings; /* laid out like a series */
    struct placement disc;
    double *series; /* [m][cosine, sine][stride], with a margin of WIDEST_DOUBLES at both ends */
    size_t stride;
};

/* Where a degree starts in such a series. */
static inline int ladder_start_of(int degree)
{
    int whole = degree / WIDEST_DOUBLES;
    return WIDEST_DOUBLES * (whole + 1) * (degree - whole * WIDEST_DOUBLES / 2);
}

/*
 * A reduction holds the lower half of its matrix as one band of rows after another. A band holds
 * the first strip of each of its rows, then the second, and so on to the strip with the diagonal.
 * A strip is one widest vector.
 */
enum { BAND_ROWS = 4 };

/* For a row that starts a band, and strips of so many entries. */
static inline size_t strips_before(int row, int width)
{
    size_t whole = row / width;
    return (whole + 1) * (row - whole * width / 2);
}

/* The matrix to reduce is matrix x scale - centre x I. */
struct householder {
    struct submatrix matrix;
    double scale, centre;
    double floor; /* the work stops on finding that an eigenvalue is not above this */
    void *strips;
};

struct matrix_kernels {
    /* tile[c] = the sum, for k below `length`, of panel[k] x factors[c][k * step]. */
    void (*multiply_tile)(const double *panel, const double *const factors[TILE_COLUMNS], int step,
                          int length, panel_column *tile);

    /* Takes the series of each m up to last_m from order n - 2 to n, as far as a degree. */
    void (*climb)(const struct zernike_ladder *ladder, int last_m, int degree);

    /* Householder's reduction, which leaves its reflections in the strips. False if it stops. */
    bool (*reduce_double)(const struct householder *job, struct tridiagonal *reduced);
    bool (*reduce_single)(const struct householder *job, struct tridiagonal *reduced);

    /* After reduce_single, turns two eigenvectors of the tridiagonal matrix into the matrix's. */
    void (*reflect)(const struct householder *job, eigenvector vectors[2]);
};

extern const struct matrix_kernels matrix_kernels_plain, matrix_kernels_avx2, matrix_kernels_avx512;

/* The widest that the processor has, once solver_init has run. */
extern const struct matrix_kernels *matrix_kernels;
