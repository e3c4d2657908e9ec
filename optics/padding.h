/* Notices a part that was padded with a constant where it should have been marked as no data. */
#pragma once

#include "optics/bitmask.h"
#include "optics/frame.h"

enum { RIM_LINES = 20 };

/* Both ends of some of a pupil's rows and columns. */
struct rim {
    int count;
    struct rim_pixel {
        struct position at, inward; /* the second is a step of one pixel */
        int length;                 /* to the other end */
    } pixels[4 * RIM_LINES];
};

/* The mask must not be empty. */
void rim_sample(const struct bitmask *mask, struct rim *rim);

/*
 * Whether such padding takes part in the fit, and one pixel of it. Reads little but the rim of an
 * unpadded frame. A wholly constant frame looks padded too: the caller rules that out.
 */
bool padding_find(const struct frame *frame, const struct rim *rim, struct position *found);
