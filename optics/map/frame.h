/* The samples of a height map, with their encoding. */
#pragma once

#include "optics/base/common.h"

#include <math.h>
#include <stdbool.h>

enum { FRAME_MIN_SIDE = 8, FRAME_MAX_SIDE = 16384 };

/* Magnitudes from here up mean no data, as do NaN and the infinities. */
#define FRAME_NO_DATA_FROM 1e37

struct encoding;

/*
 * A view of pixels that someone else owns. Orientation, sign, unit and the no-data marker are
 * described here and not applied, so that float32 pixels are measured where they were received.
 */
struct frame {
    const float *pixels; /* width x height, row after row */
    int width, height;
    bool bottom_up;             /* the first row in memory is the bottom one */
    float marker;               /* one more value that means no data, or NaN */
    double offset_nm, scale_nm; /* height = offset_nm + scale_nm * pixel */

    /* If this is set, there are no pixels yet: a back end makes them as it loads the frame. */
    const struct encoding *encoded;
};

struct position {
    int row, column;
};

/* Row 0 is the top. */
SHARED_INLINE const float *frame_row(const struct frame *frame, int row)
{
    return frame->pixels +
           (size_t)(frame->bottom_up ? frame->height - 1 - row : row) * frame->width;
}

static inline bool frame_has_samples(const struct frame *frame)
{
    return frame->pixels || frame->encoded;
}

SHARED_INLINE size_t frame_size(const struct frame *frame)
{
    return (size_t)frame->width * frame->height;
}

SHARED_INLINE bool pixel_has_data(float pixel, float marker)
{
    return fabsf(pixel) < (float)FRAME_NO_DATA_FROM && pixel != marker;
}

static inline void fill_pixels(float *pixels, ptrdiff_t count, float value)
{
    for (ptrdiff_t i = 0; i < count; i++)
        pixels[i] = value;
}
