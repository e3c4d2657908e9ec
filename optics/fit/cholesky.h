/* Cholesky's factor L of a positive definite matrix, and substitution through it. */
#pragma once

#include "optics/fit/blocks.h"

/* NULL when memory runs out, or the matrix is not positive definite. Release with free. */
double *cholesky_new(struct submatrix matrix);

/* x becomes L^-1 x. It must be padded with zeros to a whole number of vectors. */
void cholesky_forward(const double *factor, int count, double *x);

/* x becomes L'^-1 x, likewise. */
void cholesky_back(const double *factor, int count, double *x);
