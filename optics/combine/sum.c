#include "optics/combine/sum.h"

#include "optics/steps/regrid.h"

/* From a map's own columns and rows to the sum's. The turn is made on square pixels. */
static struct projection placing(const struct analysis *analysis, struct addend addend,
                                 struct window sum)
{
    struct circle own = analysis->part->whole;
    struct window window = analysis->grid->window;
    struct projection centred =
        projection_scaling(1, own.aspect, (struct place){-own.cx, -own.cy * own.aspect});
    struct place centre = {own.cx + window.left - sum.left, own.cy + window.top - sum.top};
    return projection_then(projection_turning(centred, addend.flip, addend.rotate_deg),
                           projection_scaling(1, 1 / own.aspect, centre));
}

bool sum_add(struct sum *sum, const struct analysis *analysis, struct addend addend,
             struct error *err)
{
    struct workspace *ws = analysis->ws;
    struct window window = sum->heights.window;
    struct projection forward = placing(analysis, addend, window), back;
    struct patch own, placed;
    double offset_nm;
    if (!part_draw(ws, analysis->part, FIT_PUPIL, &own, &offset_nm, err) ||
        !image_alloc(ws, window.width, window.height, &placed, err))
        return false;
    projection_invert(&forward, &back); /* a turn cannot flatten the plane */
    ws->image->project(ws, &own, &back, &placed);
    /* The sum outlasts this task, so a failure must show here, and before it can spoil the sum. */
    if (!ws->image->wait(ws, err))
        return false;
    ws->image->add(ws, &(struct patch){sum->heights.pixels, placed.window}, (float)addend.weight,
                   &placed);
    if (!ws->image->wait(ws, err))
        return false;
    sum->offset_nm += addend.weight * offset_nm;
    return true;
}
