/* Transforms, mirrors and turns the map, in one resampling, on to the smallest grid that holds it.
 */
#include "optics/steps/regrid.h"

static bool given(const struct recipe *recipe)
{
    const struct reshaping *reshaping = &recipe->reshaping;
    return reshaping->transform.count > 0 || reshaping->flip || reshaping->rotate_deg != 0;
}

/* Where the frame's corners land. False if the horizon of a perspective crosses the frame. */
static bool find_reach(const struct projection *map, struct extent extent, struct place *low,
                       struct place *high)
{
    *low = (struct place){INFINITY, INFINITY}, *high = (struct place){-INFINITY, -INFINITY};
    for (int corner = 0; corner < 4; corner++) {
        int column = corner % 2 * (extent.width - 1), row = corner / 2 * (extent.height - 1);
        if (!((map->m[2][0] * column + map->m[2][1] * row + map->m[2][2]) * map->m[2][2] > 0))
            return false;
        struct place at = projection_apply(map, column, row);
        *low = (struct place){fmin(low->column, at.column), fmin(low->row, at.row)};
        *high = (struct place){fmax(high->column, at.column), fmax(high->row, at.row)};
    }
    return true;
}

bool reshaping_project(const struct reshaping *reshaping, const struct map *map,
                       struct projection *onward, struct place *size, struct error *err)
{
    const struct numbers *matrix = &reshaping->transform;
    bool turned = !matrix->count && reshaping->rotate_deg != 0;
    struct projection step =
        projection_scaling(1, turned ? map->grid.aspect : 1, (struct place){0});
    for (int i = 0; i < matrix->count; i++)
        step.m[i / 3][i % 3] = matrix->values[i];
    step = projection_turning(step, reshaping->flip, reshaping->rotate_deg);

    struct place low, high;
    if (!find_reach(&step, (struct extent){map->frame.width, map->frame.height}, &low, &high))
        return error_set(
            err, ERR_BAD_OPTION,
            "transform sends part of the frame to infinity; its last row must give one "
            "sign at every pixel");
    struct place shift = {-ceil(low.column - WARP_SNAP_PX), -ceil(low.row - WARP_SNAP_PX)};
    *size = (struct place){floor(high.column + WARP_SNAP_PX) + shift.column + 1,
                           floor(high.row + WARP_SNAP_PX) + shift.row + 1};
    *onward = projection_then(step, projection_scaling(1, 1, shift));
    return true;
}

double reshaping_aspect(const struct reshaping *reshaping, const struct map *map)
{
    return reshaping->transform.count > 0 || reshaping->rotate_deg != 0 ? 1 : map->grid.aspect;
}

static bool resample(const struct workspace *ws, const struct reshaping *reshaping, struct map *map,
                     struct error *err)
{
    struct projection onward = {0};
    struct place size = {0};
    if (!reshaping_project(reshaping, map, &onward, &size, err))
        return false;
    map->grid.aspect = reshaping_aspect(reshaping, map);
    return regrid_project(ws, map, reshaping->transform.count ? "transform" : "rotate_deg", onward,
                          size, err);
}

/* Whether the aperture or a doubt rests on the part as it was before it was trimmed and turned. */
static bool needs_selection(const struct recipe *recipe, const struct pupil_spec *spec,
                            const struct selection *selection)
{
    return spec->doubts_outline &&
           (spec->aperture.kind != APERTURE_AUTO || pupil_spec_has_clear_circle(spec) ||
            spec->rectangle.kind != RECTANGLE_NONE || recipe->diameter_mm > 0 ||
            recipe->rectangle_mm.count > 0 || selection->uncovered ||
            selection->islands.pieces > 1 ||
            selection->islands.in_specks > selection->islands.dropped);
}

/* Pixels are chosen on the camera's grid, where a mask is drawn, and the circle on the new one. */
static bool run(struct workspace *ws, const struct recipe *recipe, const struct part *in,
                struct part *out, struct report *report, struct error *err)
{
    struct pupil_spec *pupil = &out->spec.plan.pupil;
    struct selection *selection = &report->selection;
    struct mask *valid = mask_adopt(map_within(ws, &in->map, -INFINITY, INFINITY, err), err),
                *chosen = NULL;
    struct projection back;
    struct losses losses = {0};
    bool ok = valid &&
              selection_make(ws, valid, pupil, &chosen, selection, &report->warnings, err) &&
              map_masked(ws, &in->map, &chosen->bits, &out->map, err) &&
              resample(ws, &recipe->reshaping, &out->map, err);
    if (ok && !out->valid_pixels)
        out->valid_pixels = valid->pixels;
    if (ok && needs_selection(recipe, pupil, selection) &&
        projection_invert(&out->map.from_input, &back)) {
        losses = (struct losses){
            .margin = pupil->losses.margin, .trim = pupil->losses.trim, .selection = selection};
        if (!selection->untrimmed)
            selection->untrimmed = mask_hold(chosen);
        ok = selection_project(ws, selection, &back,
                               (struct extent){out->map.frame.width, out->map.frame.height},
                               &losses.hash, err);
    }
    mask_release(chosen);
    mask_release(valid);
    if (pupil->aperture.kind == APERTURE_INSCRIBED) { /* a turned frame lies on a larger grid */
        struct circle circle =
            circle_inscribed(in->map.frame.width, in->map.frame.height, pupil->pixel_aspect);
        struct place centre = projection_apply(&out->map.from_input, circle.cx, circle.cy);
        pupil->aperture =
            (struct aperture){APERTURE_GIVEN, centre.column, centre.row, circle.radius};
    }
    *pupil = (struct pupil_spec){.rectangle = pupil->rectangle,
                                 .aperture = pupil->aperture,
                                 .clear_aperture = pupil->clear_aperture,
                                 .clear_radius = pupil->clear_radius,
                                 .obscuration = pupil->obscuration,
                                 .pixel_aspect = out->map.grid.aspect,
                                 .doubts_outline = losses.selection != NULL,
                                 .shares_after_trim = pupil->shares_after_trim,
                                 .losses = losses};
    out->spec.probed = NULL;
    return ok;
}

const struct step step_reshape = {"transform, flip or rotate_deg", STAGE_APERTURE,
                                  STEP_NEEDS_GRID | STEP_CONDITIONS | STEP_ALTERS, .given = given,
                                  .run = run};
