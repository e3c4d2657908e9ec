/* What the operations of a PSD do at one pixel or frequency. Both back ends call these. */
#pragma once

#include "optics/backend/image_ops.h"

/* A frequency this close to an edge counts as on it, whichever way it was rounded. */
#define ON_EDGE 1e-9

/* The least length from this one up that has no prime factor above 5. */
static inline int fft_fast_length(int least)
{
    for (;; least++) {
        int rest = least;
        for (int factor = 2; factor <= 5; factor++)
            while (rest % factor == 0)
                rest /= factor;
        if (rest == 1)
            return least;
    }
}

/* Sets its size and steps, and allocates its image. */
static inline bool spectrum_open(const struct workspace *ws, const struct taper *taper,
                                 const double pitch[2], struct spectrum *spectrum,
                                 struct error *err)
{
    struct extent size = {fft_fast_length(taper->box.width + taper->margin.width),
                          fft_fast_length(taper->box.height + taper->margin.height)};
    spectrum->size = size;
    spectrum->step[0] = 1 / (size.width * pitch[0]);
    spectrum->step[1] = 1 / (size.height * pitch[1]);
    return image_alloc(ws, size.height, size.width / 2 + 1, &spectrum->power, err);
}

/* cos^2(pi t / 2) within -1 and 1, and 0 beyond, to 1e-7. A library's cosine does not vectorise. */
SHARED_INLINE float hann(float t)
{
    float u = t * t, inside = 1 - u;
    inside = (inside + fabsf(inside)) / 2;
    float cosine =
        inside *
        (1 + u * (-0.23370055F + u * (0.019968957F + u * (-8.9452294e-4F +
                                                          u * (2.4737339e-5F - u * 4.6470e-7F)))));
    return cosine * cosine;
}

/* Writes the weights of a span of one of the image's rows, which lie within the box. */
SHARED_INLINE void taper_weights(const struct taper *taper, int row, struct span span,
                                 float *weights)
{
    const struct window box = taper->box;
    const struct circle *circle = &taper->circle;
    int count = span_length(span);
    if (taper->shape == TAPER_NONE) {
        for (int i = 0; i < count; i++)
            weights[i] = 1;
    } else if (taper->shape == TAPER_OUTLINE) {
        const float *depths = patch_row(&taper->depths, row - box.top) + (span.first - box.left);
        for (int i = 0; i < count; i++)
            weights[i] = hann(1 - depths[i] / taper->deepest);
    } else if (taper->shape == TAPER_RECTANGLE) {
        float down = hann((float)(2 * (row - box.top) + 1 - box.height) / (float)box.height);
        for (int i = 0; i < count; i++)
            weights[i] = down * hann((float)(2 * (span.first + i - box.left) + 1 - box.width) /
                                     (float)box.width);
    } else {
        /* A disc is a ring that runs from one rim to the opposite one. */
        double inner = taper->shape == TAPER_RING ? taper->inner_radius : -circle->radius;
        float x0 = (float)(span.first - circle->cx),
              y = (float)((row - circle->cy) * circle->aspect),
              scale = 2 / (float)(circle->radius - inner),
              middle = (float)((circle->radius + inner) / 2);
        for (int i = 0; i < count; i++) {
            float x = x0 + (float)i;
            weights[i] = hann((sqrtf(x * x + y * y) - middle) * scale);
        }
    }
}

/* For some of the box's columns: the rows to the nearest clear pixel of each. */
SHARED_INLINE void depths_down(const struct bitmask *solid, const struct taper *taper,
                               struct span columns)
{
    const struct window box = taper->box;
    const struct patch *depths = &taper->depths;
    for (int y = 0; y < box.height; y++)
        for (int x = columns.first; x <= columns.last; x++)
            patch_row(depths, y)[x] = !bitmask_at(solid, box.top + y, box.left + x) ? 0
                                      : y > 0 ? patch_row(depths, y - 1)[x] + 1
                                              : 1;
    for (int y = box.height - 1; y >= 0; y--)
        for (int x = columns.first; x <= columns.last; x++) {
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
 * Finishes a row with the lower envelope of each column's parabola (Felzenszwalb and Huttenlocher),
 * which needs room for two more than the box's width. Returns the greatest depth.
 */
SHARED_INLINE float depths_across(const struct taper *taper, int y, struct parabola *envelope)
{
    float *depths = patch_row(&taper->depths, y), deepest = 0;
    int width = taper->box.width;
    struct parabola *last = envelope, start = {-1, 0, -INFINITY};
    *last = start;
    for (int x = 0; x <= width; x++) {
        double height = x < width ? depths[x] * taper->circle.aspect : 0;
        struct parabola next = {(double)x, height * height, 0};
        while ((next.from = ((next.lift - last->lift) / (x - last->x) + x + last->x) / 2) <=
               last->from)
            last--;
        *++last = next;
    }
    for (int x = 0; x < width; x++) {
        while (envelope < last && envelope[1].from < x)
            envelope++;
        depths[x] = (float)sqrt((x - envelope->x) * (x - envelope->x) + envelope->lift);
        deepest = depths[x] > deepest ? depths[x] : deepest;
    }
    return deepest;
}

/* How many frequencies along y, from 0 up, lie below an edge at frequency x. */
SHARED_INLINE int count_below(const struct spectrum *spectrum, int x, double edge)
{
    edge *= 1 - ON_EDGE;
    int all = spectrum->size.height / 2 + 1;
    double along_x = x * spectrum->step[0],
           reach = edge > along_x ? sqrt(edge * edge - along_x * along_x) / spectrum->step[1] : 0;
    return reach < all ? (int)reach + (reach > (int)reach) : all;
}

/* Adds the power at frequencies x and y, with either sign. */
SHARED_INLINE void ring_add(struct ring *ring, const struct spectrum *spectrum, int x, int y)
{
    const float *power = patch_row(&spectrum->power, x);
    bool has_twin = y > 0 && 2 * y != spectrum->size.height;
    double copies = x == 0 || 2 * x == spectrum->size.width ? 1 : 2;
    ring->sum += copies * ((double)power[y] + (has_twin ? power[spectrum->size.height - y] : 0));
    ring->count += has_twin ? 2 * copies : copies;
}

SHARED_INLINE float unfolded(const struct spectrum *spectrum, int row, int column)
{
    int x = column - spectrum->size.width / 2, sign = x < 0 ? -1 : 1,
        y = sign * (row - spectrum->size.height / 2);
    return patch_row(&spectrum->power, sign * x)[y < 0 ? y + spectrum->size.height : y];
}
