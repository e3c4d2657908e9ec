/*
 * The lower half of a symmetric matrix in square blocks that fit in registers: one band of LANES
 * rows after another, each as far as its block on the diagonal.
 */
#pragma once

#include "optics/base/common.h"
#include "optics/base/vector.h"

#include <stdbool.h>
#include <stdlib.h>

typedef vector block[LANES];

/* The rows and columns at `count` positions of a symmetric matrix of `size` rows. */
struct submatrix {
    const double *values;
    int size;
    const int *positions;
    int count;
};

/* Whether they are the first rows and columns, in their own order. */
static inline bool submatrix_leads(struct submatrix matrix)
{
    bool leads = true;
    for (int i = 0; i < matrix.count; i++)
        leads &= matrix.positions[i] == i;
    return leads;
}

static inline int blocks_before(int band)
{
    return band * (band + 1) / 2;
}

/* NULL when memory runs out. Release with free. */
static inline block *blocks_new(int rows)
{
    return aligned_alloc(sizeof(block), blocks_before(vectors_for(rows)) * sizeof(block));
}
