/* The Gram matrix of a list of terms over a pupil, from the pupil's moments. */
#pragma once

#include "optics/engine.h"
#include "optics/expansion.h"
#include "optics/pupil.h"

/*
 * Writes gram[i * count + j], the mean over the pupil of term i x term j, both at unit RMS.
 * `disc` is the expansion's, and must be harmonics_disc for its degree.
 */
bool gram_matrix(const struct engine *engine, const struct pupil *pupil, const struct circle *disc,
                 const struct expansion *terms, double *gram, struct error *err);
