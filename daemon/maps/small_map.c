#include "daemon/maps/small_map.h"

#include <stdlib.h>
#include <zlib.h>

enum { NO_DATA_LEVEL = 255, TOP_LEVEL = 254 };

/* The stored form is this, as far as its last pixel, deflated. So it is part of the store's format.
 */
struct levels {
    int32_t width, height;        /* in square pixels */
    double base_nm, step_nm;      /* a height is base_nm + step_nm x level */
    double lowest_nm, highest_nm; /* of the whole map, which the reduction evens out */
    uint8_t pixels[SMALL_MAP_SIDE * SMALL_MAP_SIDE];
};

struct canvas {
    struct levels levels;
    float heights[SMALL_MAP_SIDE * SMALL_MAP_SIDE];
};

static size_t pixel_count(const struct levels *levels)
{
    return (size_t)levels->width * levels->height;
}

static size_t used_bytes(const struct levels *levels)
{
    return offsetof(struct levels, pixels) + pixel_count(levels);
}

/* The heights, and their extremes before the reduction, are in the surface's own scale. */
static void round_to_levels(const struct frame *surface, struct extremes ends, struct canvas *space)
{
    struct levels *levels = &space->levels;
    double low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < pixel_count(levels); i++)
        low = fmin(low, space->heights[i]), high = fmax(high, space->heights[i]);
    double step = high > low ? (high - low) / TOP_LEVEL : 1;
    for (size_t i = 0; i < pixel_count(levels); i++)
        levels->pixels[i] =
            isnan(space->heights[i]) ? NO_DATA_LEVEL : lround((space->heights[i] - low) / step);
    double one = surface->offset_nm + surface->scale_nm * ends.low,
           other = surface->offset_nm + surface->scale_nm * ends.high;
    levels->base_nm = surface->offset_nm + surface->scale_nm * low;
    levels->step_nm = surface->scale_nm * step;
    levels->lowest_nm = fmin(one, other);
    levels->highest_nm = fmax(one, other);
}

static bool reduce_surface(const struct analysis *analysis, struct canvas *space, struct error *err)
{
    struct workspace *ws = analysis->ws;
    struct frame drawn = {0};
    bool ok = part_render(ws, analysis->part, FIT_SURFACE, &drawn, err);
    struct frame surface = drawn;
    if (ok && (ok = cloud_plot(ws, &surface, err))) {
        double aspect = analysis->grid->aspect;
        int side = (int)fmin(fmax(surface.width, surface.height * aspect), SMALL_MAP_SIDE);
        struct extent extent =
            picture_extent(&surface, aspect, &(struct picture_options){.size = side});
        struct patch reduced = {space->heights, {0, 0, extent.width, extent.height}};
        struct extremes ends;
        space->levels.width = extent.width;
        space->levels.height = extent.height;
        if ((ok = ws->image->reduce(ws, &surface, &reduced, &ends, err)))
            round_to_levels(&surface, ends, space);
    }
    ws->image->free(ws, drawn.pixels);
    return ok;
}

static bool pack(const struct levels *levels, struct small_map *map, struct error *err)
{
    uLongf size = compressBound(used_bytes(levels));
    free(map->data);
    map->data = malloc(size);
    bool ok = map->data && compress2(map->data, &size, (const Bytef *)levels, used_bytes(levels),
                                     Z_BEST_SPEED) == Z_OK;
    map->size = ok ? size : 0;
    return ok || error_no_memory(err);
}

bool small_map_draw(const struct analysis *analysis, struct small_map *map, struct error *err)
{
    struct canvas *space = malloc(sizeof *space);
    bool ok = space ? reduce_surface(analysis, space, err) && pack(&space->levels, map, err)
                    : error_no_memory(err);
    free(space);
    return ok;
}

static bool unpack(sqlite3_stmt *row, void *context, struct error *err)
{
    struct levels *levels = context;
    const Bytef *data = sqlite3_column_blob(row, 0);
    uLongf size = sizeof *levels;
    int status =
        data ? uncompress((Bytef *)levels, &size, data, sqlite3_column_bytes(row, 0)) : Z_MEM_ERROR;
    if (status == Z_MEM_ERROR)
        return error_no_memory(err);
    return (status == Z_OK && levels->width > 0 && levels->height > 0 &&
            size == used_bytes(levels)) ||
           error_set(err, ERR_FRAME_GONE,
                     "the frame is gone, and its small map has changed on disk; restore a backup");
}

/* A linear scale spans the whole map's extremes, as it did in pictures of the frame. */
static void keep_range(const struct levels *levels, struct picture_options *options)
{
    if (options->range.count > 0 || options->scale > SCALE_LINEAR)
        return;
    double low = levels->lowest_nm, high = levels->highest_nm;
    if (options->palette == PALETTE_DIVERGING)
        high = fmax(high, -low), low = -high;
    options->range = (struct numbers){2, {low, high}};
}

static bool paint_levels(struct pool *pool, struct canvas *space, struct picture_options options,
                         struct picture *picture, struct error *err)
{
    const struct levels *levels = &space->levels;
    for (size_t i = 0; i < pixel_count(levels); i++)
        space->heights[i] = levels->pixels[i] == NO_DATA_LEVEL ? NAN : (float)levels->pixels[i];
    struct frame map = {space->heights,  levels->width, levels->height, false, NAN, levels->base_nm,
                        levels->step_nm, NULL};
    keep_range(levels, &options);
    return picture_paint(pool, 0, &(struct workspace){.image = &cpu_image_ops}, &map, 1, &options,
                         picture, err);
}

bool small_map_paint(struct loader *loader, long long seq, struct picture_options options,
                     struct picture *picture, struct error *err)
{
    picture->file = NULL;
    struct canvas *space = alloc_zeroed(sizeof *space, err);
    bool ok =
        space &&
        entries_read_small_map(loader->archive->store, seq, (struct rows){unpack, &space->levels},
                               err) &&
        (space->levels.width == 0 || paint_levels(loader->pool, space, options, picture, err));
    free(space);
    return ok;
}
