/* How repeated maps differ from each other, less each set of aberrations that `remove` can name. */
#pragma once

#include "optics/combine/scatter.h"
#include "optics/fit/part.h"

/* Sums over a lattice of the pixels. Start zeroed, but for the circle. */
struct drift {
    struct circle circle; /* of the aberrations, in the maps' own columns and rows */
    double squares[REMOVAL_SETS], samples;
    double noise_squares, noise_samples; /* of what differs between pixels a little apart */
};

/*
 * Adds how a levelled map, plus the plane, departs from the mean of those before it. Both are
 * given as for the passes in optics/backend/averaging.h.
 */
bool drift_add(struct drift *drift, const struct workspace *ws, const struct pixel_job *map,
               struct plane plane, struct error *err);

/* NaN for a single map. */
struct scatter drift_scatter(const struct drift *drift);

/* Doubts an average whose maps differ too much for their mean to stand for them, given its fit. */
void scatter_doubt_unlike(struct scatter scatter, unsigned remove, const struct fit_result *fit,
                          struct warnings *warnings);
