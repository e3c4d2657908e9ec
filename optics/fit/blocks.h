/*
 * The lower half of a symmetric matrix in square blocks that fit in registers: one band of LANES
 * rows after another, each as far as its block on the diagonal.
 */
#pragma once

#include "optics/base/common.h"
#include "optics/base/vector.h"

#include <stdlib.h>

typedef vector block[LANES];

/* The rows and columns at `count` positions of a symmetric matrix of `size` rows. */
struct submatrix {
    const double *values;
    int size;
    const int *positions;
    int count;
};

static inline int blocks_before(int band)
{
    return band * (band + 1) / 2;
}

/* NULL when memory runs out. Release with free. */
static inline block *blocks_new(int rows)
{
    return aligned_alloc(sizeof(block), blocks_before(vectors_for(rows)) * sizeof(block));
}

/* The rows of block (i, j), which are the columns of block (j, i). The last repeats as padding. */
static inline void block_read(struct submatrix from, int i, int j, block to)
{
    int at[LANES];
    EACH_OF (lane, LANES)
        at[lane] = from.positions[min_int(j * LANES + lane, from.count - 1)];
    EACH_OF (row, LANES) {
        const double *values =
            from.values +
            (size_t)from.size * from.positions[min_int(i * LANES + row, from.count - 1)];
        to[row] = (vector){values[at[0]], values[at[1]], values[at[2]], values[at[3]]};
    }
}
