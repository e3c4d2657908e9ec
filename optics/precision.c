#include "optics/precision.h"

#define FLOAT_ROUNDING 0x1p-24

bool precision_allows_single_sums(const struct plan *plan, double gain)
{
    if (plan->list.domain.family != FAMILY_CIRCULAR) /* they grow off the part */
        return false;
    gain = fmax(gain, plan->removal.gain);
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
    const struct quadrature *rule = plan->rule;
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
