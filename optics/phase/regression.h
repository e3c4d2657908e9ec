/* Small least-squares fits to sampled pixels, by their normal equations. */
#pragma once

#include "optics/base/error.h"
#include "optics/base/matrix.h"
#include "optics/basis/term_values.h"
#include "optics/map/bitmask.h"
#include "optics/map/frame.h"

/* Room for the polynomials of this degree, and a whole number of vectors. */
enum { REGRESSION_DEGREE = 12, REGRESSORS = 96 };

/* Start zeroed, but for the count. Only the lower triangle of `gram` is kept. */
struct regression {
    int count;
    bool is_coarse; /* its sums are float32 */
    double gram[REGRESSORS][REGRESSORS], right[REGRESSORS];
};

static inline int polynomial_count(int degree)
{
    return (degree + 1) * (degree + 2) / 2;
}

/* From -1 to 1 over the span's pixels. */
static inline double across_span(double place, struct span span)
{
    return (2 * place - span.first - span.last) / span_length(span);
}

/* Products of Legendre polynomials over the box, by rising degree. The first is 1. */
static inline void polynomials_at(struct position at, struct bounds box, int degree, double *values)
{
    double across[REGRESSION_DEGREE + 1], down[REGRESSION_DEGREE + 1];
    legendre_series(across_span(at.column, box.columns), degree, across);
    legendre_series(across_span(at.row, box.rows), degree, down);
    UNROLLED
    for (int n = 0; n <= degree; n++)
        UNROLLED
    for (int i = 0; i <= n; i++)
        *values++ = across[i] * down[n - i];
}

/* A negative weight takes a row out again. */
void regression_add(struct regression *regression, const double *row, double value, double weight);

/* Each regressor's values, `apart` from the last one's. The rows are a multiple of COLUMN_LANES. */
struct columns {
    const float *values;
    ptrdiff_t apart;
    int rows;
};

enum { COLUMN_LANES = 64 };

double column_dot(const float *a, const float *b, int rows);

/* Keeps the regressors before `first`, and takes those from there up to `count` from the columns.
 */
void regression_take_columns(struct regression *regression, struct columns columns, int first,
                             int count);

/* The values to fit with those columns. */
void regression_take_values(struct regression *regression, struct columns columns, int count,
                            const float *values);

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
