/*
 * The polynomials in which moments are taken.
 *
 * On the unit disc let s = sqrt(1 - y^2) be a row's half chord, and t = x / s. Then
 *
 *     Q(n, k) = T_k(t) P(n, k; y),    0 <= k <= n,
 *
 * with T a Chebyshev polynomial and P a fully normalised associated Legendre function, is a
 * polynomial of degree n in x and y. These are the spherical harmonics of a globe seen from the
 * side, so they are orthonormal and nothing is lost at high order. Each is a function along the row
 * times a factor for the row, so the only work per pixel is the Chebyshev recurrence.
 */
#pragma once

#include "optics/basis/zernike.h"
#include "optics/map/circle.h"

/* A mask's moments go to twice the degree of the fit. */
enum {
    HARMONICS_MAX_DEGREE = 2 * ZERNIKE_MAX_ORDER,
    HARMONICS_MAX_COUNT = (HARMONICS_MAX_DEGREE + 1) * (HARMONICS_MAX_DEGREE + 2) / 2,
    HARMONICS_BATCH = 32,
};

/* A lower degree's harmonics are a prefix of a higher one's. */
SHARED_INLINE int harmonic_index(int n, int k)
{
    return n * (n + 1) / 2 + k;
}

SHARED_INLINE int harmonics_count(int degree)
{
    return harmonic_index(degree + 1, 0);
}

/*
 * P(n, k) = rise y P(n - 1, k) - fall P(n - 2, k), starting from P(k, k) = rise s^k.
 */
struct harmonic_step {
    double rise, fall;
};

/* HARMONICS_MAX_COUNT steps, by harmonic_index. */
const struct harmonic_step *harmonic_steps(void);

/* A row of the working disc, in the disc's own coordinates. */
struct chord {
    double y, s; /* both 0 for a row that misses the disc */
};

SHARED_INLINE struct chord chord_at(const struct circle *disc, int row)
{
    struct chord chord = {0, 0};
    double y = (disc->cy - row) * disc->aspect / disc->radius;
    if (fabs(y) < 1) {
        chord.y = y;
        chord.s = sqrt((1 - y) * (1 + y));
    }
    return chord;
}

/* t = (column - disc->cx) times this. */
SHARED_INLINE double chord_t_per_column(const struct circle *disc, struct chord chord)
{
    return chord.s > 0 ? 1 / (chord.s * disc->radius) : 0;
}

/* The pixels of a row that lie in the working disc. */
SHARED_INLINE struct span chord_span(const struct circle *disc, int row, int width)
{
    struct span none = {0, -1};
    return chord_at(disc, row).s > 0 ? circle_span(disc, row, width) : none;
}

/*
 * The working disc for a pupil's circle: slightly larger and snapped to a grid, so that it outlasts
 * a flickering rim, no pupil row has zero width, and column - cx is exact in float32.
 */
struct circle harmonics_disc(const struct circle *circle, int degree);

/* A disc in a circle's coordinates: its centre and its semi-axes. */
struct placement {
    double x, y, width, height;
};

struct placement harmonics_place(const struct circle *disc, const struct circle *circle);

/* Chebyshev sums or coefficients: [k][row] for a batch of rows. */
typedef double chebyshev_rows[HARMONICS_MAX_DEGREE + 1][HARMONICS_BATCH];

/* Writes P(n, k) at any number of rows: by k, within it by n, and within that by row. */
void harmonics_factors(int degree, const struct chord *chords, int count, double *factors);

/* Adds the moments of up to HARMONICS_BATCH rows, from their sums of value x T_k(t). It may clear
 * the sums of the rows past them. */
void harmonics_project(int degree, const struct chord *chords, int count, chebyshev_rows sums,
                       double *moments);

/* The reverse: each row's Chebyshev series for the polynomial with these coefficients. */
void harmonics_expand(int degree, const struct chord *chords, int count, const double *coefficients,
                      chebyshev_rows series);
