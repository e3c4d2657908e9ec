/* The Gram matrix of a list of terms over a pupil, from the pupil's moments. */
#pragma once

#include "optics/fit/expansion.h"

/*
 * Writes gram[i * count + j], the mean over the pupil of term i x term j, both at unit RMS. The
 * moments are on the expansion's disc, to twice its degree. False when memory runs out.
 */
bool gram_matrix(const struct expansion *terms, const double *moments, size_t pixels, double *gram);
