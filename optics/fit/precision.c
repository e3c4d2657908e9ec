#include "optics/fit/precision.h"

#include "optics/backend/dense_ops.h"
#include "optics/fit/eigen.h"

#define FLOAT_ROUNDING 0x1p-24

bool precision_allows_single_sums(const struct plan *plan, double gain)
{
    if (plan->list.domain.family != FAMILY_CIRCULAR) /* they grow off the part */
        return false;
    gain = fmax(gain, plan->removal.gain) * (1 + EIGEN_WORST_ERROR);
    double scattered = plan->degree * plan->degree / sqrt((double)plan->pupil.pixels);
    return FLOAT_ROUNDING * gain * (1 + 2 * scattered) <= PRECISION_PROMISE / 2;
}

bool precision_allows_single_range(double range)
{
    return range == 0 || (range > 1e-12 && range < 1e12);
}

bool precision_allows_single_series(const struct plan *plan, const struct polynomial *polynomial,
                                    double range)
{
    /* At a row's ends T_k has a slope of k^2, which magnifies the rounding of t and of Clenshaw's
     * recurrence. PV takes the error twice, and shares the promise with the coefficients. */
    const struct quadrature *rule = plan->expansion.rule;
    for (int first = 0; first < rule->side; first += HARMONICS_BATCH) {
        int rows = min_int(HARMONICS_BATCH, rule->side - first);
        chebyshev_rows series;
        harmonics_expand(polynomial->degree, rule->chords + first, rows, polynomial->coefficients,
                         series);
        for (int i = 0; i < rows; i++) {
            double magnified = 0;
            for (int k = 0; k <= polynomial->degree; k++)
                magnified += fabs(series[k][i]) * (1 + k * k);
            if (!(FLOAT_ROUNDING * magnified <= range * PRECISION_PROMISE / 3))
                return false;
        }
    }
    return true;
}

bool precision_allows_single_spec(const struct plan_spec *spec)
{
    return (!spec->modes.stack || spec->modes.zernike_terms > 0) &&
           (spec->remove == 0 || spec->remove & 1U << ABERRATION_PISTON);
}

bool precision_allows_single_images(const struct plan *plan, const struct solver *solver,
                                    const double *coeffs, double left, double range)
{
    double rebuilt = 0, peak = 1, pixels = (double)plan->pupil.pixels;
    for (int i = 0; i < plan->size; i++)
        rebuilt += fabs(coeffs[i]) * plan_peak(plan, i);
    for (int i = 0; i < solver->count; i++)
        peak = fmax(peak, plan_peak(plan, solver->terms[i]));
    /* Roundings average out, but a tilt repeats them in every row, a sum has one a tile, and a mode
     * may have only a few values. */
    bool modes = solver->count > 0 && solver->terms[solver->count - 1] >= plan->list.count;
    double damping = modes ? 1 : fmin(pow(pixels, -0.25) + sqrt(TILE_PIXELS / pixels), 1);
    double leaked = (sqrt(solver->gain) * rebuilt + solver->gain * left) * damping * peak;
    /* PV takes the error of a pixel twice, and the last correction has half of the promise. */
    return 2 * FLOAT_ROUNDING * rebuilt <= range * PRECISION_PROMISE / 4 &&
           FLOAT_ROUNDING * leaked <= range * PRECISION_PROMISE;
}
