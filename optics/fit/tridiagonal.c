#include "optics/fit/tridiagonal.h"

#include <float.h>
#include <math.h>

/* Both ends are sought at once, the greatest eigenvalue as the least of the negated matrix. */
enum { ENDS = 2, VECTORS = 2 * ENDS, PARTS = VECTORS / ENDS * LANES + 1, RESCALE_EVERY = 8 };
static const double signs[ENDS] = {1, -1};

/*
 * Raises each end's lower bound by as many steps, short of PARTS, as keep it one. A shift is below
 * every eigenvalue if it leaves every leading minor positive.
 */
static void raise_bounds(const struct tridiagonal *matrix, double step, double bounds[ENDS])
{
    typedef long long flags __attribute__((vector_size(sizeof(vector))));
    const vector ones = {1, 1, 1, 1}, steps[] = {{1, 2, 3, 4}, {5, 6, 7, 8}};
    vector shifts[VECTORS], before[VECTORS], minor[VECTORS];
    flags below[VECTORS]; /* -1 for true */
    EACH_OF (v, VECTORS) {
        shifts[v] = bounds[v % ENDS] + step * steps[v / ENDS];
        before[v] = minor[v] = ones;
        below[v] = ones > 0;
    }
    for (int i = 0; i < matrix->count; i++) {
        EACH_OF (v, VECTORS) {
            vector next = (signs[v % ENDS] * matrix->diagonal[i] - shifts[v]) * minor[v] -
                          matrix->beside[i] * matrix->beside[i] * before[v];
            before[v] = minor[v];
            minor[v] = next;
            below[v] &= next > 0;
        }
        if ((i + 1) % RESCALE_EVERY == 0) /* they would underflow, and only their ratio matters */
            EACH_OF (v, VECTORS) {
                before[v] /= minor[v];
                minor[v] = ones;
            }
    }
    EACH_OF (end, ENDS)
        bounds[end] -= step * (double)LANE_SUM(below[end] + below[end + ENDS]);
}

/* Cuts each end's bracket into equal parts again and again, which crowding cannot mislead. */
VECTORISED struct eigen_range tridiagonal_ends(const struct tridiagonal *matrix)
{
    double least = INFINITY, greatest = -INFINITY, coupling = 0, total = 0;
    for (int i = 0; i < matrix->count; i++) {
        double entry = matrix->diagonal[i];
        least = entry < least ? entry : least;
        greatest = entry > greatest ? entry : greatest;
        double squared = matrix->beside[i] * matrix->beside[i];
        coupling = squared > coupling ? squared : coupling;
        total += entry + squared;
    }
    if (!isfinite(total))
        return (struct eigen_range){NAN, NAN};
    /* By Gershgorin's theorem, neither end is farther than this beyond the diagonal's own. */
    double width = 2 * sqrt(coupling), bounds[ENDS] = {least - width, -greatest - width};
    while (width > DBL_EPSILON / 2) {
        width /= PARTS;
        raise_bounds(matrix, width, bounds);
    }
    return (struct eigen_range){bounds[0], -bounds[1]};
}

/* Inverse iteration from just outside the spectrum, where the matrix is definite. */
void tridiagonal_vector(const struct tridiagonal *matrix, double end, double outward,
                        double *entries)
{
    enum { ROUNDS = 2 };
    int count = matrix->count;
    double shift = end + outward * 1e-14 * (1 + fabs(end));
    double reciprocals[ZERNIKE_MAX_TERMS], multipliers[ZERNIKE_MAX_TERMS], before = 0; /* L D L' */
    for (int i = 0; i < count; i++) {
        multipliers[i] = matrix->beside[i] * before;
        reciprocals[i] = before =
            1 / (matrix->diagonal[i] - shift - matrix->beside[i] * multipliers[i]);
        /* These are the eigenvector's own signs (Perron and Frobenius), so the start has some of
         * it. */
        entries[i] = i == 0 ? 1 : entries[i - 1] * copysign(1, outward * matrix->beside[i]);
    }
    double squares = 0;
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 1; i < count; i++)
            entries[i] -= multipliers[i] * entries[i - 1];
        double after = squares = 0;
        for (int i = count; i-- > 0;) {
            entries[i] = entries[i] * reciprocals[i] - after;
            after = multipliers[i] * entries[i];
            squares += entries[i] * entries[i];
        }
    }
    double scale = 1 / sqrt(squares);
    for (int i = 0; i < count; i++)
        entries[i] *= scale;
}
