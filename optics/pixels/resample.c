/* From one pixel grid to another. */
#include "optics/pixels/share.h"

struct resampling {
    const struct patch *from, *to;
    int factor;
    const struct projection *to_source;
};

static void bin_row(const void *context, int row)
{
    const struct resampling *job = context;
    int factor = job->factor;
    for (int column = 0; column < job->to->window.width; column++) {
        double sum = 0;
        for (int y = 0; y < factor; y++)
            for (int x = 0; x < factor; x++)
                sum += patch_row(job->from, row * factor + y)[column * factor + x];
        patch_row(job->to, row)[column] = (float)(sum / (factor * factor));
    }
}

void pixels_bin(const struct workshop *shop, const struct patch *from, int factor,
                const struct patch *to)
{
    share_rows(shop, to->window, bin_row, &(struct resampling){from, to, .factor = factor});
}

static void project_row(const void *context, int row)
{
    const struct resampling *job = context;
    const struct patch *from = job->from;
    struct image source =
        image_of(from->pixels, (struct extent){from->window.width, from->window.height});
    float *to = patch_row(job->to, row);
    for (int column = 0; column < job->to->window.width; column++)
        to[column] = image_between(source, projection_apply(job->to_source, column, row));
}

void pixels_project(const struct workshop *shop, const struct patch *from,
                    const struct projection *to_source, const struct patch *to)
{
    share_rows(shop, to->window, project_row,
               &(struct resampling){from, to, .to_source = to_source});
}

/* The source's pixels whose centres lie in one of the target's, or else the nearest one. */
static struct span sources_of(int index, int targets, int sources)
{
    int first = (2 * index * sources + targets - 1) / (2 * targets),
        end = (2 * (index + 1) * sources + targets - 1) / (2 * targets),
        nearest = (2 * index + 1) * sources / (2 * targets);
    return sources > targets ? (struct span){first, end - 1} : (struct span){nearest, nearest};
}

/* A cache line more, so that the four do not contend for the same lines. */
enum { ROOM = FRAME_MAX_SIDE + 16 };

struct columns {
    float sums[ROOM], counts[ROOM], lows[ROOM], highs[ROOM];
};

VECTORISED static void add_row(const float *pixels, int width, struct columns *restrict columns)
{
    for (int i = 0; i < width; i++) {
        float value = pixels[i];
        float low = columns->lows[i], high = columns->highs[i];
        columns->lows[i] = value < low ? value : low;
        columns->highs[i] = value > high ? value : high;
    }
    for (int i = 0; i < width; i++)
        columns->sums[i] += zero_if_nan(pixels[i]);
    for (int i = 0; i < width; i++)
        columns->counts[i] += (float)!isnan(pixels[i]);
}

void pixels_reduce(const struct frame *from, const struct patch *to, float *low, float *high)
{
    struct columns columns;
    fill_with(columns.lows, from->width, *low = INFINITY);
    fill_with(columns.highs, from->width, *high = -INFINITY);
    for (int y = 0; y < to->window.height; y++) {
        struct span rows = sources_of(y, to->window.height, from->height);
        fill_with(columns.sums, from->width, 0);
        fill_with(columns.counts, from->width, 0);
        for (int row = rows.first; row <= rows.last; row++)
            add_row(frame_row(from, row), from->width, &columns);
        for (int x = 0; x < to->window.width; x++) {
            struct span span = sources_of(x, to->window.width, from->width);
            double sum = 0, count = 0;
            for (int i = span.first; i <= span.last; i++)
                sum += columns.sums[i], count += columns.counts[i];
            patch_row(to, y)[x] = (float)(sum / count);
        }
    }
    for (int i = 0; i < from->width; i++)
        *low = fminf(*low, columns.lows[i]), *high = fmaxf(*high, columns.highs[i]);
}
