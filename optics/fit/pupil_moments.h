/* The sum of each harmonic over a pupil, from which its Gram matrix follows. */
#pragma once

#include "optics/backend/workspace.h"
#include "optics/pupil/pupil.h"

bool pupil_moments(const struct workspace *ws, const struct pupil *pupil, const struct circle *disc,
                   int degree, double *moments, struct error *err);

/* Starts on pupil_moments. Only for a back end that has `prefetch`. */
bool pupil_moments_prefetch(const struct workspace *ws, const struct pupil *pupil,
                            const struct circle *disc, int degree, struct error *err);
