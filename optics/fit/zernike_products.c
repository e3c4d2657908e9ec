/*
 * With z = x + iy, the complex terms V(n, m) = R(n, |m|; r) exp(i m theta) obey
 *
 *     V(n, m) = z V(n - 1, m - 1) + conj(z) V(n - 1, m + 1) - V(n - 2, m),
 *
 * which is Chebyshev's recurrence of the second kind in disguise, and as stable. A harmonic times x
 * is a sum of four others, and times y of two. So the recurrence runs on whole series, at a dozen
 * operations for each entry, and evaluates nothing at any point.
 */
#include "optics/fit/zernike_products.h"

#include "optics/basis/terms.h"
#include "optics/fit/matrix_kernels.h"

#include <pthread.h>
#include <string.h>

enum { DEGREES = HARMONICS_MAX_DEGREE + 1 };
static struct couplings couplings[HARMONICS_MAX_COUNT / WIDEST_DOUBLES + DEGREES];

/* The mean over the sphere of x Q(n, k) Q(n + 1, k + step), or with y for a step of 0. */
static double coupling(int n, int k, int step)
{
    if (k < 0 || k > n || k + step < 0)
        return 0;
    double shared = (2 * n + 1) * (2 * n + 3), from_zero = k == 0 || k + step == 0 ? 2 : 1;
    if (step == 0)
        return sqrt((n + 1 + k) * (n + 1 - k) / shared);
    return step * sqrt(from_zero * (n + 1 + step * k) * (n + 2 + step * k) / shared) / 2;
}

static void fill_couplings(void)
{
    for (int n = 0; n < DEGREES; n++)
        for (int k = 0; k <= n; k++) {
            struct couplings *own = &couplings[(ladder_start_of(n) + k) / WIDEST_DOUBLES];
            int lane = k % WIDEST_DOUBLES;
            for (int j = 0, step = -1; j < 2; j++, step = 1) {
                own->x[0][j][lane] = coupling(n - 1, k + step, -step);
                own->x[1][j][lane] = coupling(n, k, step);
            }
            own->y[0][lane] = coupling(n - 1, k, 0);
            own->y[1][lane] = coupling(n, k, 0);
        }
}

/* Leaves out the padding. In this order, what a whole vector overwrites gets its own value later.
 */
static void write_row(const double *series, double scale, int degree, double *restrict row)
{
    const double *end = row + harmonics_count(degree);
    for (int n = 0; n <= degree; row += ++n)
        for (int k = 0; k <= n; k += WIDEST_DOUBLES, series += WIDEST_DOUBLES)
            if (end - row >= k + WIDEST_DOUBLES) {
                _Pragma("GCC unroll 1") for (int i = 0; i < WIDEST_DOUBLES; i++)(row + k)[i] =
                    scale * series[i];
            } else {
                for (int i = 0; k + i <= n; i++)
                    row[k + i] = scale * series[i];
            }
}

VECTORISED bool zernike_products(struct harmonic_series series, const struct term *terms, int count,
                                 const int *degrees, double *rows, size_t stride)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_couplings);
    /* No step raises n + |m|, which spares a Fringe list half of the work. */
    int order = 0, most_sum = 0, wanted = 0, first_of[ZERNIKE_MAX_ORDER + 1], next[TERM_LIST_MAX];
    memset(first_of, -1, sizeof first_of);
    for (int i = 0; i < count; i++) {
        order = max_int(order, terms[i].n);
        most_sum = max_int(most_sum, terms[i].n + abs(terms[i].m));
        wanted = max_int(wanted, degrees[i]);
        next[i] = first_of[terms[i].n];
        first_of[terms[i].n] = i;
    }
    /* Each step reaches one degree further, and uses up one of those that it was given. */
    int given = min_int(series.degree, wanted + order),
        highest = max_int(wanted, (given + wanted + order) / 2);
    struct zernike_ladder ladder = {couplings, series.disc, .stride = ladder_start_of(highest + 2)};
    ladder.stride |= WIDEST_DOUBLES; /* an odd number of lines spreads over the whole cache */
    size_t bytes = sizeof(double) * (ladder.stride * 2 * (most_sum / 2 + 2) + 2 * WIDEST_DOUBLES);
    double *memory = kernel_alloc(bytes);
    if (!memory)
        return false;
    ladder.series = (double *)memset(memory, 0, bytes) + WIDEST_DOUBLES;
    for (int n = 0; n <= given; n++)
        memcpy(ladder.series + ladder_start_of(n), series.values + harmonic_index(n, 0),
               (n + 1) * sizeof(double));
    for (int n = 0; n <= order; n++) {
        if (n > 0)
            matrix_kernels->climb(&ladder, min_int(n, most_sum - n),
                                  min_int(given + n, wanted + order - n));
        for (int i = first_of[n]; i >= 0; i = next[i])
            write_row(ladder.series + ladder.stride * (2 * abs(terms[i].m) + (terms[i].m < 0)),
                      zernike_scale(terms[i], NORMALIZATION_PEAK), degrees[i], rows + i * stride);
    }
    free(memory);
    return true;
}
