/* Lays maps on the first one's grid: flipped, turned, and aligned with it. */
#pragma once

#include "optics/combine/landmarks.h"
#include "optics/fit/part.h"

enum alignment { ALIGN_CAMERA, ALIGN_OUTLINE, ALIGN_FIDUCIALS };

struct placing {
    /* The map is mirrored, and then turned counter-clockwise, about the centre of its own circle.
     */
    unsigned flip;
    double rotate_deg;
    bool turn_is_stated;

    /* What the alignment then found. */
    double turned_deg;  /* in all */
    struct place moved; /* the centre of that circle, on the camera */
    double residual_px;
};

struct placer {
    int align; /* enum alignment */
    struct window window;
    struct landmarks first;
};

/* Allocates an image of the window, with the pixels that took part in the fit, in nanometres less
 * *offset_nm. */
bool placer_draw(struct placer *placer, const struct analysis *analysis, bool is_first,
                 struct placing *placing, struct patch *image, double *offset_nm,
                 struct error *err);
