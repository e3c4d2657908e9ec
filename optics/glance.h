/* The few pixels that a fit reads by themselves, wherever the frame lies: its pivot and its rim. */
#pragma once

#include "optics/frame.h"

enum { RIM_LINES = 20, RIM_PIXELS = 4 * RIM_LINES, TEXTURE_PIXELS = 8 };

/* A pupil's first pixel, and both ends of some of its rows and columns. */
struct rim {
    struct position first;
    int count;
    struct rim_pixel {
        struct position at, inward; /* the second is a step of one pixel */
        int length;                 /* to the other end */
    } pixels[RIM_PIXELS];
};

struct plateau {
    float value; /* NaN where the rim is not level */
    int ending;  /* 1 as padding ends, -1 as a terrace does, 0 when it never ends */
};

struct glance {
    float pivot;
    struct plateau plateaus[RIM_PIXELS];
};

/* NaN off the frame. */
SHARED_INLINE float pixel_along(const struct frame *frame, struct position from,
                                struct position step, int steps)
{
    int row = from.row + steps * step.row, column = from.column + steps * step.column;
    bool inside = row >= 0 && row < frame->height && column >= 0 && column < frame->width;
    return inside ? frame_row(frame, row)[column] : NAN;
}

SHARED_INLINE bool level_along(const struct frame *frame, struct position at, struct position step)
{
    float here = pixel_along(frame, at, step, 0);
    return pixel_along(frame, at, step, 1) == here || pixel_along(frame, at, step, -1) == here;
}

/* Walks inward to the plateau's end. */
SHARED_INLINE int plateau_ending(const struct frame *frame, struct position at,
                                 struct position inward, int length)
{
    int changes = 0, edge = 0;
    float previous = pixel_along(frame, at, inward, 0), cliff = 0;
    for (int i = 1; i <= length; i++) {
        float pixel = pixel_along(frame, at, inward, i);
        if (!pixel_has_data(pixel, frame->marker) || pixel == previous)
            continue;
        float rise = fabsf(pixel - previous);
        previous = pixel;
        if (++changes == 1) {
            cliff = rise;
            edge = i;
        } else if (changes == 2 && cliff > 3.5F * rise) {
            return 1;
        } else if (changes == TEXTURE_PIXELS) {
            /* A line one pixel thick, with no cliff, is only a contour of a tilt. */
            return i - edge < TEXTURE_PIXELS && level_along(frame, at, inward) ? 1 : -1;
        }
    }
    return changes ? -1 : 0;
}

/* Fills in one of RIM_PIXELS shares, in any order. */
SHARED_INLINE void glance_share(const struct frame *frame, const struct rim *rim, int i,
                                struct glance *glance)
{
    if (i == 0)
        glance->pivot = frame_row(frame, rim->first.row)[rim->first.column];
    struct plateau plateau = {NAN, 0};
    if (i < rim->count) {
        struct position at = rim->pixels[i].at, inward = rim->pixels[i].inward,
                        across = {inward.column, inward.row};
        if (level_along(frame, at, across)) {
            plateau.value = pixel_along(frame, at, inward, 0);
            plateau.ending = plateau_ending(frame, at, inward, rim->pixels[i].length);
        }
    }
    glance->plateaus[i] = plateau;
}

/* Of a frame in the host's memory. Reads little but the rim, unless that is padded. */
static inline void glance_at(const struct frame *frame, const struct rim *rim,
                             struct glance *glance)
{
    for (int i = 0; i < RIM_PIXELS; i++)
        glance_share(frame, rim, i, glance);
}
