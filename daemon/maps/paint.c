#include "daemon/maps/paint.h"

bool picture_paint(struct pool *pool, size_t beside, const struct workspace *ws,
                   const struct frame *map, double aspect, const struct picture_options *options,
                   struct picture *picture, struct error *err)
{
    struct extent extent = picture_extent(map, aspect, options);
    struct picture_file png = {.size = picture_file_size(extent)};
    struct buffer *scratch = NULL, *file = NULL;
    bool ok =
        pool_could_hold(pool, beside + pool_cost(picture_scratch_size(extent)) + png.size, err) &&
        (scratch = pool_take(pool, picture_scratch_size(extent), err)) &&
        (file = pool_take(pool, png.size, err));
    png.data = ok ? file->data : NULL;
    ok = ok && picture_write(ws, map, extent, options, scratch->data, &png, err);
    buffer_release(scratch);
    *picture = (struct picture){.file = ok ? file : NULL};
    if (!ok) {
        buffer_release(file);
        return false;
    }
    file->size = png.size;
    for (int i = 0, used = 0; i < PICTURE_LEVELS; i++)
        used += snprintf(picture->levels + used, LEVELS_TEXT_SIZE - used, "%s%.15g", i ? "," : "",
                         png.levels[i]);
    return true;
}
