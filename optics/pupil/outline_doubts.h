/*
 * Whether the pixels that take part are one part, and the whole of it. Each function adds the
 * doubts that it finds, and but for the last is false only when memory runs out.
 */
#pragma once

#include "optics/pupil/selection.h"

/* The aperture that a request states. It may reach past the frame. Start zeroed. */
struct region {
    bool has_box, has_circle;
    struct bounds box;
    struct circle circle;
    double inner_radius; /* of the obscuration, which has that centre even if no circle is stated */
};

/* The least share of a stated aperture that must have data. */
#define LEAST_COVERAGE 0.95

/* Its pixels in a row of a frame, the obscuration's among them. */
struct span region_span(const struct region *region, int row, int width);

/* Clears what lies outside it, and its obscuration. */
void region_keep(const struct region *region, struct bitmask *mask);

/* Do specks widen the circle that encloses a mask, whose rows have these extents? */
bool doubt_stray_circle(const struct bitmask *mask, const struct span *extents,
                        const struct circle *circle, struct warnings *warnings);

/* Do they set the rectangle that bounds it, or with `ring`, the hole in that circle? */
bool doubt_stray_bounds(const struct bitmask *mask, const struct circle *ring,
                        struct warnings *warnings);

/* Is it several parts, or too little of the region, or cut down by a correction? */
bool doubt_part(const struct selection *selection, const struct pupil_spec *spec,
                const struct region *region, struct warnings *warnings);

/*
 * Returns whether the trim has taken some of the region's rim, given the extents of the rows that
 * are left. It doubts an average's, whose rim cannot be had back to see if that matters.
 */
bool doubt_trimmed_rim(const struct selection *selection, const struct pupil_spec *spec,
                       const struct region *region, const struct span *extents,
                       struct warnings *warnings);
