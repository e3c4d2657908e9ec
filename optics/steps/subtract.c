/* Takes off a calibrated reference, another measurement, or both. */
#include "optics/steps/step.h"

static bool given(const struct recipe *recipe)
{
    return recipe->corrections[CORRECTION_REFERENCE].heights.patch.pixels ||
           recipe->corrections[CORRECTION_SUBTRACTED].heights.patch.pixels;
}

/* The CPU converts each row as it subtracts from it, which saves a pass over the frame. */
static bool find_minuend(struct workspace *ws, const struct map *map, struct frame *frame,
                         struct error *err)
{
    *frame = map->frame;
    return (!ws->backend->alloc && frame->encoded && !frame->encoded->samples.by_columns) ||
           map_on_backend(ws, map, frame, err);
}

/* Adds to *uncovered, which may be NULL, the pixels that the heights do not reach. */
static bool take_off(struct workspace *ws, const struct subtrahend *heights, struct part *part,
                     struct mask **uncovered, struct error *err)
{
    struct frame frame;
    struct patch image;
    struct mask *lost = NULL;
    bool ok = find_minuend(ws, &part->map, &frame, err) &&
              image_alloc_like(ws, &part->map, &image, err) &&
              (lost = mask_new(ws, extent_of(&image), err)) &&
              ws->image->subtract(ws, &frame, part->map.grid.window, heights, part->pedestal,
                                  &image, lost, err) &&
              (*uncovered ? mask_combine(ws, uncovered, IN_EITHER, lost, err)
                          : (*uncovered = mask_hold(lost)) != NULL) &&
              mask_measure(ws, *uncovered, err);
    if (ok) {
        part->map = map_with_image(part->map, &image);
        part->map.frame.offset_nm +=
            part->pedestal * frame.scale_nm - heights->base_nm * heights->scale;
        part->pedestal = 0;
    }
    mask_release(lost);
    return ok;
}

static bool run(struct workspace *ws, const struct recipe *recipe, const struct part *in,
                struct part *out, struct report *report, struct error *err)
{
    struct losses *losses = &out->spec.plan.pupil.losses;
    for (int kind = 0; kind < CORRECTION_KINDS; kind++) {
        const struct correction *correction = &recipe->corrections[kind];
        struct map before = out->map;
        if (!correction->heights.patch.pixels)
            continue;
        if (!take_off(ws, &correction->heights, out, &report->uncovered, err))
            return false;
        if (before.serial != in->map.serial)
            map_free(ws, &before);
        losses->margin = max_int(losses->margin, correction->trim);
    }
    if (report->uncovered->pixels > 0) {
        losses->uncovered = report->uncovered;
        losses->hash = report->uncovered->hash;
    }
    return true;
}

const struct step step_subtract = {"reference or subtract", STAGE_CORRECTION, STEP_NEEDS_GRID,
                                   .given = given, .run = run};
