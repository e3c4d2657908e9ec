/*
 * Finds one exact value that a program wrote where it had no data: around the part, in a hole, or
 * at dropouts. Frames are in the host's memory.
 */
#pragma once

#include "optics/pupil/probes.h"

enum padding_finding {
    PADDING_NONE,
    PADDING_FOUND,
    PADDING_FOUND_ROUGHLY, /* heights have its value too, and cannot all be told from it */
    PADDING_UNSURE,        /* whether it is padding at all */
};

struct padding {
    struct position at; /* one pixel of it */
    /*
     * Quantised heights may have that value too. A run of it along a row is then kept as heights if
     * the pixels at both its ends are within so much of it. Otherwise this is 0.
     */
    float kept_within;
};

/* Some pixels that have a jump in height beside them. */
enum { MOST_CLIFFS = 1024 };

struct cliffs {
    int count;
    struct position at[MOST_CLIFFS];
};

/* Around the part or in a hole. */
enum padding_finding padding_in_plateaus(const struct frame *frame, const struct probes *probes,
                                         struct padding *found);

/* At dropouts, and wherever the probes missed it. */
enum padding_finding padding_at_cliffs(const struct frame *frame, const struct probes *probes,
                                       const struct cliffs *cliffs, struct padding *found);

/* Writes the frame with NaN for this value to `pixels`, which may be its own, and points it there.
 */
void padding_blank(struct frame *frame, float value, float kept_within, float *pixels);

/* Whether programs often write this value for no data. */
bool padding_is_customary(float value);
