/* How repeated maps differ from each other, less each set of aberrations that `remove` can name. */
#pragma once

#include "optics/basis/zernike.h"
#include "optics/map/patch.h"

enum { REMOVAL_SETS = 1 << ABERRATION_COUNT };

/* Sums over a lattice of the pixels. Start zeroed, but for the circle. */
struct drift {
    struct circle circle; /* of the aberrations, in the maps' own columns and rows */
    double squares[REMOVAL_SETS], samples;
    double noise_squares, noise_samples; /* of what differs between pixels a little apart */
};

/* Variances of one map's pixel, in nm^2. */
struct scatter {
    double less[REMOVAL_SETS];
    double noise; /* the most of that which pixel noise could explain */
};

/*
 * Adds how map + plane departs from the mean of those before it, of which `counts` has the number
 * at each pixel. False when memory runs out.
 */
bool drift_add(struct drift *drift, const struct patch *map, struct plane plane, const float *mean,
               const float *counts);

/* NaN for a single map. */
struct scatter drift_scatter(const struct drift *drift);

/*
 * Whether the maps differ in figure, less these aberrations, by enough to put their mean in doubt.
 * That has an RMS of `figure_nm` less the same. Gives the RMS of those differences.
 */
bool scatter_is_unlike(const struct scatter *scatter, unsigned remove, int maps, double figure_nm,
                       double *difference_nm);
