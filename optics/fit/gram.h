/* The Gram matrix of a list of terms over a pupil, from the pupil's moments. */
#pragma once

#include "optics/base/parallel.h"
#include "optics/fit/expansion.h"

/*
 * Writes gram[i * count + j], the mean over the pupil of term i x term j, both at unit RMS. The
 * expansion is the list's, and the moments are on its disc, to twice its degree. `helpers` may be
 * NULL, and never shows in the bits.
 */
bool gram_matrix(const struct term_list *list, const struct expansion *expansion,
                 const double *moments, size_t pixels, struct parallel *helpers, double *gram,
                 struct error *err);
