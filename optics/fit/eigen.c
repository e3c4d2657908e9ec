#include "optics/fit/eigen.h"

#include "optics/basis/zernike.h"

#include <float.h>
#include <math.h>

enum { MOST_ROWS = ZERNIKE_MAX_TERMS + LANES };

struct tridiagonal {
    int count;
    double diagonal[MOST_ROWS];
    double coupling[MOST_ROWS]; /* the square of the entry to the left of each */
};

/* Each block holds its rows. */
static void read_scaled(struct submatrix gram, double scale, block *matrix)
{
    for (int i = 0; i < vectors_for(gram.count); i++)
        for (int j = 0; j <= i; j++, matrix++) {
            block_read(gram, i, j, *matrix);
            EACH_OF (row, LANES)
                (*matrix)[row] *= scale;
        }
}

static double dot(const vector *a, const vector *b, int bands)
{
    vector sum = {0};
    for (int i = 0; i < bands; i++)
        sum += a[i] * b[i];
    return LANE_SUM(sum);
}

/* product = matrix v */
static void multiply(block *matrix, int bands, const vector *v, vector *restrict product)
{
    for (int i = 0; i < bands; i++, matrix++) {
        vector sums[LANES] = {0}, own = v[i];
        for (int j = 0; j < i; j++, matrix++) {
            const vector *rows = *matrix;
            EACH_OF (row, LANES)
                sums[row] += rows[row] * v[j];
            product[j] +=
                (rows[0] * own[0] + rows[1] * own[1]) + (rows[2] * own[2] + rows[3] * own[3]);
        }
        EACH_OF (row, LANES)
            sums[row] += (*matrix)[row] * own;
        product[i] =
            (vector){LANE_SUM(sums[0]), LANE_SUM(sums[1]), LANE_SUM(sums[2]), LANE_SUM(sums[3])};
    }
}

/* matrix -= v w' + w v' */
static void subtract_outer(block *restrict matrix, int bands, const vector *v, const vector *w)
{
    for (int i = 0; i < bands; i++) {
        vector own_v = v[i], own_w = w[i];
        for (int j = 0; j <= i; j++, matrix++) {
            vector other_v = v[j], other_w = w[j];
            EACH_OF (row, LANES)
                (*matrix)[row] -= own_v[row] * other_w + own_w[row] * other_v;
        }
    }
}

/* Householder's reflections, from the last row up. */
static void reduce(block *matrix, struct tridiagonal *reduced)
{
    static const vector lanes_up_to[] = {{1}, {1, 1}, {1, 1, 1}, {1, 1, 1, 1}};
    vector v[MOST_ROWS / LANES], w[MOST_ROWS / LANES];
    for (int row = reduced->count - 1; row > 0; row--) {
        block *band = matrix + blocks_before(row / LANES);
        int last = (row - 1) / LANES, lane = (row - 1) % LANES, bands = last + 1;
        for (int j = 0; j < last; j++)
            v[j] = band[j][row % LANES];
        v[last] = band[last][row % LANES] * lanes_up_to[lane];
        double squared = reduced->coupling[row] = dot(v, v, bands);
        reduced->diagonal[row] = band[row / LANES][row % LANES][row % LANES];
        if (row == 1 || squared < DBL_EPSILON * DBL_EPSILON * DBL_EPSILON)
            continue; /* it is tridiagonal already, to far less than a rounding */

        double lead = v[last][lane], length = copysign(sqrt(squared), lead);
        double beta = 1 / (squared + lead * length);
        v[last][lane] += length;
        multiply(matrix, bands, v, w);
        double along = dot(v, w, bands) * beta / 2;
        for (int j = 0; j < bands; j++)
            w[j] = beta * (w[j] - along * v[j]);
        subtract_outer(matrix, bands, v, w);
    }
    reduced->diagonal[0] = matrix[0][0][0];
    reduced->coupling[0] = 0;
}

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
                          matrix->coupling[i] * before[v];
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
static struct eigen_range find_ends(const struct tridiagonal *matrix)
{
    double least = INFINITY, greatest = -INFINITY, coupling = 0, total = 0;
    for (int i = 0; i < matrix->count; i++) {
        double entry = matrix->diagonal[i];
        least = entry < least ? entry : least;
        greatest = entry > greatest ? entry : greatest;
        coupling = matrix->coupling[i] > coupling ? matrix->coupling[i] : coupling;
        total += entry + matrix->coupling[i];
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

VECTORISED bool eigen_range_of(struct submatrix gram, struct eigen_range *range)
{
    block *matrix = blocks_new(gram.count);
    if (!matrix)
        return false;
    double largest = DBL_MIN;
    for (int i = 0; i < gram.count; i++) {
        double entry = gram.values[(size_t)gram.positions[i] * (gram.size + 1)];
        largest = entry > largest ? entry : largest;
    }
    /* In this unit the greatest eigenvalue is from 1 to twice the count, so limits are fixed. */
    double unit = ldexp(1, ilogb(largest));
    struct tridiagonal reduced;
    reduced.count = gram.count;
    read_scaled(gram, 1 / unit, matrix);
    reduce(matrix, &reduced);
    free(matrix);
    struct eigen_range ends = find_ends(&reduced);
    *range = (struct eigen_range){unit * ends.least, unit * ends.greatest};
    return true;
}
