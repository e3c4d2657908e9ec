/*
 * Each block of the factor holds its columns. The diagonal holds reciprocals, and zeros where it is
 * padding, which keeps the padding out of every result.
 */
#include "optics/fit/cholesky.h"

#include <math.h>
#include <stdbool.h>

/* The columns of a block, weighted by four numbers and summed. */
#define MIX(columns, a, b, c, d)                                                                   \
    (((columns)[0] * (a) + (columns)[1] * (b)) + ((columns)[2] * (c) + (columns)[3] * (d)))

/* rest -= a b', over the first `count` blocks of two bands. */
static void subtract_products(block rest, block *a, block *b, int count)
{
    for (int k = 0; k < count; k++)
        EACH_OF (c, LANES)
            rest[c] -= MIX(a[k], b[k][0][c], b[k][1][c], b[k][2][c], b[k][3][c]);
}

/* to = rest corner'^-1 */
static void divide(block rest, block corner, block to)
{
    EACH_OF (c, LANES) {
        EACH_OF (k, c)
            rest[c] -= rest[k] * corner[k][c];
        to[c] = rest[c] *= corner[c][c];
    }
}

/* Factors a block on the diagonal. Rows past `rows` are padding. */
static bool factor_corner(block rest, int rows, block corner)
{
    bool definite = true;
    EACH_OF (c, LANES) {
        EACH_OF (k, c)
            rest[c] -= rest[k] * rest[k][c];
        definite &= c >= rows || rest[c][c] > 0;
        double reciprocal = c < rows ? 1 / sqrt(rest[c][c]) : 0;
        corner[c] = rest[c] *= reciprocal;
        corner[c][c] = reciprocal;
    }
    return definite;
}

static bool is_zero(const double *values, int count)
{
    for (int i = 0; i < count; i++)
        if (values[i] != 0)
            return false;
    return true;
}

/* The zeros that start a row stay zeros, so a banded matrix, such as a stitch's, costs little. */
VECTORISED double *cholesky_new(struct submatrix matrix)
{
    block *factor = blocks_new(matrix.count);
    for (int i = 0; factor && i < vectors_for(matrix.count); i++) {
        block *band = factor + blocks_before(i), rest = {0};
        for (int j = 0, zeros = 0; j <= i; j++) {
            block *above = factor + blocks_before(j);
            block_read(matrix, j, i, rest);
            if (zeros == j && j < i && is_zero((const double *)rest, LANES * LANES))
                zeros++;
            else
                subtract_products(rest, band + zeros, above + zeros, j - zeros);
            if (j < i)
                divide(rest, above[j], band[j]);
        }
        if (!factor_corner(rest, matrix.count - i * LANES, band[i])) {
            free(factor);
            return NULL;
        }
    }
    return (double *)factor;
}

VECTORISED void cholesky_forward(const double *factor, int count, double *x)
{
    int zeros = 0;
    while (zeros < vectors_for(count) && is_zero(x + zeros * LANES, LANES))
        zeros++;
    for (int i = zeros; i < vectors_for(count); i++) {
        const block *band = (const block *)factor + blocks_before(i) + zeros;
        double *own = x + i * LANES;
        vector rest = VECTOR_AT(own);
        for (const double *known = x + zeros * LANES; known < own; known += LANES, band++)
            rest -= MIX(*band, known[0], known[1], known[2], known[3]);
        EACH_OF (c, LANES) {
            double left = rest[c];
            EACH_OF (k, c)
                left -= (*band)[k][c] * own[k];
            own[c] = left * (*band)[c][c];
        }
    }
}

VECTORISED void cholesky_back(const double *factor, int count, double *x)
{
    const block *blocks = (const block *)factor;
    int bands = vectors_for(count);
    for (int j = bands - 1; j >= 0; j--) {
        vector sums[LANES] = {0};
        for (int i = bands - 1; i > j; i--)
            EACH_OF (c, LANES)
                sums[c] += blocks[blocks_before(i) + j][c] * VECTOR_AT(x + i * LANES);
        const vector *corner = blocks[blocks_before(j) + j];
        double own[LANES];
        EACH_OF (step, LANES) {
            int c = LANES - 1 - step;
            double left = x[j * LANES + c] - LANE_SUM(sums[c]);
            EACH_OF (k, step)
                left -= corner[c][LANES - 1 - k] * own[LANES - 1 - k];
            own[c] = left * corner[c][c];
        }
        VECTOR_AT(x + j * LANES) = (vector){own[0], own[1], own[2], own[3]};
    }
}
