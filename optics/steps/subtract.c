/* Takes off a calibrated reference, another measurement, or both. */
#include "optics/steps/step.h"

#include <stdlib.h>

static bool given(const struct recipe *recipe)
{
    return recipe->corrections[CORRECTION_REFERENCE].heights.patch.pixels ||
           recipe->corrections[CORRECTION_SUBTRACTED].heights.patch.pixels;
}

/* Adds to `uncovered` the pixels that the heights do not reach. */
static bool take_off(struct workspace *ws, const struct subtrahend *heights, struct part *part,
                     struct bitmask *uncovered, struct error *err)
{
    struct bitmask *lost = bitmask_new(uncovered->width, uncovered->height);
    struct frame frame;
    struct patch image;
    bool ok = (lost || error_no_memory(err)) && map_on_backend(ws, &part->map, &frame, err) &&
              image_alloc_like(ws, &part->map, &image, err) &&
              ws->image->subtract(ws, &frame, part->map.grid.window, heights, part->pedestal,
                                  &image, lost, err);
    if (ok) {
        bitmask_unite(uncovered, lost);
        part->map = map_with_image(part->map, &image);
        part->map.frame.offset_nm +=
            part->pedestal * frame.scale_nm - heights->base_nm * heights->scale;
        part->pedestal = 0;
    }
    free(lost);
    return ok;
}

static bool run(struct workspace *ws, const struct recipe *recipe, const struct part *in,
                struct part *out, struct report *report, struct error *err)
{
    struct losses *losses = &out->spec.plan.pupil.losses;
    if (!(report->uncovered = bitmask_new(in->map.frame.width, in->map.frame.height)))
        return error_no_memory(err);
    for (int kind = 0; kind < CORRECTION_KINDS; kind++) {
        const struct correction *correction = &recipe->corrections[kind];
        struct map before = out->map;
        if (!correction->heights.patch.pixels)
            continue;
        if (!take_off(ws, &correction->heights, out, report->uncovered, err))
            return false;
        if (before.serial != in->map.serial)
            map_free(ws, &before);
        losses->margin = max_int(losses->margin, correction->trim);
    }
    if (bitmask_count(report->uncovered) > 0) {
        losses->uncovered = report->uncovered;
        losses->hash = bitmask_hash(report->uncovered);
    }
    return true;
}

const struct step step_subtract = {"reference or subtract", STAGE_CORRECTION, STEP_NEEDS_GRID,
                                   .given = given, .run = run};
