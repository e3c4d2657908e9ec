#include "optics/combine/drift.h"

#include <stdlib.h>

/* The aberrations are smooth, so this many pixels a side show them as well as all would. */
enum { MOST_SIDE = 256, TERMS = 9 };

/* Speckle makes the noise of neighbours alike, but not that of pixels so far apart. */
enum { NOISE_APART_PX = 4 };

/* The mean is in doubt when its standard error in figure is past both of these. */
#define UNLIKE_SHARE 0.15
#define UNLIKE_NM 0.5

#define WORST_CONDITION 1e4

static const enum aberration aberration_of[TERMS] = {
    ABERRATION_PISTON, ABERRATION_TILT,        ABERRATION_TILT,
    ABERRATION_POWER,  ABERRATION_ASTIGMATISM, ABERRATION_ASTIGMATISM,
    ABERRATION_COMA,   ABERRATION_COMA,        ABERRATION_SPHERICAL};

/* The normal equations of one map's departure. */
struct departure {
    double gram[TERMS * TERMS], right_side[TERMS], squares, weights;
};

static void add_sample(struct departure *sums, const struct circle *circle, int row, int column,
                       double step, double weight)
{
    double x = (column - circle->cx) / circle->radius,
           y = (circle->cy - row) * circle->aspect / circle->radius, r2 = x * x + y * y;
    const double terms[TERMS] = {1,
                                 x,
                                 y,
                                 2 * r2 - 1,
                                 x * x - y * y,
                                 2 * x * y,
                                 (3 * r2 - 2) * x,
                                 (3 * r2 - 2) * y,
                                 6 * r2 * (r2 - 1) + 1};
    for (int i = 0; i < TERMS; i++) {
        sums->right_side[i] += weight * step * terms[i];
        for (int j = 0; j <= i; j++)
            sums->gram[i * TERMS + j] += weight * terms[i] * terms[j];
    }
    sums->squares += weight * step * step;
    sums->weights += weight;
}

/* The sum of squares that a set leaves; NaN if the pixels cannot tell its terms apart. */
static bool left_by(const struct departure *sums, unsigned set, double *left)
{
    struct solver solver = {0};
    double shares[TERMS];
    for (int i = 0; i < TERMS; i++)
        if (set >> aberration_of[i] & 1)
            solver.terms[solver.count++] = i;
    *left = NAN;
    if (!solver_assess(&solver, sums->gram, TERMS))
        return false;
    if (!(solver.condition <= WORST_CONDITION))
        return true;
    if (!solver_factor(&solver, sums->gram, TERMS))
        return false;
    solver_shares(&solver, sums->right_side, shares);
    free(solver.factor);
    *left = sums->squares;
    for (int i = 0; i < solver.count; i++)
        *left -= shares[i] * sums->weights;
    *left = fmax(*left, 0);
    return true;
}

bool drift_add(struct drift *drift, const struct patch *map, struct plane plane, const float *mean,
               const float *counts)
{
    struct departure sums = {0};
    int width = map->window.width, height = map->window.height,
        apart = (int)(2 * drift->circle.radius / MOST_SIDE) + 1;
    for (int row = 0; row < height; row += apart)
        for (int column = 0; column < width; column += apart) {
            size_t i = (size_t)row * width + column, other = i + NOISE_APART_PX;
            /* Welford's weight: the mean so far has an error of its own. */
            double step = map->pixels[i] - mean[i], weight = counts[i] / (counts[i] + 1.0);
            if (isnan(step))
                continue;
            add_sample(&sums, &drift->circle, row, column,
                       step + plane.level + plane.slope_x * column + plane.slope_y * row, weight);
            drift->samples++;
            double change =
                column + NOISE_APART_PX < width ? step - (map->pixels[other] - mean[other]) : NAN;
            drift->noise_squares += isnan(change) ? 0 : weight * change * change / 2;
            drift->noise_samples += !isnan(change);
        }
    if (sums.weights == 0)
        return true;
    gram_mirror(sums.gram, TERMS);
    for (int i = 0; i < TERMS * TERMS; i++)
        sums.gram[i] /= sums.weights;
    for (int i = 0; i < TERMS; i++)
        sums.right_side[i] /= sums.weights;
    for (unsigned set = 0; set < REMOVAL_SETS; set++) {
        double left;
        if (!left_by(&sums, set, &left))
            return false;
        drift->squares[set] += left;
    }
    return true;
}

struct scatter drift_scatter(const struct drift *drift)
{
    /* A variance from n samples is itself uncertain by root (2 / n). */
    double margin = 1 + 4 * sqrt(2 / drift->noise_samples);
    struct scatter scatter = {.noise = margin * drift->noise_squares / drift->noise_samples};
    for (int set = 0; set < REMOVAL_SETS; set++)
        scatter.less[set] = drift->squares[set] / drift->samples;
    return scatter;
}

/*
 * Whether the maps differ in figure, less these aberrations, by enough to put their mean in doubt.
 * That has an RMS of `figure_nm` less the same. Gives the RMS of those differences.
 */
static bool scatter_is_unlike(const struct scatter *scatter, unsigned remove, int maps,
                              double figure_nm, double *difference_nm)
{
    *difference_nm = sqrt(scatter->less[remove] - scatter->noise);
    return *difference_nm / sqrt(maps) > fmax(UNLIKE_SHARE * figure_nm, UNLIKE_NM);
}

void scatter_doubt_unlike(struct scatter scatter, unsigned remove, const struct fit_result *fit,
                          struct warnings *warnings)
{
    int maps = scatter.maps;
    /* Noise leaves its mark on the mean. A ripple that cancels there was not noise. */
    scatter.noise = fmin(scatter.noise, 2 * maps * pow(fit->residual.rms_nm, 2));
    if (scatter.turned) /* only their power should agree */
        scatter.noise = scatter.less[PLANE_TERMS | 1 << ABERRATION_POWER];
    /* Power that drifts is harmless once it is removed, except to the figures that still have it.
     */
    double difference_nm,
        power_rms_nm = remove >> ABERRATION_POWER & 1 ? fit->power_nm / sqrt(12) : 0;
    unsigned bears_on =
        scatter_is_unlike(&scatter, remove | PLANE_TERMS, maps, fit->deviation_nm, &difference_nm)
            ? ON_HEIGHTS
        : scatter_is_unlike(&scatter, PLANE_TERMS, maps, hypot(fit->deviation_nm, power_rms_nm),
                            &difference_nm)
            ? ON_SAG | ON_COEFFICIENTS
            : 0;
    if (bears_on)
        warning_add_on(warnings, WARN_MAPS_UNLIKE, bears_on,
                       "the %d maps differ in figure by %.3g nm RMS, and their mean has %.3g", maps,
                       difference_nm, fit->deviation_nm);
}
