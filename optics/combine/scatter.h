/* How much the maps of an average differed from each other. */
#pragma once

#include "optics/basis/zernike.h"

/* Of aberrations that `remove` can name. */
enum { REMOVAL_SETS = 1 << ABERRATION_COUNT };

/* Variances of one map's pixel, in nm^2. */
struct scatter {
    double less[REMOVAL_SETS];
    double noise; /* the most of that which pixel noise could explain */
    int maps;
    bool turned; /* so that they differ by design, in all that is not round */
};
