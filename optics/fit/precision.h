/*
 * When float32 is enough for the work on each pixel. The promise is 2e-6 of the height range, and
 * each pass is judged against it on its own.
 */
#pragma once

#include "optics/fit/plan.h"

enum precision { PRECISION_AUTO, PRECISION_MIXED, PRECISION_DOUBLE };

#define PRECISION_PROMISE 2e-6

/* Whether the pupil damps the rounding of float32 row sums enough, for a solver of this gain. */
bool precision_allows_single_sums(const struct plan *plan, double gain);

/*
 * Whether heights of this range, in pixel values, and their squares stay clear of float32's ends.
 */
bool precision_allows_single_range(double range);

/* Whether the polynomial is gentle enough to be evaluated in float32 beside such heights. */
bool precision_allows_single_series(const struct plan *plan, const struct polynomial *polynomial,
                                    double range);

/*
 * Whether four-byte images can serve at all. A fit without piston takes the heights' whole level
 * through the images' means, whose rounding refinement never sees.
 */
bool precision_allows_single_spec(const struct plan_spec *spec);

/* Whether four-byte images can carry these coefficients from a solver, when they leave an RMS of
 * `left`. Refinement mends the solve, but not the rounding of the images themselves. */
bool precision_allows_single_images(const struct plan *plan, const struct solver *solver,
                                    const double *coeffs, double left, double range);
