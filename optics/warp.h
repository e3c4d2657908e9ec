/* The one resampler: an affine map between two pixel grids, read bilinearly, and its transpose. */
#pragma once

#include "optics/circle.h"

struct affine {
    float xx, xy, x0; /* x = xx * column + xy * row + x0 */
    float yx, yy, y0;
};

struct warp {
    struct affine to_source, to_target;
    bool whole; /* pixels land on pixels, one to one */
};

/* How a part lies under the camera. x runs right, y up, and angles counter-clockwise. */
struct pose {
    bool mirrored; /* left to right, after it has been turned */
    double angle_deg;
    double shift[2]; /* along x and y, in radii */
};

/* Shows on the target's circle, in this pose, what lies on the source's. */
struct warp warp_between(const struct circle *source, const struct circle *target,
                         struct pose pose);

/* The size of an image. Beyond its edges it reads as zero. */
struct extent {
    int width, height;
};

SHARED_INLINE bool extent_holds(struct extent extent, int column, int row)
{
    return (unsigned)column < (unsigned)extent.width && (unsigned)row < (unsigned)extent.height;
}

SHARED_INLINE float image_at(const float *image, struct extent extent, int column, int row)
{
    return extent_holds(extent, column, row) ? image[(size_t)row * extent.width + column] : 0;
}

struct point {
    float x, y;
};

SHARED_INLINE struct point affine_apply(const struct affine *map, int column, int row)
{
    struct point point = {map->xx * (float)column + (map->xy * (float)row + map->x0),
                          map->yx * (float)column + (map->yy * (float)row + map->y0)};
    return point;
}

/* floorf is a library call on a baseline x86-64. */
SHARED_INLINE int floor_int(float value)
{
    int toward_zero = (int)value;
    return toward_zero - (value < (float)toward_zero);
}

/* The source, as one pixel of the target sees it. */
SHARED_INLINE float warp_sample(const struct warp *warp, const float *source, struct extent extent,
                                int column, int row)
{
    struct point at = affine_apply(&warp->to_source, column, row);
    int left = floor_int(at.x), top = floor_int(at.y);
    float first = image_at(source, extent, left, top);
    if (warp->whole)
        return first;
    float across = at.x - (float)left, down = at.y - (float)top;
    float upper = first + across * (image_at(source, extent, left + 1, top) - first);
    float below = image_at(source, extent, left, top + 1);
    float lower = below + across * (image_at(source, extent, left + 1, top + 1) - below);
    return upper + down * (lower - upper);
}

/*
 * The transpose of warp_sample: what the target's pixels, less those that are NaN, hand back to one
 * pixel of the source. It gathers, and so needs no atomics and repeats bit for bit.
 */
SHARED_INLINE float warp_gather(const struct warp *warp, const float *target, struct extent extent,
                                int column, int row)
{
    const struct affine *back = &warp->to_target;
    struct point at = affine_apply(back, column, row);
    if (warp->whole) {
        float value = image_at(target, extent, (int)at.x, (int)at.y);
        return isnan(value) ? 0 : value;
    }
    float across = fabsf(back->xx) + fabsf(back->xy), down = fabsf(back->yx) + fabsf(back->yy);
    int first_x = floor_int(at.x - across) + 1, last_x = -floor_int(-at.x - across) - 1;
    int first_y = floor_int(at.y - down) + 1, last_y = -floor_int(-at.y - down) - 1;
    float sum = 0;
    for (int y = first_y; y <= last_y; y++)
        for (int x = first_x; x <= last_x; x++) {
            struct point landed = affine_apply(&warp->to_source, x, y);
            float wide = 1 - fabsf(landed.x - (float)column),
                  tall = 1 - fabsf(landed.y - (float)row);
            float value = image_at(target, extent, x, y);
            sum += wide > 0 && tall > 0 && !isnan(value) ? wide * tall * value : 0;
        }
    return sum;
}
