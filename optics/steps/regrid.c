#include "optics/steps/regrid.h"

enum { MOST_GROWTH = 64, SMALL_GRID = 1 << 22 };

static bool alloc_grid(const struct workspace *ws, const struct frame *now, const char *option,
                       double width, double height, struct patch *image, struct error *err)
{
    if (!(fmax(width, height) <= FRAME_MAX_SIDE) || fmin(width, height) < FRAME_MIN_SIDE)
        return error_set(err, ERR_BAD_OPTION,
                         "%s would make the %d x %d frame %.6g x %.6g; a side can be from %d to %d",
                         option, now->width, now->height, width, height, FRAME_MIN_SIDE,
                         FRAME_MAX_SIDE);
    if (width * height > MOST_GROWTH * (double)frame_size(now) && width * height > SMALL_GRID)
        return error_set(
            err, ERR_BAD_OPTION,
            "%s would make the %d x %d frame %.0f x %.0f; it can have up to %d times the pixels",
            option, now->width, now->height, width, height, MOST_GROWTH);
    return image_alloc(ws, (int)width, (int)height, image, err);
}

static void move_to(const struct workspace *ws, struct map *map, const struct patch *image,
                    struct projection step)
{
    map_free(ws, map);
    *map = map_with_image(*map, image);
    map->grid.window = image->window;
    map->grid.located = false;
    map->from_input = projection_then(map->from_input, step);
}

bool regrid_project(const struct workspace *ws, struct map *map, const char *option,
                    struct projection step, struct place size, struct error *err)
{
    struct projection back;
    struct patch from = image_in(&map->frame), image;
    if (!projection_invert(&step, &back))
        return error_set(err, ERR_BAD_OPTION, "%s flattens the frame to a line", option);
    if (!alloc_grid(ws, &map->frame, option, size.column, size.row, &image, err))
        return false;
    ws->image->project(ws, &from, &back, &image);
    move_to(ws, map, &image, step);
    return true;
}

bool regrid_bin(const struct workspace *ws, struct map *map, int factor, struct error *err)
{
    struct patch from = image_in(&map->frame), image;
    struct extent binned = {map->frame.width / factor, map->frame.height / factor};
    if (!alloc_grid(ws, &map->frame, "bin", binned.width, binned.height, &image, err))
        return false;
    ws->image->bin(ws, &from, factor, &image);
    move_to(ws, map, &image, projection_zoom(1.0 / factor));
    return true;
}

struct projection projection_zoom(double factor)
{
    return projection_scaling(factor, factor, (struct place){(factor - 1) / 2, (factor - 1) / 2});
}

struct projection projection_turning(struct projection first, unsigned flip, double degrees)
{
    double cosine = cos(degrees * M_PI / 180), sine = sin(degrees * M_PI / 180);
    if (fmod(degrees, 90) == 0)
        cosine = round(cosine), sine = round(sine);
    first = projection_then(first,
                            projection_scaling(flip & FLIP_LEFT_RIGHT ? -1 : 1,
                                               flip & FLIP_TOP_BOTTOM ? -1 : 1, (struct place){0}));
    return projection_then(first,
                           (struct projection){{{cosine, sine, 0}, {-sine, cosine, 0}, {0, 0, 1}}});
}
