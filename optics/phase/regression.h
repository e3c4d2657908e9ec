/* Small least-squares fits to sampled pixels, by their normal equations. */
#pragma once

#include "optics/base/error.h"
#include "optics/map/bitmask.h"
#include "optics/map/frame.h"

/* Room for the polynomials of degree 8, and a whole number of vectors. */
enum { REGRESSION_DEGREE = 8, REGRESSORS = 48 };

/* Start zeroed, but for the count. Only the lower triangle of `gram` is kept. */
struct regression {
    int count;
    double gram[REGRESSORS][REGRESSORS], right[REGRESSORS];
};

static inline int polynomial_count(int degree)
{
    return (degree + 1) * (degree + 2) / 2;
}

/* Products of Legendre polynomials over the box, by rising degree. The first is 1. */
void polynomials_at(struct position at, struct bounds box, int degree, double *values);

/* A negative weight takes a row out again. */
void regression_add(struct regression *regression, const double *row, double value, double weight);

/* Starts anew, from `count` columns of regressors and then one of values, each `apart` from the
 * last. */
void regression_of_columns(struct regression *regression, const double *columns, int apart,
                           int count, int rows);

/*
 * Fits the first `count` regressors. A slight ridge holds those that the rows cannot tell apart.
 * Returns the Cholesky factor, for the caller to free, or NULL on failure.
 */
double *regression_solve(const struct regression *regression, int count, double coeffs[REGRESSORS],
                         struct error *err);

/* The same, for a caller that has no use for the factor. */
bool regression_fit(const struct regression *regression, int count, double coeffs[REGRESSORS],
                    struct error *err);

/* The variance of a fitted row, for a variance of 1 in each value. */
double regression_leverage(const double *factor, int count, const double *row);

static inline double dot(const double *a, const double *b, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}
