/* Notices a part that was padded with a constant where it should have been marked as no data. */
#pragma once

#include "optics/bitmask.h"
#include "optics/glance.h"

/* The mask must not be empty. The extents and bounds are its outline. */
void rim_sample(const struct bitmask *mask, const struct span *extents, struct bounds bounds,
                struct rim *rim);

/*
 * Whether such padding takes part in the fit, and one pixel of it. A wholly constant frame looks
 * padded too: the caller rules that out.
 */
bool padding_find(const struct rim *rim, const struct glance *glance, struct position *found);
