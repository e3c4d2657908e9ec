/* Unwrapping: adds whole fringes to each pixel, so that neighbours are within half a fringe. */
#pragma once

#include "optics/backend/phase_ops.h"

/*
 * Writes a new image, in the frame's pixel values, of which `fringe` makes one. The frame is in the
 * back end's memory, and its values are within 30,000 fringes of zero. Each island starts from a
 * turn of its own. *breaks is how many pairs of neighbours are still over half a fringe apart.
 */
bool unwrap_frame(const struct workspace *ws, const struct frame *wrapped, double fringe,
                  struct patch *unwrapped, size_t *breaks, struct error *err);
