/* Moving the frame to another grid. Each step replaces the inspector's image, and updates its
 * state. */
#pragma once

#include "optics/steps/inspector.h"

enum { FLIP_LEFT_RIGHT = 1, FLIP_TOP_BOTTOM = 2 };

/* In this order, as one resampling. */
struct reshaping {
    struct numbers transform; /* none, or the 6 or 9 entries of a projection, row after row */
    unsigned flip;
    double rotate_deg; /* counter-clockwise */
};

static inline bool reshaping_given(const struct reshaping *reshaping)
{
    return reshaping->transform.count > 0 || reshaping->flip || reshaping->rotate_deg != 0;
}

/* On to the smallest grid that holds the whole frame. */
bool regrid_reshape(struct inspector *inspector, const struct reshaping *reshaping,
                    struct error *err);

/* These two change the size of a pixel, and carry the circle along. */
bool regrid_bin(struct inspector *inspector, int factor, struct circle *circle, struct error *err);
bool regrid_resize(struct inspector *inspector, double factor, struct circle *circle,
                   struct error *err);
