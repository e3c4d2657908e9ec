/* Notices a part that was padded with a constant where it should have been marked as no data. */
#pragma once

#include "optics/frame.h"
#include "optics/pupil.h"

/*
 * Whether such padding takes part in the fit, and one pixel of it. Reads a few dozen pixels of an
 * unpadded frame. A wholly constant frame looks padded too: the caller rules that out.
 */
bool padding_find(const struct frame *frame, const struct pupil *pupil, struct position *found);
