/*
 * Small things for float64 matrices, each stored a row after a row.
 *
 * Beware of cblas_dgemm. On AVX-512, OpenBLAS's product of two small untransposed matrices
 * allocates, and crashes if that fails.
 */
#pragma once

#include <cblas.h>
#include <stddef.h>
#include <string.h>

static inline double dot(const double *a, const double *b, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Completes a symmetric matrix from the part of each row up to the diagonal. */
static inline void gram_mirror(double *gram, size_t size)
{
    enum { ROWS = 4 }; /* at once, so that the writes are as wide */
    size_t i = 0;
    for (; i + ROWS <= size; i += ROWS)
        for (size_t j = 0; j < i; j++) {
            const double *from = gram + i * size + j;
            double column[ROWS] = {from[0], from[size], from[2 * size], from[3 * size]};
            memcpy(gram + j * size + i, column, sizeof column);
        }
    for (size_t row = 0; row < size; row++)
        for (size_t j = row < i ? row - row % ROWS : 0; j < row; j++)
            gram[j * size + row] = gram[row * size + j];
}
