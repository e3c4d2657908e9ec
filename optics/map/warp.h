/*
 * The one resampler: a map between two pixel grids, read bilinearly. A warp is affine, takes no
 * data as zero, and has a transpose. A projection may have perspective, and passes no data on.
 */
#pragma once

#include "optics/map/circle.h"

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
    return (struct image){pixels, extent, false, 0, 0};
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
    return (struct point){map->xx * column + (map->xy * row + map->x0),
                          map->yx * column + (map->yy * row + map->y0)};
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

SHARED_INLINE float bilinear(struct image source, int left, int top, int right, int bottom,
                             float across, float down)
{
    float above = image_at(source, left, top), below = image_at(source, left, bottom);
    float upper = above + across * (image_at(source, right, top) - above);
    float lower = below + across * (image_at(source, right, bottom) - below);
    return upper + down * (lower - upper);
}

/* The source, as one pixel of the target sees it. */
SHARED_INLINE float warp_sample(const struct warp *warp, struct image source, int column, int row)
{
    struct point at = affine_apply(&warp->to_source, (float)column, (float)row);
    int left = floor_int(at.x), top = floor_int(at.y);
    if (warp->whole)
        return image_at(source, left, top);
    return bilinear(source, left, top, left + 1, top + 1, at.x - (float)left, at.y - (float)top);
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

/* Takes (column, row, 1) to a multiple of (column, row, 1) on another grid. */
struct projection {
    double m[3][3];
};

SHARED_INLINE struct place projection_apply(const struct projection *map, double column, double row)
{
    double scale = 1 / (map->m[2][0] * column + (map->m[2][1] * row + map->m[2][2]));
    return (struct place){(map->m[0][0] * column + (map->m[0][1] * row + map->m[0][2])) * scale,
                          (map->m[1][0] * column + (map->m[1][1] * row + map->m[1][2])) * scale};
}

/* The same, for one with no perspective. */
SHARED_INLINE struct place affine_place(const struct projection *map, double column, double row)
{
    return (struct place){map->m[0][0] * column + (map->m[0][1] * row + map->m[0][2]),
                          map->m[1][0] * column + (map->m[1][1] * row + map->m[1][2])};
}

/* NaN unless every pixel that has a share in it has data. */
SHARED_INLINE float image_between(struct image source, struct place at)
{
    if (!(at.column >= -WARP_SNAP_PX && at.column <= source.extent.width - 1 + WARP_SNAP_PX / 2 &&
          at.row >= -WARP_SNAP_PX && at.row <= source.extent.height - 1 + WARP_SNAP_PX / 2))
        return NAN;
    int left = (int)(at.column + WARP_SNAP_PX), top = (int)(at.row + WARP_SNAP_PX);
    double across = at.column - left, down = at.row - top;
    source.is_piece = true; /* so that NaN is read as it is */
    return bilinear(source, left, top, left + (across > WARP_SNAP_PX), top + (down > WARP_SNAP_PX),
                    (float)across, (float)down);
}

/* First one, then the other. */
struct projection projection_then(struct projection first, struct projection second);

/* Scales the columns and the rows, then moves them. */
struct projection projection_scaling(double across, double down, struct place shift);

/* False when it flattens the plane. */
bool projection_invert(const struct projection *map, struct projection *inverse);
