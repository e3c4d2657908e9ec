/* The Gram matrix of a list of terms over a pupil, from the pupil's moments. */
#pragma once

#include "optics/engine.h"
#include "optics/pupil.h"
#include "optics/terms.h"

/*
 * Writes gram[i * count + j], the mean over the pupil of term i x term j, both at unit RMS.
 * No term may pass `degree`, and `disc` must be harmonics_disc for that degree.
 */
bool gram_matrix(const struct engine *engine, const struct pupil *pupil, const struct circle *disc,
                 int degree, const struct term_tables *terms, double *gram, struct error *err);
