/* The one circle on which all the maps of a set are fitted. */
#pragma once

#include "optics/absolute/design.h"
#include "optics/map/patch.h"
#include "optics/pupil/pupil.h"

/* Where a measurement's part lies on the camera. */
struct footprint {
    struct grid grid;
    struct circle circle;
    size_t pixels; /* that took part */
};

/* The largest circle about the outlines' median centre that lies within every one of them. */
bool common_circle(const struct footprint *footprints, int count, struct circle *circle,
                   struct warnings *warnings, struct error *err);

/* Whether the frame has every pixel of the circle. */
bool circle_check_within(const struct circle *circle, struct window window, struct error *err);

/* How many of a window's pixels a circle on the camera holds. */
size_t circle_pixels(struct circle circle, struct window window);

/* Whether it lacks so much of its own circle that footprint_room is worth asking. */
bool footprint_may_be_ragged(const struct footprint *footprint);

/* The radius to which a circle, in the mask's columns and rows, must shrink to clear its rim. */
bool footprint_room(const struct bitmask *mask, struct circle circle, double *radius,
                    struct error *err);
