#include "optics/fit/part.h"

#include "optics/base/cancel.h"

#include <stdlib.h>

bool analysis_open(struct analysis *analysis, struct workspace *ws, const struct part *part,
                   struct warnings *warnings, struct error *err)
{
    *analysis =
        (struct analysis){ws, part, &part->map.grid, fit_part(ws, part, NULL, err), warnings};
    return analysis->fit != NULL;
}

void analysis_sides(const struct analysis *analysis, double *shorter, double *longer)
{
    struct bounds box = fit_pupil(analysis->ws)->bounds;
    double width = span_length(box.columns),
           height = span_length(box.rows) * analysis->grid->aspect;
    *shorter = fmin(width, height);
    *longer = fmax(width, height);
}

bool image_alloc_like(const struct workspace *ws, const struct map *map, struct patch *image,
                      struct error *err)
{
    return cancel_check(err) && image_alloc(ws, map->frame.width, map->frame.height, image, err);
}

void map_free(const struct workspace *ws, const struct map *map)
{
    if (map->where == ON_BACKEND)
        ws->image->free(ws, map->frame.pixels);
}

bool map_masked(struct workspace *ws, const struct map *map, const struct bitmask *mask,
                struct map *masked, struct error *err)
{
    struct frame frame;
    struct patch image;
    if (!map_on_backend(ws, map, &frame, err) || !image_alloc_like(ws, map, &image, err))
        return false;
    *masked = map_with_image(*map, &image);
    return ws->image->copy(ws, &frame, mask, &image, err);
}

bool map_in_pupil(struct workspace *ws, const struct map *map, struct map *masked,
                  struct error *err)
{
    return map_masked(ws, map, &fit_pupil(ws)->mask->bits, masked, err);
}

bool keep_pupil(const struct workspace *ws, struct bitmask *marks, struct error *err)
{
    const struct bitmask *pupil = fit_pixels(ws, err);
    if (pupil)
        bitmask_intersect(marks, pupil);
    return pupil != NULL;
}

bool part_render(struct workspace *ws, const struct part *part, enum fit_view view,
                 struct frame *drawn, struct error *err)
{
    struct patch image;
    return fit_part(ws, part, NULL, err) && image_alloc_like(ws, &part->map, &image, err) &&
           fit_render(ws, view, image.pixels, drawn, err);
}

bool part_draw(struct workspace *ws, const struct part *part, enum fit_view view,
               struct patch *image, double *offset_nm, struct error *err)
{
    struct frame drawn;
    if (!part_render(ws, part, view, &drawn, err))
        return false;
    *image = image_in(&drawn);
    if (offset_nm)
        *offset_nm = drawn.offset_nm;
    return drawn.scale_nm == 1 ||
           error_set(err, ERR_TOO_LARGE, "the heights span over 1e30 nm; check unit and invalid");
}

struct bitmask *part_inliers(struct workspace *ws, const struct part *part, double limit_nm,
                             struct error *err)
{
    struct patch image;
    if (!part_draw(ws, part, FIT_RESIDUAL, &image, NULL, err))
        return NULL;
    struct map residual = map_with_image(part->map, &image);
    residual.frame = patch_frame(&image);
    struct bitmask *inliers = map_within(ws, &residual, -limit_nm, limit_nm, err);
    image_free(ws, &image);
    return inliers;
}

bool part_removing(struct workspace *ws, const struct part *part, unsigned more,
                   struct part *levelled, struct error *err)
{
    *levelled = *part;
    levelled->spec.probed = NULL;
    levelled->spec.plan.remove |= more;
    fit_spec_plain(&levelled->spec, 1);
    if (fit_part(ws, levelled, NULL, err))
        return true;
    levelled->spec.plan.remove = part->spec.plan.remove;
    return err->code == ERR_ILL_CONDITIONED;
}

struct bitmask *map_within(struct workspace *ws, const struct map *map, double low_nm,
                           double high_nm, struct error *err)
{
    struct bitmask *mask = bitmask_new(map->frame.width, map->frame.height);
    struct frame frame;
    if ((mask || error_no_memory(err)) && map_on_backend(ws, map, &frame, err) &&
        ws->image->threshold_mask(ws, &frame, low_nm, high_nm, mask, err))
        return mask;
    free(mask);
    return NULL;
}

struct bitmask *map_cliffs(struct workspace *ws, const struct map *map, double least_nm,
                           struct error *err)
{
    struct bitmask *mask = bitmask_new(map->frame.width, map->frame.height);
    float least = (float)fmin(least_nm / fabs(map->frame.scale_nm), FRAME_NO_DATA_FROM);
    struct frame frame;
    if ((mask || error_no_memory(err)) && map_on_backend(ws, map, &frame, err) &&
        ws->image->mark_cliffs(ws, &frame, least, mask, err))
        return mask;
    free(mask);
    return NULL;
}
