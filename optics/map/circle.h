/* Circles on the pixel grid. */
#pragma once

#include "optics/map/bitmask.h"

#include <math.h>

struct place {
    double column, row;
};

/* cx and the radius count columns, cy counts rows. A row is `aspect` columns tall. */
struct circle {
    double cx, cy, radius, aspect;
};

/* The pixels of a row whose centres are within the circle, and within a frame of this width. */
SHARED_INLINE struct span circle_span(const struct circle *circle, int row, int width)
{
    struct span span = {0, -1};
    double dy = (row - circle->cy) * circle->aspect;
    double squared = (circle->radius - dy) * (circle->radius + dy);
    if (circle->radius > 0 && squared > 0) {
        double half_chord = sqrt(squared);
        span.first = max_int((int)ceil(circle->cx - half_chord), 0);
        span.last = min_int((int)floor(circle->cx + half_chord), width - 1);
    }
    return span;
}

static inline bool circles_equal(const struct circle *a, const struct circle *b)
{
    return a->cx == b->cx && a->cy == b->cy && a->radius == b->radius && a->aspect == b->aspect;
}

/* In pixels. */
static inline double circle_area(const struct circle *circle)
{
    return M_PI * circle->radius * circle->radius / circle->aspect;
}

/* Centred on the frame, through the centres of the pixels of its nearer edges. */
struct circle circle_inscribed(int width, int height, double aspect);

/*
 * The smallest circle that holds the centres of a mask's pixels, of which there must be one, from
 * the extent of each of its rows. False when memory runs out.
 */
bool circle_enclosing_rows(const struct span *extents, int height, double aspect,
                           struct circle *circle);

/* The smallest circle that holds one or more places among square pixels. */
struct circle circle_enclosing_places(const struct place *places, size_t count);

/* How near to the circle's centre a mask's pixels come, or 0 if within a pixel. */
double circle_hole_radius(const struct circle *circle, const struct bitmask *mask);
