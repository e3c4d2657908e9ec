#include "optics/combine/sub_aperture.h"

#include "optics/backend/pixel_passes.h"
#include "optics/steps/pupil_cache.h"
#include "optics/steps/regrid.h"

static struct window whole(struct window frame, int factor)
{
    return (struct window){0, 0, frame.width / factor, frame.height / factor};
}

size_t sub_aperture_floats(struct window frame)
{
    return round_up(window_size(frame) + window_size(whole(frame, 2)), 64);
}

struct sub_aperture sub_aperture_at(struct grid grid, struct place centre, double zoom,
                                    double angle_deg, struct place at, float *memory)
{
    double down = zoom * grid.aspect;
    struct projection centred =
        projection_scaling(zoom, down, (struct place){-centre.column * zoom, -centre.row * down});
    return (struct sub_aperture){
        projection_then(projection_turning(centred, 0, angle_deg), projection_scaling(1, 1, at)),
        at,
        {memory, whole(grid.window, 1)},
        .blurred = {memory + window_size(grid.window), whole(grid.window, 2)}};
}

/* A dropout would take a wide patch out of the blurred copy, so it is filled first. */
static bool blur(const struct sub_aperture *map, const struct analysis *analysis, struct error *err)
{
    struct workspace *ws = analysis->ws;
    struct pupil_cache *cached = pupil_cache_get(analysis, (struct extent){0}, err);
    struct patch filled = map->heights, binned;
    bool ok = cached &&
              (cached->hole_pixels == 0 ||
               (part_draw(ws, analysis->part, FIT_PUPIL, &filled, NULL, err) &&
                ws->image->fill(ws, &filled, cached->holes, err))) &&
              image_alloc(ws, map->blurred.window.width, map->blurred.window.height, &binned, err);
    cache_release(cached);
    if (!ok)
        return false;
    ws->image->bin(ws, &filled, 2, &binned);
    ws->image->each_pixel(ws, PIXEL_blur, &(struct pixel_job){binned, .out = map->blurred});
    return ws->image->wait(ws, err);
}

bool sub_aperture_take(struct sub_aperture *map, const struct analysis *analysis, struct error *err)
{
    struct workspace *ws = analysis->ws;
    struct part levelled;
    struct frame drawn;
    if (!fit_part(ws, analysis->part, NULL, err) ||
        !fit_render(ws, FIT_PUPIL, map->heights.pixels, &drawn, err))
        return false;
    if (drawn.scale_nm != 1)
        return error_set(err, ERR_TOO_LARGE,
                         "the heights span over 1e30 nm; check unit and invalid");
    struct bounds bounds = fit_pupil(ws)->bounds;
    map->box = (struct window){bounds.columns.first, bounds.rows.first, span_length(bounds.columns),
                               span_length(bounds.rows)};
    map->offset_nm = drawn.offset_nm;
    map->range_nm = part_range_nm(analysis->part, analysis->fit);
    map->pixels = analysis->fit->pixels;
    map->circle = analysis->fit->circle;
    const struct fit_result *fit =
        blur(map, analysis, err) &&
                part_removing(ws, analysis->part, PLANE_TERMS | 1 << ABERRATION_POWER, &levelled,
                              err)
            ? fit_part(ws, &levelled, NULL, err)
            : NULL;
    map->rms_nm = fit ? fit->deviation_nm : 0;
    map->power_nm = fit ? fit->power_nm : 0;
    return fit != NULL;
}

struct projection sub_aperture_place(const struct sub_aperture *map, bool blurred)
{
    struct projection moved = projection_then(
        map->stated,
        projection_scaling(1, 1, (struct place){map->found[MOVE_ACROSS], map->found[MOVE_DOWN]}));
    return blurred ? projection_then(projection_zoom(2), moved) : moved;
}

struct circle sub_aperture_circle(const struct sub_aperture *map)
{
    struct projection place = sub_aperture_place(map, false);
    struct place centre = affine_place(&place, map->circle.cx, map->circle.cy);
    return (struct circle){centre.column, centre.row,
                           map->circle.radius * hypot(place.m[0][0], place.m[1][0]), 1};
}

struct window window_projected(struct window box, const struct projection *map)
{
    struct place low = {INFINITY, INFINITY}, high = {-INFINITY, -INFINITY};
    for (int corner = 0; corner < 4; corner++) {
        int column = box.left + corner % 2 * (box.width - 1),
            row = box.top + corner / 2 * (box.height - 1);
        struct place at = affine_place(map, column, row);
        low = (struct place){fmin(low.column, floor(at.column + WARP_SNAP_PX)),
                             fmin(low.row, floor(at.row + WARP_SNAP_PX))};
        high = (struct place){fmax(high.column, ceil(at.column - WARP_SNAP_PX)),
                              fmax(high.row, ceil(at.row - WARP_SNAP_PX))};
    }
    return (struct window){(int)low.column, (int)low.row, (int)(high.column - low.column) + 1,
                           (int)(high.row - low.row) + 1};
}

struct window sub_aperture_bounds(const struct sub_aperture *map)
{
    struct projection place = sub_aperture_place(map, false);
    struct circle circle = sub_aperture_circle(map);
    return window_overlap(window_projected(map->box, &place), window_around(&circle, 1));
}

struct plane sub_aperture_plane(const struct sub_aperture *map)
{
    struct circle circle = sub_aperture_circle(map);
    double across = map->found[TILT_ACROSS] / circle.radius,
           down = map->found[TILT_DOWN] / circle.radius;
    return (struct plane){map->found[PISTON] - across * circle.cx - down * circle.cy, across, down};
}
