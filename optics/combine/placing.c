#include "optics/combine/placing.h"

#include "optics/combine/registration.h"
#include "optics/steps/regrid.h"

#include <stdlib.h>

static double complex moved_by(const struct projection *map, double complex at)
{
    struct place to = affine_place(map, creal(at), cimag(at));
    return to.column + I * to.row;
}

/* From all that has data, since a trim or a mask lies on the camera and not on the part. */
static bool find_landmarks(const struct placer *placer, const struct analysis *analysis,
                           struct landmarks *found, struct error *err)
{
    struct bitmask *part = map_within(analysis->ws, &analysis->part->map, -INFINITY, INFINITY, err);
    bool ok = part && (islands_keep(part, ISLANDS_PIECES) || error_no_memory(err)) &&
              (placer->align == ALIGN_OUTLINE ? landmarks_of_outline : landmarks_of_holes)(
                  part, analysis->grid->aspect, found, err);
    free(part);
    return ok;
}

/* Follows *forward, which works on square pixels, with the motion that aligns the map. */
static bool align(struct placer *placer, const struct analysis *analysis, bool is_first,
                  struct placing *placing, struct projection *forward, struct error *err)
{
    struct landmarks own;
    struct motion motion = {1, 0, 0};
    if (!find_landmarks(placer, analysis, &own, err))
        return false;
    for (int i = 0; i < own.count; i++)
        own.at[i] = moved_by(forward, own.at[i]);
    own.centre = moved_by(forward, own.centre);
    if (is_first)
        placer->first = own;
    else if (!landmarks_register(&own, &placer->first, placing->turn_is_stated, &motion, err))
        return false;
    double cosine = creal(motion.turn), sine = cimag(motion.turn);
    *forward = projection_then(*forward, (struct projection){{{cosine, -sine, creal(motion.shift)},
                                                              {sine, cosine, cimag(motion.shift)},
                                                              {0, 0, 1}}});
    placing->turned_deg += motion_degrees(motion);
    placing->residual_px = motion.residual_px;
    return true;
}

bool placer_draw(struct placer *placer, const struct analysis *analysis, bool is_first,
                 struct placing *placing, struct patch *image, double *offset_nm, struct error *err)
{
    struct workspace *ws = analysis->ws;
    struct circle circle = analysis->part->whole;
    struct window own = analysis->grid->window, window = placer->window;
    double aspect = circle.aspect;
    struct place centre = {circle.cx + own.left - window.left,
                           (circle.cy + own.top - window.top) * aspect};
    struct projection back,
        forward = projection_then(
            projection_turning(
                projection_scaling(1, 1, (struct place){-circle.cx, -circle.cy * aspect}),
                placing->flip, placing->rotate_deg),
            projection_scaling(1, 1, centre));
    struct patch heights;
    placing->turned_deg = placing->rotate_deg;
    placing->residual_px = NAN;
    if (!part_draw(ws, analysis->part, FIT_PUPIL, &heights, offset_nm, err) ||
        (placer->align != ALIGN_CAMERA &&
         !align(placer, analysis, is_first, placing, &forward, err)) ||
        !image_alloc(ws, window.width, window.height, image, err))
        return false;
    struct place now = affine_place(&forward, circle.cx, circle.cy * aspect);
    placing->moved = (struct place){now.column - centre.column, (now.row - centre.row) / aspect};
    forward =
        projection_then(projection_then(projection_scaling(1, aspect, (struct place){0}), forward),
                        projection_scaling(1, 1 / aspect, (struct place){0}));
    projection_invert(&forward, &back); /* a turn cannot flatten the plane */
    ws->image->project(ws, &heights, &back, image);
    image_free(ws, &heights);
    return true;
}
