/* Finds jumps in height that belong to the fringes, and not to the part. */
#pragma once

#include "optics/screen/padding.h"

enum { MOST_FRINGE_SIZES = 4 };

/* Of the pixels that take part in a frame in the host's memory. */
struct jump_search {
    const struct frame *frame;
    const struct bitmask *pupil;
    const struct probes *probes;
    const struct cliffs *cliffs;
    double radius; /* of a disc with as many pixels */
    bool smoothed; /* looks for jumps that a filter has spread, and not for sharp ones */
    int fringe_count;
    double fringes[MOST_FRINGE_SIZES]; /* the heights that one may have, in pixel values */
};

/* The jumps that were found. */
struct jumps {
    int count;
    double size; /* of one fringe, in pixel values */
    struct bounds where;
};

/* Whether the heights jump from one end of their range to the other. */
bool jumps_wrap(const struct jump_search *search, struct jumps *found);

/* Whether they jump by whole fringes, between neighbours or across a gap in the data. */
bool jumps_of_fringes(const struct jump_search *search, struct jumps *found);
