#include "optics/phase/regression.h"

#include "optics/fit/cholesky.h"

#include <float.h>
#include <string.h>

/* As shares of the greatest diagonal entry, and well above the rounding of the sums. */
#define RIDGE 1e-10
#define COARSE_RIDGE 1e-5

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

VECTORISED double column_dot(const float *a, const float *b, int rows)
{
    float sums[COLUMN_LANES] = {0};
    for (int first = 0; first < rows; first += COLUMN_LANES)
        for (int i = 0; i < COLUMN_LANES; i++)
            sums[i] += a[first + i] * b[first + i];
    UNROLLED
    for (int half = COLUMN_LANES / 2; half > 0; half /= 2)
        for (int i = 0; i < half; i++)
            sums[i] += sums[half + i];
    return sums[0];
}

void regression_take_columns(struct regression *regression, struct columns columns, int first,
                             int count)
{
    regression->is_coarse = true;
    regression->count = count;
    for (int i = first; i < count; i++)
        for (int j = 0; j <= i; j++)
            regression->gram[i][j] = column_dot(columns.values + i * columns.apart,
                                                columns.values + j * columns.apart, columns.rows);
}

void regression_take_values(struct regression *regression, struct columns columns, int count,
                            const float *values)
{
    for (int i = 0; i < count; i++)
        regression->right[i] = column_dot(columns.values + i * columns.apart, values, columns.rows);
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
        gram[i][i] += (regression->is_coarse ? COARSE_RIDGE : RIDGE) * greatest;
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
