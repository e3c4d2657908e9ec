/* The sums by which two overlapping maps are fitted to each other. */
#pragma once

#include "optics/backend/formulas.h"

/* All of it is in the first map's own columns and rows. */
struct overlap {
    struct patch maps[2];
    struct window box;           /* holds what they share; with slopes, clear of the first's edge */
    struct projection to_second; /* affine */
    float tilts[2][2];           /* to add to each map's slopes, along the columns and the rows */
};

/* What is known at a pixel. The slopes are the mean of both maps', and the gap is the first's
 * height less the second's. */
enum overlap_value {
    OVERLAP_ONE,
    OVERLAP_COLUMN,
    OVERLAP_ROW,
    OVERLAP_GAP,
    OVERLAP_ACROSS,
    OVERLAP_DOWN,
    OVERLAP_VALUES
};

enum { OVERLAP_PRODUCTS = OVERLAP_VALUES * (OVERLAP_VALUES + 1) / 2 };

struct overlap_sums {
    double products[OVERLAP_PRODUCTS]; /* of each two values: the lower triangle, row after row */
    double slope_noise; /* the squares of half the difference between the maps' slopes */
};

SHARED_INLINE struct overlap_sums overlap_join(struct overlap_sums a, struct overlap_sums b)
{
    for (int i = 0; i < OVERLAP_PRODUCTS; i++)
        a.products[i] += b.products[i];
    a.slope_noise += b.slope_noise;
    return a;
}

/* The second map's slopes at a place of its own, turned to the first's axes. */
SHARED_INLINE void second_slopes(const struct overlap *pair, struct image second, struct place at,
                                 float slopes[2])
{
    const double (*m)[3] = pair->to_second.m;
    float own[2];
    for (int axis = 0; axis < 2; axis++) {
        struct place after = {at.column + !axis, at.row + axis},
                     before = {at.column - !axis, at.row - axis};
        own[axis] = (image_between(second, after) - image_between(second, before)) / 2;
    }
    for (int axis = 0; axis < 2; axis++)
        slopes[axis] =
            (float)m[0][axis] * own[0] + (float)m[1][axis] * own[1] + pair->tilts[1][axis];
}

/* Adds a pixel, if both maps have data there. Without slopes, their sums stay zero. */
SHARED_INLINE void overlap_add(struct overlap_sums *sums, const struct overlap *pair,
                               bool with_slopes, int row, int column)
{
    const float *own = patch_row(&pair->maps[0], row) + column;
    if (isnan(*own))
        return;
    struct image second = image_of(pair->maps[1].pixels, extent_of(&pair->maps[1]));
    struct place at = affine_place(&pair->to_second, column, row);
    double values[OVERLAP_VALUES] = {
        1, (double)column, (double)row, (double)*own - image_between(second, at), 0, 0};
    if (isnan(values[OVERLAP_GAP]))
        return;
    if (with_slopes) {
        int width = pair->maps[0].window.width;
        float first[2] = {(own[1] - own[-1]) / 2 + pair->tilts[0][0],
                          (own[width] - own[-width]) / 2 + pair->tilts[0][1]},
              other[2];
        second_slopes(pair, second, at, other);
        float across = (first[0] - other[0]) / 2, down = (first[1] - other[1]) / 2;
        if (isnan(across + down))
            return;
        sums->slope_noise += across * across + down * down;
        values[OVERLAP_ACROSS] = first[0] - across;
        values[OVERLAP_DOWN] = first[1] - down;
    }
    int count = with_slopes ? OVERLAP_VALUES : OVERLAP_ACROSS;
    UNROLLED
    for (int i = 0; i < count; i++)
        UNROLLED
    for (int j = 0; j <= i; j++)
        sums->products[i * (i + 1) / 2 + j] += values[i] * values[j];
}
