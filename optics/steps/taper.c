#include "optics/steps/taper.h"

#include "optics/backend/waves.h"

/*
 * Where a window meets no data, the figure steps to zero and leaks into every band. With its
 * squares there summing to this share of the part's pixels, the leak is about 0.2% of the figure.
 */
#define MOST_UNCOVERED 1e-6

/* Beyond this share of a disc's radius, every squared weight is less than that. */
#define WEIGHED_SHARE 0.98

/* The sum of the squared weights of a span's clear pixels. */
VECTORISED static double uncovered(const struct taper *taper, const struct bitmask *solid, int row,
                                   struct span span)
{
    float weights[FRAME_MAX_SIDE];
    double sum = 0;
    for (int column = max_int(span.first, taper->box.left),
             last = min_int(span.last, taper->box.left + taper->box.width - 1);
         column <= last;) {
        struct span run = bitmask_next_run(solid, row, column),
                    gap = {column, min_int(run.first - 1, last)};
        taper_weights(taper, row, gap, weights);
        for (int i = 0; i < span_length(gap); i++)
            sum += weights[i] * weights[i];
        column = run.last + 1;
    }
    return sum;
}

/* Weights are zero outside a ring and in its hole, so neither is visited. */
static bool covers(const struct taper *taper, const struct bitmask *solid, double allowed)
{
    struct circle hole = taper->circle;
    hole.radius = taper->shape == TAPER_RING ? taper->inner_radius : 0;
    for (int row = taper->box.top; row < taper->box.top + taper->box.height && allowed >= 0;
         row++) {
        struct span whole = taper->shape == TAPER_RECTANGLE
                                ? (struct span){0, solid->width - 1}
                                : circle_span(&taper->circle, row, solid->width),
                    inner = circle_span(&hole, row, solid->width);
        allowed -= uncovered(taper, solid, row, (struct span){whole.first, inner.first - 1}) +
                   uncovered(taper, solid, row,
                             (struct span){max_int(whole.first, inner.last + 1), whole.last});
    }
    return allowed >= 0;
}

bool taper_place(const struct workspace *ws, struct mask *solid, double aspect, struct taper *taper,
                 struct error *err)
{
    if (!mask_measure(ws, solid, err))
        return false;
    struct bounds bounds = solid->bounds;
    *taper =
        (struct taper){TAPER_NONE, .box = {bounds.columns.first, bounds.rows.first,
                                           span_length(bounds.columns), span_length(bounds.rows)}};
    return mask_enclosing_circle(solid, aspect, &taper->circle, err) &&
           mask_hole_radius(ws, solid, &taper->circle, &taper->inner_radius, err);
}

/* Most parts fill all of a disc that has any weight, which spares fetching the mask. */
static bool fills_disc(const struct workspace *ws, const struct mask *solid, struct circle disc,
                       bool *fills, struct error *err)
{
    disc.radius *= WEIGHED_SHARE;
    struct mask *lacking = mask_of_region(ws, &(struct region){.has_circle = true, .circle = disc},
                                          mask_size(solid), err);
    bool ok = lacking && mask_combine(ws, &lacking, IN_FIRST_ONLY, solid, err) &&
              mask_measure(ws, lacking, err);
    *fills = ok && lacking->pixels == 0;
    mask_release(lacking);
    return ok;
}

bool taper_choose_shape(const struct workspace *ws, struct mask *solid, struct taper *taper,
                        struct error *err)
{
    if (taper->shape != TAPER_NONE)
        return true;
    const struct circle *circle = &taper->circle;
    double allowed = MOST_UNCOVERED * (double)solid->pixels;
    taper->shape = taper->inner_radius > 0 ? TAPER_RING : TAPER_DISC;
    /* `covers` looks only within the box, which on a round part is as wide as the circle. */
    bool round =
             fmin(taper->box.width, taper->box.height * circle->aspect) > 1.9 * circle->radius &&
             circle->radius > taper->inner_radius + 2,
         fills = false;
    if (round && !fills_disc(ws, solid, *circle, &fills, err))
        return false;
    if (fills)
        return true;
    const struct bitmask *bits = mask_fetch(ws, solid, err);
    if (!bits)
        return false;
    if (round && covers(taper, bits, allowed))
        return true;
    taper->shape = TAPER_RECTANGLE;
    if (!covers(taper, bits, allowed))
        taper->shape = TAPER_OUTLINE;
    return true;
}
