#include "optics/phase/regression.h"

#include "optics/base/matrix.h"
#include "optics/basis/term_values.h"
#include "optics/fit/cholesky.h"

#include <float.h>
#include <string.h>

#define RIDGE 1e-10

static double across_span(int place, struct span span)
{
    return (2.0 * place - span.first - span.last) / span_length(span);
}

void polynomials_at(struct position at, struct bounds box, int degree, double *values)
{
    double across[REGRESSION_DEGREE + 1], down[REGRESSION_DEGREE + 1];
    legendre_series(across_span(at.column, box.columns), degree, across);
    legendre_series(across_span(at.row, box.rows), degree, down);
    for (int n = 0; n <= degree; n++)
        for (int i = 0; i <= n; i++)
            *values++ = across[i] * down[n - i];
}

VECTORISED void regression_add(struct regression *regression, const double *row, double value,
                               double weight)
{
    for (int i = 0; i < regression->count; i++) {
        double weighted = weight * row[i], *restrict sums = regression->gram[i];
        for (int j = 0; j <= i; j++)
            sums[j] += weighted * row[j];
        regression->right[i] += weighted * value;
    }
}

void regression_of_columns(struct regression *regression, const double *columns, int apart,
                           int count, int rows)
{
    struct matrix_view all = {columns, count + 1, apart};
    multiply_rows(all, all, rows, 1, regression->gram[0], REGRESSORS);
    regression->count = count;
    memcpy(regression->right, regression->gram[count], count * sizeof *regression->right);
}

double *regression_solve(const struct regression *regression, int count, double coeffs[REGRESSORS],
                         struct error *err)
{
    double gram[REGRESSORS][REGRESSORS], greatest = DBL_MIN / RIDGE;
    int positions[REGRESSORS];
    for (int i = 0; i < count; i++)
        greatest = fmax(greatest, regression->gram[i][i]);
    for (int i = 0; i < count; i++) {
        for (int j = 0; j <= i; j++)
            gram[i][j] = gram[j][i] = regression->gram[i][j];
        gram[i][i] += RIDGE * greatest;
        positions[i] = i;
    }
    double *factor = cholesky_new((struct submatrix){gram[0], REGRESSORS, positions, count});
    if (!factor) {
        error_no_memory(err);
        return NULL;
    }
    for (int i = 0; i < REGRESSORS; i++)
        coeffs[i] = i < count ? regression->right[i] : 0;
    cholesky_forward(factor, count, coeffs);
    cholesky_back(factor, count, coeffs);
    return factor;
}

double regression_leverage(const double *factor, int count, const double *row)
{
    double whitened[REGRESSORS] = {0};
    memcpy(whitened, row, count * sizeof *row);
    cholesky_forward(factor, count, whitened);
    return dot(whitened, whitened, count);
}

bool regression_fit(const struct regression *regression, int count, double coeffs[REGRESSORS],
                    struct error *err)
{
    double *factor = regression_solve(regression, count, coeffs, err);
    bool ok = factor != NULL;
    free(factor);
    return ok;
}
