/* The points by which one map of a part can be laid on another: its centre, its corners, or its
 * marks. */
#pragma once

#include "optics/base/error.h"
#include "optics/map/circle.h"

#include <complex.h>

enum { LEAST_FIDUCIALS = 3, MOST_LANDMARKS = 12 };

struct landmarks {
    enum { LANDMARKS_CENTRE, LANDMARKS_CORNERS, LANDMARKS_HOLES } kind;
    int count;
    double complex
        at[MOST_LANDMARKS]; /* column + i x row x aspect; corners are in order around the part */
    double size[MOST_LANDMARKS]; /* the radius of a round part, or the pixels of a hole */
    double complex centre;       /* with holes: that of the outline if it is round, else NaN */
};

/* Both take the pixels that have data, without specks. */

/* Refuses a part that is neither round nor four-sided. */
bool landmarks_of_outline(const struct bitmask *part, double aspect, struct landmarks *found,
                          struct error *err);

/* The largest holes. Refuses a part with too few. */
bool landmarks_of_holes(const struct bitmask *part, double aspect, struct landmarks *found,
                        struct error *err);
