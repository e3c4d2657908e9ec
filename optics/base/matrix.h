/* The product of two float64 matrices, each stored a row after a row. */
#pragma once

#include <cblas.h>
#include <stddef.h>

struct matrix_view {
    const double *values;
    int rows, stride;
};

/*
 * Writes to[i * stride + j]: scale x the dot product of row i of a and row j of b.
 *
 * Use no other form. On AVX-512, OpenBLAS's product of two small untransposed matrices allocates,
 * and crashes if that fails.
 */
static inline void multiply_rows(struct matrix_view a, struct matrix_view b, int length,
                                 double scale, double *to, int stride)
{
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, a.rows, b.rows, length, scale, a.values,
                a.stride, b.values, b.stride, 0, to, stride);
}
