/* The one resampler: an affine map between two pixel grids, read bilinearly, and its transpose. */
#pragma once

#include "optics/circle.h"

/* Nearer than this to a whole number, a shift in pixels is taken as that number. */
#define WARP_SNAP_PX 1e-4

struct extent {
    int width, height;
};

struct point {
    float x, y;
};

struct affine {
    float xx, xy, x0; /* x = xx * column + xy * row + x0 */
    float yx, yy, y0;
};

struct warp {
    struct affine to_source, to_target;
    bool whole;         /* pixels land on pixels, one to one */
    struct point reach; /* how far, on the target, a pixel of the source is felt */
    struct extent taps; /* the most pixels within that reach */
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

/* What a warp reads. NaN, and all beyond its edges, counts as zero. */
struct image {
    const float *pixels;
    struct extent extent;

    /* Or a piece of it, with those zeros filled in, that holds all that will be read. */
    bool is_piece;
    int left, top;
};

SHARED_INLINE struct image image_of(const float *pixels, struct extent extent)
{
    struct image image = {pixels, extent, false, 0, 0};
    return image;
}

SHARED_INLINE bool extent_holds(struct extent extent, int column, int row)
{
    return (unsigned)column < (unsigned)extent.width && (unsigned)row < (unsigned)extent.height;
}

SHARED_INLINE float zero_if_nan(float value)
{
    return isnan(value) ? 0 : value;
}

SHARED_INLINE float image_at(struct image image, int column, int row)
{
    if (image.is_piece)
        return image.pixels[(row - image.top) * image.extent.width + (column - image.left)];
    return extent_holds(image.extent, column, row)
               ? zero_if_nan(image.pixels[row * image.extent.width + column])
               : 0;
}

SHARED_INLINE struct point affine_apply(const struct affine *map, float column, float row)
{
    struct point point = {map->xx * column + (map->xy * row + map->x0),
                          map->yx * column + (map->yy * row + map->y0)};
    return point;
}

SHARED_INLINE int floor_int(float value)
{
#ifdef __CUDA_ARCH__
    return __float2int_rd(value);
#else /* floorf is a library call on a baseline x86-64 */
    int toward_zero = (int)value;
    return toward_zero - (value < (float)toward_zero);
#endif
}

/* The bilinear weight at this distance: max(1 - |distance|, 0), with no branch to mispredict. */
SHARED_INLINE float tent(float distance)
{
    float rise = 1 - fabsf(distance);
#ifdef __CUDA_ARCH__
    return __saturatef(rise);
#else
    return (rise + fabsf(rise)) / 2;
#endif
}

/* The source, as one pixel of the target sees it. */
SHARED_INLINE float warp_sample(const struct warp *warp, struct image source, int column, int row)
{
    struct point at = affine_apply(&warp->to_source, (float)column, (float)row);
    int left = floor_int(at.x), top = floor_int(at.y);
    if (warp->whole)
        return image_at(source, left, top);
    float across = at.x - (float)left, down = at.y - (float)top;
    float above = image_at(source, left, top), below = image_at(source, left, top + 1);
    float upper = above + across * (image_at(source, left + 1, top) - above);
    float lower = below + across * (image_at(source, left + 1, top + 1) - below);
    return upper + down * (lower - upper);
}

/* What the target's pixels, from (left, top) on, hand back to one pixel of the source. */
SHARED_INLINE float gather_from(const struct warp *warp, struct image target, struct point own,
                                int left, int top, struct extent taps)
{
    float sum = 0;
    for (int y = 0; y < taps.height; y++)
        for (int x = 0; x < taps.width; x++) {
            struct point landed =
                affine_apply(&warp->to_source, (float)left + (float)x, (float)top + (float)y);
            sum += tent(landed.x - own.x) * tent(landed.y - own.y) *
                   image_at(target, left + x, top + y);
        }
    return sum;
}

/* The transpose of warp_sample. It gathers, and so needs no atomics and repeats bit for bit. */
SHARED_INLINE float warp_gather(const struct warp *warp, struct image target, int column, int row)
{
    struct point own = {(float)column, (float)row},
                 at = affine_apply(&warp->to_target, own.x, own.y);
    if (warp->whole)
        return image_at(target, floor_int(at.x), floor_int(at.y));
    int left = floor_int(at.x - warp->reach.x) + 1, top = floor_int(at.y - warp->reach.y) + 1;
    /* Spelt out, so that the loops of a shift and of a turn are unrolled. */
    const struct extent taps = warp->taps, shifted = {2, 2}, turned = {3, 3};
    return taps.width == 2 && taps.height == 2 ? gather_from(warp, target, own, left, top, shifted)
           : taps.width == 3 && taps.height == 3 ? gather_from(warp, target, own, left, top, turned)
                                                 : gather_from(warp, target, own, left, top, taps);
}
