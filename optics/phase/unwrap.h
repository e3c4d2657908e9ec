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

/* With no guide: pixels are reached in the order of their doubts, which run from 0 to 1. */
bool unwrap_by_doubt(const struct workspace *ws, const struct patch *turns,
                     const struct patch *doubts, struct patch *unwrapped, struct error *err);
