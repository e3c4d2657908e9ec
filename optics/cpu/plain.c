/* The kernels in plain C and float64. They define the answers for every other path. */
#include "optics/cpu/kernels.h"

#include <string.h>

static double t_at(const struct row *row, int column)
{
    return (column - row->centre) * row->t_per_column;
}

static double height_at(const struct row *row, int column)
{
    return (double)row->pixels[column] - row->pivot;
}

static void add_chebyshev(double value, double t, int degree, double *sums)
{
    double now = value, before = value * t; /* T(-1) = T(1) */
    for (int k = 0; k <= degree; k++) {
        sums[k] += now;
        double next = 2 * t * now - before;
        before = now;
        now = next;
    }
}

static double clenshaw(const struct series *series, double t)
{
    double now = 0, after = 0;
    for (int k = series->degree; k > 0; k--) {
        double next = series->coefficients[k] + 2 * t * now - after;
        after = now;
        now = next;
    }
    return series->coefficients[0] + t * now - after;
}

static uint64_t valid_mask(const float *pixels, float marker)
{
    uint64_t bits = 0;
    for (int i = 0; i < 64; i++)
        bits |= (uint64_t)pixel_has_data(pixels[i], marker) << i;
    return bits;
}

static void mask_sums(const struct row *row, int degree, double *sums)
{
    memset(sums, 0, (degree + 1) * sizeof *sums);
    for (int column = row->span.first; column <= row->span.last; column++)
        if (bit_at(row->bits, column))
            add_chebyshev(1, t_at(row, column), degree, sums);
}

static void height_sums(const struct row *row, int degree, double *sums, struct stats *heights)
{
    memset(sums, 0, (degree + 1) * sizeof *sums);
    for (int column = row->span.first; column <= row->span.last; column++) {
        if (!bit_at(row->bits, column))
            continue;
        double height = height_at(row, column);
        add_chebyshev(height, t_at(row, column), degree, sums);
        *heights = stats_join(*heights, (struct stats){height, height, 0});
    }
}

static void deviations(const struct row *row, const struct series *series, struct stats *stats)
{
    for (int column = row->span.first; column <= row->span.last; column++)
        for (int i = 0; bit_at(row->bits, column) && i < BACKEND_POLYNOMIALS; i++) {
            double left = height_at(row, column) - clenshaw(&series[i], t_at(row, column));
            stats[i] = stats_join(stats[i], (struct stats){left, left, left * left});
        }
}

static void render(const struct row *row, double weight, const struct series *series, float *map)
{
    for (int column = row->span.first; column <= row->span.last; column++)
        if (bit_at(row->bits, column))
            map[column] =
                (float)(weight * height_at(row, column) - clenshaw(series, t_at(row, column)));
}

const struct kernels kernels_plain = {
    .valid_mask = valid_mask,
    .mask_sums = mask_sums,
    .render = render,
    .in_double = {height_sums, deviations},
};
