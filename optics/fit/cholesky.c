/*
 * Each block of the factor holds its columns. The diagonal holds reciprocals, and zeros where it is
 * padding, which keeps the padding out of every result.
 */
#include "optics/fit/cholesky.h"

#include "optics/fit/matrix_kernels.h"

#include <math.h>
#include <string.h>

/* The columns of a block, weighted by four numbers and summed. */
#define MIX(columns, a, b, c, d)                                                                   \
    (((columns)[0] * (a) + (columns)[1] * (b)) + ((columns)[2] * (c) + (columns)[3] * (d)))

static bool is_zero(const double *values, int count)
{
    for (int i = 0; i < count; i++)
        if (values[i] != 0)
            return false;
    return true;
}

/* The factor is made a panel of rows at a time, and each panel a tile of columns at a time. */
struct factoring {
    struct submatrix matrix;
    bool leads;
    double *factor;
    panel_column *panel;
    int first, end; /* its rows */
};

/* A row of the factor, whose entries are LANES apart. */
static double *row_of(double *factor, int row)
{
    return factor + (size_t)blocks_before(row / LANES) * LANES * LANES + row % LANES;
}

static void read_column(const struct factoring *work, int column, double *restrict to)
{
    struct submatrix from = work->matrix;
    const double *values = from.values + (size_t)from.size * from.positions[column];
    if (work->leads && work->end - work->first == PANEL_ROWS) {
        memcpy(to, values + work->first, sizeof(panel_column));
        return;
    }
    memset(to, 0, sizeof(panel_column));
    for (int i = work->first; i < work->end; i++)
        to[i - work->first] = values[from.positions[i]];
}

/*
 * Finishes one of the panel's columns, given what the columns before its tile take from it. False
 * if the matrix is not positive definite.
 */
static bool finish_column(const struct factoring *work, int column, const double *taken)
{
    enum { VECTORS = PANEL_ROWS / LANES };
    double *row = row_of(work->factor, column), *own = work->panel[column];
    vector rest[VECTORS];
    UNROLLED
    for (int v = 0; v < VECTORS; v++)
        rest[v] = VECTOR_AT(own + v * LANES) - VECTOR_AT(taken + v * LANES);
    for (int k = column - column % TILE_COLUMNS; k < column; k++) {
        UNROLLED
        for (int v = 0; v < VECTORS; v++)
            rest[v] -= VECTOR_AT(work->panel[k] + v * LANES) * row[k * LANES];
    }
    double reciprocal;
    if (column < work->first) {
        reciprocal = row[column * LANES];
    } else {
        UNROLLED
        for (int v = 0; v < VECTORS; v++)
            VECTOR_AT(own + v * LANES) = rest[v];
        if (!(own[column - work->first] > 0))
            return false;
        reciprocal = 1 / sqrt(own[column - work->first]);
    }
    UNROLLED
    for (int v = 0; v < VECTORS; v++) {
        int first = work->first + v * LANES;
        VECTOR_AT(own + v * LANES) = rest[v] *= reciprocal;
        if (first < work->end && first + LANES > column)
            VECTOR_AT(row_of(work->factor, first) + column * LANES) = rest[v];
    }
    row[column * LANES] = reciprocal;
    return true;
}

/* The zeros that start a panel stay zeros, so a banded matrix, such as a stitch's, costs little. */
static bool factor_panel(const struct factoring *work)
{
    for (int j = 0, zeros = 0; j < work->end; j += TILE_COLUMNS) {
        int columns = min_int(TILE_COLUMNS, work->end - j);
        for (int c = 0; c < columns; c++)
            read_column(work, j + c, work->panel[j + c]);
        if (zeros == j && j < work->first && is_zero(work->panel[j], TILE_COLUMNS * PANEL_ROWS)) {
            for (int i = work->first; i < work->end; i += LANES)
                memset(row_of(work->factor, i) + j * LANES, 0, TILE_COLUMNS * sizeof(vector));
            zeros += TILE_COLUMNS;
            continue;
        }
        const double *rows[TILE_COLUMNS];
        for (int c = 0; c < TILE_COLUMNS; c++)
            rows[c] = row_of(work->factor, j + min_int(c, columns - 1)) + zeros * LANES;
        _Alignas(WIDEST_BYTES) panel_column taken[TILE_COLUMNS];
        matrix_kernels->multiply_tile(work->panel[zeros], rows, LANES, j - zeros, taken);
        for (int c = 0; c < columns; c++)
            if (!finish_column(work, j + c, taken[c]))
                return false;
    }
    return true;
}

VECTORISED double *cholesky_new(struct submatrix matrix)
{
    int count = matrix.count;
    struct factoring work = {matrix, submatrix_leads(matrix), (double *)blocks_new(count),
                             .panel = kernel_alloc(count * sizeof(panel_column))};
    bool ok = work.factor && work.panel;
    for (; ok && work.first < count; work.first += PANEL_ROWS) {
        work.end = min_int(work.first + PANEL_ROWS, count);
        ok = factor_panel(&work);
    }
    for (int column = count; ok && column % LANES; column++)
        VECTOR_AT(row_of(work.factor, count - count % LANES) + column * LANES) = (vector){0};
    free(work.panel);
    if (ok)
        return work.factor;
    free(work.factor);
    return NULL;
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
