/* The sums of a few scattered pixels, such as dropouts, which are gathered into whole vectors. */
#include "optics/cpu/kernels.h"

#include "optics/base/vector.h"

#include <string.h>

enum { GATHERED_VECTORS = 4, GATHERED = GATHERED_VECTORS * LANES };

/* Adds T_k of so many places, and of none after them. */
static void add_chebyshev(const double t[GATHERED], int count, int degree, vector *totals)
{
    static const double ones_then_zeros[2 * GATHERED] = {1, 1, 1, 1, 1, 1, 1, 1,
                                                         1, 1, 1, 1, 1, 1, 1, 1};
    vector twice_t[GATHERED_VECTORS], before[GATHERED_VECTORS], now[GATHERED_VECTORS];
    EACH_OF (v, GATHERED_VECTORS) {
        now[v] = VECTOR_AT(ones_then_zeros + GATHERED - count + v * LANES);
        before[v] = VECTOR_AT(t + v * LANES) * now[v]; /* T_-1 is T_1 */
        twice_t[v] = 2 * before[v];
    }
    for (int k = 0; k <= degree; k++) {
        totals[k] += (now[0] + now[1]) + (now[2] + now[3]);
        EACH_OF (v, GATHERED_VECTORS) {
            vector next = twice_t[v] * now[v] - before[v];
            before[v] = now[v];
            now[v] = next;
        }
    }
}

VECTORISED void scattered_sums(const struct row *row, int degree, double *sums)
{
    vector totals[HARMONICS_MAX_DEGREE + 1];
    double t[GATHERED] = {0};
    int count = 0;
    memset(totals, 0, (degree + 1) * sizeof *totals);
    for (int word = row->span.first / 64; 64 * word <= row->span.last; word++)
        for (uint64_t bits = row->bits[word]; bits; bits &= bits - 1) {
            t[count++] = (64 * word + __builtin_ctzll(bits) - row->centre) * row->t_per_column;
            if (count == GATHERED) {
                add_chebyshev(t, count, degree, totals);
                count = 0;
            }
        }
    add_chebyshev(t, count, degree, totals);
    for (int k = 0; k <= degree; k++)
        sums[k] = LANE_SUM(totals[k]);
}
