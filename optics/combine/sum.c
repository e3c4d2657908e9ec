#include "optics/combine/sum.h"

bool sum_add(struct sum *sum, const struct analysis *analysis, double weight,
             struct placing *placing, struct error *err)
{
    struct workspace *ws = analysis->ws;
    struct patch placed;
    double offset_nm;
    /* The sum outlasts this task, so a failure must show before it can spoil the sum. */
    if (!placer_draw(&sum->placer, analysis, sum->maps == 0, placing, &placed, &offset_nm, err) ||
        !ws->image->wait(ws, err))
        return false;
    ws->image->add(ws, &(struct patch){sum->heights, placed.window}, (float)weight, &placed);
    if (!ws->image->wait(ws, err))
        return false;
    sum->offset_nm += weight * offset_nm;
    sum->maps++;
    return true;
}
