/*
 * Scattered points, as from a coordinate machine or a mesh. Their heights fill a frame in the order
 * of the list, and the cloud says where each one really lies. So the usual fit and metrics serve,
 * over the points themselves; whatever needs a pixel's neighbours does not.
 */
#pragma once

#include "optics/base/error.h"
#include "optics/map/circle.h"
#include "optics/map/frame.h"

/* Pixel i of the frame, counted along its rows, lies at places[i] on a picture of the same size. */
struct cloud {
    const struct place *places; /* NULL for a frame on a grid */
    size_t count;
};

/* The picture has this much room around the points, so that each can be drawn as a dot. */
enum { CLOUD_MARGIN_PX = 8 };

static inline bool cloud_has(const struct bitmask *mask, size_t point)
{
    return bitmask_at(mask, (int)(point / mask->width), (int)(point % mask->width));
}

static inline float cloud_pixel(const struct frame *frame, size_t point)
{
    return frame_row(frame, (int)(point / frame->width))[point % frame->width];
}

/* Fills *err, and returns false, if there is a cloud. `what` needs a grid. */
static inline bool require_grid(struct cloud cloud, const char *what, struct error *err)
{
    return !cloud.places ||
           error_set(err, ERR_BAD_OPTION,
                     "%s needs a grid, and these points are scattered; flatd does not interpolate",
                     what);
}
