/* The turn and the shift that lay one map's landmarks on another's. */
#pragma once

#include "optics/combine/landmarks.h"

/* Takes z to turn x z + shift. */
struct motion {
    double complex turn, shift;
    double residual_px; /* the RMS distance that is left */
};

/* Counter-clockwise as seen, where rows run down. */
static inline double motion_degrees(struct motion motion)
{
    return -carg(motion.turn) * 180 / M_PI;
}

/*
 * The map's own landmarks have had the turn that the user expects. Where several motions fit, the
 * least is taken; and if that turn was stated, the motion may not turn them much further.
 */
bool landmarks_register(const struct landmarks *own, const struct landmarks *first,
                        bool turn_is_stated, struct motion *motion, struct error *err);
