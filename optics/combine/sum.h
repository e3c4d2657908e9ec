/* A weighted sum of maps on one camera grid. It is built in the back end's memory, a map at a time.
 */
#pragma once

#include "optics/fit/part.h"

/* How a map enters the sum. It is mirrored, and then turned, about the centre of its own circle. */
struct addend {
    double weight;
    unsigned flip;
    double rotate_deg; /* counter-clockwise */
};

struct sum {
    struct patch heights; /* in nanometres; zeros at first, and no data where any map has none */
    double offset_nm;     /* what they stand on */
};

/* Adds the pixels that took part in the fit. On failure the sum is as it was. */
bool sum_add(struct sum *sum, const struct analysis *analysis, struct addend addend,
             struct error *err);
