/*
 * The per-pixel steps of conjugate gradients on a set of flats (CGLS), which minimises
 * |A x - maps|^2 + damping |x|^2. Each back end runs these same functions over its own memory.
 */
#pragma once

#include "optics/warp.h"

/* One of the two flats that a map shows. */
struct sight {
    int flat;
    struct warp warp;
};

/* Its pointers are the back end's own. */
struct descent {
    struct extent extent;
    int maps, flats;
    float damping;
    const struct sight *sights; /* two for each map */
    float *images;              /* descent_images of them, zeroed at the start */
};

/* Each step sets one image for every flat or for every map, and sums its squares. */
enum descent_step {
    STEP_GRADIENT,  /* x += amount p, then s = A'r - damping x */
    STEP_DIRECTION, /* p = s + amount p */
    STEP_PROJECT,   /* q = A p */
    STEP_RESIDUAL,  /* r -= amount q; r starts as the maps, and stays NaN where they have no data */
};

SHARED_INLINE int descent_images(int maps, int flats)
{
    return 2 * maps + 3 * flats;
}

SHARED_INLINE int descent_count(const struct descent *descent, enum descent_step step)
{
    return step == STEP_GRADIENT || step == STEP_DIRECTION ? descent->flats : descent->maps;
}

/* A map's r, with its q next. */
SHARED_INLINE float *descent_map(const struct descent *descent, int map)
{
    return descent->images + (size_t)descent->extent.width * descent->extent.height * 2 * map;
}

/* A flat's x, with its p and s next. */
SHARED_INLINE float *descent_flat(const struct descent *descent, int flat)
{
    return descent_map(descent, descent->maps) +
           (size_t)descent->extent.width * descent->extent.height * 3 * flat;
}

/* One pixel of one flat or map. Returns the value whose square is summed. */
SHARED_INLINE float descent_pixel(const struct descent *descent, enum descent_step step,
                                  float amount, int which, int column, int row)
{
    const struct extent extent = descent->extent;
    size_t size = (size_t)extent.width * extent.height, at = (size_t)row * extent.width + column;
    float sum = 0;
    if (step == STEP_GRADIENT || step == STEP_DIRECTION) {
        float *x = descent_flat(descent, which) + at, *p = x + size, *s = p + size;
        if (step == STEP_DIRECTION)
            return *p = *s + amount * *p;
        for (int i = 0; i < 2 * descent->maps; i++)
            if (descent->sights[i].flat == which)
                sum += warp_gather(&descent->sights[i].warp, descent_map(descent, i / 2), extent,
                                   column, row);
        *x += amount * *p;
        return *s = sum - descent->damping * *x;
    }
    float *r = descent_map(descent, which) + at, *q = r + size;
    if (isnan(*r))
        return 0;
    if (step == STEP_RESIDUAL)
        return *r -= amount * *q;
    for (int i = 2 * which; i < 2 * which + 2; i++)
        sum +=
            warp_sample(&descent->sights[i].warp,
                        descent_flat(descent, descent->sights[i].flat) + size, extent, column, row);
    return *q = sum;
}
