#include "optics/metrics/printed_table.h"

#include "optics/base/common.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_DECIMALS = 15, LEAST_COUNTED = 4 };

/* The entries must stand so many bits above the tolerance, between them. */
#define LEAST_BITS 14

static double median_of(double *values, int count)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

double printed_step(const struct printed_table *table)
{
    double decimals[MOST_PRINTED];
    int count = 0;
    for (int i = 0; i < table->count; i++) {
        double value = fabs(table->values[i]);
        int own = 0;
        while (own < MOST_DECIMALS && fabs(value - round(value)) > 1e-12 * value)
            value *= 10, own++;
        if (value > 0)
            decimals[count++] = own;
    }
    return count > 0 ? pow(10, -ceil(median_of(decimals, count))) : 0;
}

/* It goes by the median entry, since parts of one batch often share their largest terms. */
double printed_tolerance(const struct printed_table *table, const struct term *terms,
                         unsigned without)
{
    double sizes[MOST_PRINTED], bits = 0;
    int count = 0;
    for (int i = 0; i < table->count; i++)
        if (!isnan(table->values[i]) && term_counts(terms[i], without))
            sizes[count++] = fabs(table->values[i]);
    if (count < LEAST_COUNTED)
        return NAN;
    double share = count == LEAST_COUNTED       ? 0.01
                   : count == LEAST_COUNTED + 1 ? 0.03
                                                : 0.1,
           usual = median_of(sizes, count),
           tolerance = fmax(fmax(share * usual, printed_step(table) / 2), 1e-5 * sizes[count - 1]);
    for (int i = 0; i < count; i++)
        bits += log2(fmax(sizes[i] / tolerance, 1));
    return bits >= LEAST_BITS ? tolerance : NAN;
}
