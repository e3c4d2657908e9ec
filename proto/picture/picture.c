#include "proto/picture/picture.h"

#include "optics/backend/sort.h"

#include <png.h>

/* The share that the percentile scale leaves beyond each end, and how many pixels decide that. */
#define TAIL 0.01
enum { MOST_RANKED = 1 << 18 };

const char *const scale_names[] = {"linear", "percentile", "equalized"};

/* The map on the picture's grid. Its values are base + unit x pixel, with a positive unit. */
struct canvas {
    struct extent extent;
    float *pixels;
    double base, unit;
    double lowest,
        highest; /* of the whole map, so that a spike which is averaged away still counts */
};

struct extent picture_extent(const struct frame *map, double aspect,
                             const struct picture_options *options)
{
    double width = map->width, height = map->height * aspect, longer = fmax(width, height);
    double zoom = (options->size > 0 ? options->size : fmin(longer, PICTURE_MAX_SIDE)) / longer;
    return (struct extent){max_int((int)lround(width * zoom), 1),
                           max_int((int)lround(height * zoom), 1)};
}

static png_image describe(struct extent extent)
{
    return (png_image){.version = PNG_IMAGE_VERSION,
                       .width = extent.width,
                       .height = extent.height,
                       .format = PNG_FORMAT_RGBA_COLORMAP,
                       .flags = PNG_IMAGE_FLAG_FAST,
                       .colormap_entries = COLOURS + 1};
}

size_t picture_file_size(struct extent extent)
{
    png_image image = describe(extent);
    return PNG_IMAGE_PNG_SIZE_MAX(image);
}

size_t picture_scratch_size(struct extent extent)
{
    return 2 * sizeof(uint64_t) * MOST_RANKED + (sizeof(float) + 1) * extent.width * extent.height;
}

static struct canvas canvas_of(const struct frame *map, const struct patch *image,
                               struct extremes ends)
{
    for (size_t i = 0; map->scale_nm < 0 && i < window_size(image->window); i++)
        image->pixels[i] = -image->pixels[i];
    double one = map->offset_nm + map->scale_nm * (ends.low <= ends.high ? ends.low : 0),
           other = map->offset_nm + map->scale_nm * (ends.low <= ends.high ? ends.high : 0);
    return (struct canvas){{image->window.width, image->window.height},
                           image->pixels,
                           map->offset_nm,
                           fabs(map->scale_nm),
                           fmin(one, other),
                           fmax(one, other)};
}

/* Values, or their magnitudes, in order. */
struct ranking {
    const struct canvas *canvas;
    bool mirrored;
    uint64_t *keys;
    size_t count;
};

static void rank(struct ranking *ranking)
{
    const struct canvas *canvas = ranking->canvas;
    size_t size = (size_t)canvas->extent.width * canvas->extent.height, valid = 0;
    for (size_t i = 0; i < size; i++)
        valid += !isnan(canvas->pixels[i]);
    float zero = (float)(-canvas->base / canvas->unit);
    for (size_t i = 0, seen = 0, step = valid / MOST_RANKED + 1; i < size; i++) {
        float pixel = canvas->pixels[i];
        if (!isnan(pixel) && seen++ % step == 0)
            ranking->keys[ranking->count++] =
                sort_key(ranking->mirrored ? fabsf(pixel - zero) : pixel, 0);
    }
    sort_keys(ranking->keys, ranking->keys + MOST_RANKED, ranking->count);
}

/* A mirrored ranking stands for its magnitudes with both signs. */
static double quantile(const struct ranking *ranking, double share)
{
    double position = ranking->mirrored ? fabs(2 * share - 1) : share;
    double value =
        ranking->count == 0
            ? 0
            : ranking->canvas->unit *
                  sort_value(ranking->keys[lround(position * (double)(ranking->count - 1))]);
    return !ranking->mirrored ? ranking->canvas->base + value
           : share == 0.5     ? 0
                              : copysign(value, share - 0.5);
}

struct scale {
    struct ranking ranking;
    bool equalized;
    double low, high;
};

/* A diverging palette has zero in its middle, unless a range is given. */
static struct scale choose_scale(const struct canvas *canvas, const struct picture_options *options,
                                 uint64_t *keys)
{
    struct scale scale = {{canvas, options->palette == PALETTE_DIVERGING, keys, 0},
                          options->scale == SCALE_EQUALIZED,
                          canvas->lowest,
                          canvas->highest};
    if (options->range.count > 0) {
        scale.low = options->range.values[0], scale.high = options->range.values[1];
    } else if (options->scale > SCALE_LINEAR) {
        rank(&scale.ranking);
        scale.low = quantile(&scale.ranking, TAIL), scale.high = quantile(&scale.ranking, 1 - TAIL);
    } else if (scale.ranking.mirrored) {
        scale.high = fmax(scale.high, -scale.low), scale.low = -scale.high;
    }
    return scale;
}

static double level_at(const struct scale *scale, double share)
{
    return scale->equalized ? quantile(&scale->ranking, share)
                            : scale->low + (scale->high - scale->low) * share;
}

/* The colours whose ranges hold the value run from the first to the last; it takes their middle. */
static int equalized_colour(const float edges[COLOURS + 1], float value)
{
    int first = 0, last = 0;
    for (int step = (COLOURS + 1) / 2; step > 0; step /= 2) {
        first += edges[first + step] < value ? step : 0;
        last += edges[last + step] <= value ? step : 0;
    }
    return min_int((first + last) / 2, COLOURS - 1);
}

static void paint(const struct canvas *canvas, const struct scale *scale, uint8_t *colours)
{
    float edges[COLOURS + 1];
    for (int i = 0; scale->equalized && i <= COLOURS; i++)
        edges[i] = (float)((level_at(scale, (double)i / COLOURS) - canvas->base) / canvas->unit);
    double span = scale->high - scale->low, above = canvas->base - scale->low;
    for (size_t i = 0; i < (size_t)canvas->extent.width * canvas->extent.height; i++) {
        float pixel = canvas->pixels[i];
        double rise = above + canvas->unit * pixel,
               place = span > 0 ? COLOURS * rise / span : COLOURS * (0.5 + (rise > 0) - (rise < 0));
        colours[i] = isnan(pixel)       ? NO_DATA_COLOUR
                     : scale->equalized ? equalized_colour(edges, pixel)
                     : place >= COLOURS ? COLOURS - 1
                     : place > 0        ? (int)place
                                        : 0;
    }
}

bool picture_write(const struct workspace *ws, const struct frame *map, struct extent extent,
                   const struct picture_options *options, void *scratch, struct picture_file *file,
                   struct error *err)
{
    uint64_t *keys = scratch;
    struct patch reduced = {(float *)(keys + 2 * MOST_RANKED), {0, 0, extent.width, extent.height}};
    uint8_t palette[COLOURS + 1][4],
        *colours = (uint8_t *)(reduced.pixels + window_size(reduced.window));
    struct extremes ends;
    if (!ws->image->reduce(ws, map, &reduced, &ends, err))
        return false;
    struct canvas canvas = canvas_of(map, &reduced, ends);
    struct scale scale = choose_scale(&canvas, options, keys);
    paint(&canvas, &scale, colours);
    for (int i = 0; i < PICTURE_LEVELS; i++)
        file->levels[i] = level_at(&scale, i / (PICTURE_LEVELS - 1.0));
    palette_fill(max_int(options->palette, PALETTE_SEQUENTIAL), palette);
    png_image image = describe(extent);
    return png_image_write_to_memory(&image, file->data, &file->size, false, colours, 0, palette) ||
           error_no_memory(err);
}
