#include "optics/inspect/taper.h"

#include <stdlib.h>

/*
 * Where a window meets no data, the figure steps to zero and leaks into every band. With its
 * squares there summing to this share of the part's pixels, the leak is about 0.2% of the figure.
 */
#define MOST_UNCOVERED 1e-6

static bool covers(const struct taper *taper, const struct bitmask *solid, double allowed)
{
    struct window box = taper->box;
    float weights[FRAME_MAX_SIDE];
    for (int row = box.top; row < box.top + box.height && allowed >= 0; row++)
        for (int column = box.left; column < box.left + box.width;) {
            struct span run = bitmask_next_run(solid, row, column),
                        gap = {column, min_int(run.first, box.left + box.width) - 1};
            taper_weights(taper, row, gap, weights);
            for (int i = 0; i < span_length(gap); i++)
                allowed -= weights[i] * weights[i];
            column = run.last + 1;
        }
    return allowed >= 0;
}

/* In rows, to the nearest clear pixel of the same column. */
static void measure_columns(const struct bitmask *solid, const struct patch *depths,
                            struct window box)
{
    for (int y = 0; y < box.height; y++)
        for (int x = 0; x < box.width; x++)
            patch_row(depths, y)[x] = !bit_at(bitmask_row(solid, box.top + y), box.left + x) ? 0
                                      : y > 0 ? patch_row(depths, y - 1)[x] + 1
                                              : 1;
    for (int y = box.height - 1; y >= 0; y--)
        for (int x = 0; x < box.width; x++) {
            float *depth = patch_row(depths, y) + x,
                  upward = y + 1 < box.height ? depth[box.width] + 1 : 1;
            *depth = *depth < upward ? *depth : upward;
        }
}

/* The squared distance from a row's pixels to one clear pixel, and where it is the nearest from. */
struct parabola {
    double x, lift, from;
};

/*
 * The lower envelope of each column's parabola (Felzenszwalb and Huttenlocher). Returns the most.
 */
static float measure_row(float *depths, int width, double aspect, struct parabola *envelope)
{
    struct parabola *last = envelope;
    *last = (struct parabola){-1, 0, -INFINITY};
    for (int x = 0; x <= width; x++) {
        double height = x < width ? depths[x] * aspect : 0;
        struct parabola next = {x, height * height, 0};
        while ((next.from = ((next.lift - last->lift) / (x - last->x) + x + last->x) / 2) <=
               last->from)
            last--;
        *++last = next;
    }
    float deepest = 0;
    for (int x = 0; x < width; x++) {
        while (envelope < last && envelope[1].from < x)
            envelope++;
        depths[x] = (float)sqrt((x - envelope->x) * (x - envelope->x) + envelope->lift);
        deepest = depths[x] > deepest ? depths[x] : deepest;
    }
    return deepest;
}

static bool follow_outline(const struct workshop *shop, const struct bitmask *solid,
                           struct taper *taper, struct error *err)
{
    struct window box = taper->box;
    struct patch *depths = &taper->depths;
    if (!image_borrow(shop, box.width, box.height, depths, err))
        return false;
    struct parabola *envelope = malloc(sizeof *envelope * (box.width + 2));
    if (!envelope)
        return error_no_memory(err);
    measure_columns(solid, depths, box);
    float deepest = 0;
    for (int y = 0; y < box.height; y++)
        deepest = fmaxf(
            deepest, measure_row(patch_row(depths, y), box.width, taper->circle.aspect, envelope));
    free(envelope);
    for (size_t i = 0; i < window_size(box); i++)
        depths->pixels[i] /= deepest;
    taper->shape = TAPER_OUTLINE;
    return true;
}

bool taper_choose(const struct workshop *shop, const struct bitmask *solid, double aspect,
                  struct taper *taper, struct error *err)
{
    struct bounds bounds = bitmask_bounds(solid);
    *taper = (struct taper){.box = {bounds.columns.first, bounds.rows.first,
                                    span_length(bounds.columns), span_length(bounds.rows)}};
    const struct circle *circle = &taper->circle;
    if (!circle_enclosing(solid, aspect, &taper->circle))
        return error_no_memory(err);
    double allowed = MOST_UNCOVERED * (double)bitmask_count(solid);
    taper->inner_radius = circle_hole_radius(circle, solid);
    taper->shape = taper->inner_radius > 0 ? TAPER_RING : TAPER_DISC;
    /* `covers` looks only within the box, which on a round part is as wide as the circle. */
    bool round = fmin(taper->box.width, taper->box.height * aspect) > 1.9 * circle->radius;
    if (round && circle->radius > taper->inner_radius + 2 && covers(taper, solid, allowed))
        return true;
    taper->shape = TAPER_RECTANGLE;
    return covers(taper, solid, allowed) || follow_outline(shop, solid, taper, err);
}
