/* Whether the pixels that take part are one part, and the whole of it. Each function adds the
 * doubts that it finds. */
#pragma once

#include "optics/pupil/selection.h"

/* The least share of a stated aperture that must have data. */
#define LEAST_COVERAGE 0.95

/* Do specks widen the circle that encloses a measured mask? */
bool doubt_stray_circle(const struct workspace *ws, struct mask *mask, const struct circle *circle,
                        struct warnings *warnings, struct error *err);

/* Do they set the rectangle that bounds it, or with `ring`, the hole in that circle? */
bool doubt_stray_bounds(const struct workspace *ws, struct mask *mask, const struct circle *ring,
                        struct warnings *warnings, struct error *err);

/* Is it several parts, or too little of the region, or cut down by a correction? The selection's
 * untrimmed mask has been measured. */
bool doubt_part(const struct workspace *ws, const struct selection *selection,
                const struct pupil_spec *spec, const struct region *region,
                struct warnings *warnings, struct error *err);

/*
 * Returns whether the trim has taken some of the region's rim, given the extents of the rows that
 * are left. It doubts an average's, whose rim cannot be had back to see if that matters.
 */
bool doubt_trimmed_rim(const struct selection *selection, const struct pupil_spec *spec,
                       const struct region *region, const struct span *extents,
                       struct warnings *warnings);
