/*
 * Cholesky's factor L of a positive definite matrix, and substitution through it. LAPACK is too
 * slow for a mask that changes in every frame; eigen.h has the measurement.
 */
#pragma once

#include "optics/fit/blocks.h"

/* NULL when memory runs out, or the matrix is not positive definite. Release with free. */
double *cholesky_new(struct submatrix matrix);

/* x becomes L^-1 x. It must be padded with zeros to a whole number of vectors. */
void cholesky_forward(const double *factor, int count, double *x);

/* x becomes L'^-1 x. It must be padded as for cholesky_forward. */
void cholesky_back(const double *factor, int count, double *x);
