/* The phase of one frame of fringes, up to its sign. */
#pragma once

#include "optics/backend/phase_ops.h"
#include "optics/base/warning.h"
#include "optics/phase/interferogram.h"

/*
 * Draws what is to be shown on an image of the frame's size, where it is right only within `part`.
 * The frame is in the host's memory. The phase is wrapped, and in turns.
 */
bool single_frame_solve(struct workspace *ws, const struct stack *frame, const struct bitmask *part,
                        enum fringe_view shown, struct patch *image, struct fringe_quality *quality,
                        struct warnings *warnings, struct error *err);
