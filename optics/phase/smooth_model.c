#include "optics/phase/smooth_model.h"

#include "optics/fit/cholesky.h"
#include "optics/phase/levels.h"

_Static_assert((int)MODEL_DEGREE <= REGRESSION_DEGREE, "a regression has room for the model");

/* The frame is the same for either sign, so the strongest of the two tilts and the power is made
 * positive. Every back end then takes the same one. */
static float usual_sign(const struct model_samples *samples)
{
    double means[4] = {0}, products[3] = {0}, strongest = 0;
    for (int i = 0; i < samples->count; i++) {
        const double *row = samples->rows[i],
                     shapes[] = {row[2], -row[1], row[3] + row[5], samples->values[i]};
        for (int j = 0; j < 4; j++)
            means[j] += shapes[j] / samples->count;
        for (int j = 0; j < 3; j++)
            products[j] += shapes[j] * shapes[3] / samples->count;
    }
    for (int j = 0; j < 3; j++) {
        double covariance = products[j] - means[j] * means[3];
        strongest = fabs(covariance) > fabs(strongest) ? covariance : strongest;
    }
    return strongest < 0 ? -1 : 1;
}

/* A polynomial swings most at the rim, so the cells there count for more. */
void model_weigh(struct model_samples *samples)
{
    for (int i = 0; i < samples->count; i++)
        samples->weights[i] = powf(fmaxf(samples->values[i] / (CELL_SIDE * CELL_SIDE), 0.45F), -4);
}

bool model_start(struct model_samples *samples, struct single_frame *job, struct error *err)
{
    struct bounds box = {{0, job->cells.width - 1}, {0, job->cells.height - 1}};
    int count = 0;
    samples->regression = (struct regression){.count = MODEL_TERMS};
    for (int i = 0; i < samples->count; i++)
        if (!isnan(samples->values[i])) {
            samples->cells[count] = samples->cells[i];
            samples->values[count] = samples->values[i];
            samples->weights[count] = samples->weights[i];
            polynomials_at(samples->cells[i], box, MODEL_DEGREE, samples->rows[count]);
            regression_add(&samples->regression, samples->rows[count++], 0, samples->weights[i]);
        }
    if ((samples->count = count) < 2 * MODEL_TERMS)
        return error_set(
            err, ERR_NO_FRINGES,
            "there are no fringes within the part; check the light, and any aperture or mask");
    if (!(samples->factor =
              regression_solve(&samples->regression, MODEL_TERMS, (double[REGRESSORS]){0}, err)))
        return false;
    float sign = usual_sign(samples);
    for (int i = 0; i < count; i++)
        samples->values[i] *= sign;
    model_improve(samples, job);
    return true;
}

VECTORISED void model_improve(const struct model_samples *samples, struct single_frame *job)
{
    double coeffs[REGRESSORS] = {0}, *next = coeffs;
    for (int i = 0; i < samples->count; i++)
        for (int term = 0; !isnan(samples->values[i]) && term < MODEL_TERMS; term++)
            coeffs[term] += samples->weights[i] * samples->values[i] * samples->rows[i][term];
    cholesky_forward(samples->factor, MODEL_TERMS, coeffs);
    cholesky_back(samples->factor, MODEL_TERMS, coeffs);
    for (int n = 0; n <= MODEL_DEGREE; n++)
        for (int i = 0; i <= n; i++) /* the rows' polynomials have unit RMS */
            job->model[i][n - i] += (float)(*next++ * sqrt((2.0 * i + 1) * (2.0 * (n - i) + 1)));
}

double model_slope(struct model_samples *samples, const struct single_frame *job)
{
    int count = min_int(samples->count, MODEL_SAMPLES / 8);
    for (int i = 0; i < count; i++) {
        int row = samples->cells[i].row, column = samples->cells[i].column;
        float own = model_at(job, job->cells, row, column);
        samples->values[i] = length_of(model_at(job, job->cells, row, column + 1) - own,
                                       model_at(job, job->cells, row + 1, column) - own);
    }
    return quantile_of(samples->values, count, 0.5);
}
