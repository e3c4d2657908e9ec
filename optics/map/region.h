/* The pixels that a stated aperture takes in: a circle, a box or both, less an obscuration. */
#pragma once

#include "optics/map/circle.h"

/* A pixel's centre may lie this far on the wrong side of a circle and still take part. */
#define PUPIL_SLACK_PX 1e-6

/* It may reach past the frame. Zeroed, it holds every pixel. */
struct region {
    bool has_box, has_circle;
    struct bounds box;
    struct circle circle;
    double inner_radius; /* of the obscuration, which has that centre even if no circle is stated */
};

/* The pixels of a row that a circle lets take part. */
SHARED_INLINE struct span pupil_span(struct circle circle, int row, int width)
{
    circle.radius += PUPIL_SLACK_PX;
    struct span span = circle_span(&circle, row, width), none = {0, -1};
    return span.first <= span.last ? span : none;
}

/* Its pixels in a row of a frame, the obscuration's among them. */
SHARED_INLINE struct span region_span(const struct region *region, int row, int width)
{
    struct span whole = {0, width - 1}, none = {0, -1},
                span = region->has_circle ? pupil_span(region->circle, row, width) : whole;
    if (!region->has_box)
        return span;
    bool within = row >= region->box.rows.first && row <= region->box.rows.last;
    return span_overlap(span, within ? region->box.columns : none);
}

/* The obscuration's. */
SHARED_INLINE struct span region_hole(const struct region *region, int row, int width)
{
    struct circle hole = region->circle;
    hole.radius = region->inner_radius - PUPIL_SLACK_PX;
    return circle_span(&hole, row, width);
}
