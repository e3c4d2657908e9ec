#include "optics/combine/drift.h"

#include "optics/backend/pixel_passes.h"

#include <stdlib.h>

/* The aberrations are smooth, so this many pixels a side show them as well as all would. */
enum { MOST_SIDE = 256, TERMS = DRIFT_TERMS };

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

/* The equations are divided by the sum of the weights, which is piston's own product. */
static struct departure departure_from(const double sums[DRIFT_SUMS])
{
    const double *product = sums + DRIFT_GRAM;
    struct departure departure = {.squares = sums[DRIFT_SQUARES], .weights = *product};
    for (int i = 0; i < TERMS; i++) {
        departure.right_side[i] = sums[DRIFT_RIGHT_SIDE + i] / departure.weights;
        for (int j = 0; j <= i; j++)
            departure.gram[i * TERMS + j] = *product++ / departure.weights;
    }
    gram_mirror(departure.gram, TERMS);
    return departure;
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

bool drift_add(struct drift *drift, const struct workspace *ws, const struct pixel_job *map,
               struct plane plane, struct error *err)
{
    struct pixel_job job = *map;
    int apart = (int)(2 * drift->circle.radius / MOST_SIDE) + 1;
    job.area = (struct window){0, 0, ceil_div(job.out.window.width, apart),
                               ceil_div(job.out.window.height, apart)};
    job.of.average.drift.apart = apart;
    job.of.average.drift.circle = drift->circle;
    job.of.average.drift.plane = plane;
    double sums[DRIFT_SUMS];
    if (!ws->image->sum_pixels(ws, SUM_drift, &job, sums, err))
        return false;
    if (sums[DRIFT_SAMPLES] == 0)
        return true;
    drift->samples += sums[DRIFT_SAMPLES];
    drift->noise_samples += sums[DRIFT_NOISE_SAMPLES];
    drift->noise_squares += sums[DRIFT_NOISE_SQUARES];
    struct departure departure = departure_from(sums);
    for (unsigned set = 0; set < REMOVAL_SETS; set++) {
        double left;
        if (!left_by(&departure, set, &left))
            return error_no_memory(err);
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
