/* From one pixel grid to another. */
#include "optics/cpu/image/rows.h"

struct resampling {
    const struct patch *from, *to;
    int factor;
    const struct projection *to_source;
};

static void bin_row(const void *context, int row)
{
    const struct resampling *job = context;
    for (int column = 0; column < job->to->window.width; column++)
        patch_row(job->to, row)[column] = square_mean(job->from, job->factor, row, column);
}

void cpu_bin(const struct workspace *ws, const struct patch *from, int factor,
             const struct patch *to)
{
    parallel_rows(ws, to->window, bin_row, &(struct resampling){from, to, .factor = factor});
}

static void project_row(const void *context, int row)
{
    const struct resampling *job = context;
    float *to = patch_row(job->to, row);
    for (int column = 0; column < job->to->window.width; column++)
        to[column] = projected(job->from, job->to_source, row, column);
}

void cpu_project(const struct workspace *ws, const struct patch *from,
                 const struct projection *to_source, const struct patch *to)
{
    parallel_rows(ws, to->window, project_row,
                  &(struct resampling){from, to, .to_source = to_source});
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

/* It takes one thread, to leave the rest to measuring, and does not use the workspace. */
bool cpu_reduce(const struct workspace *ws, const struct frame *from, const struct patch *to,
                struct extremes *extremes, struct error *err)
{
    (void)ws, (void)err;
    struct columns columns;
    fill_pixels(columns.lows, from->width, extremes->low = INFINITY);
    fill_pixels(columns.highs, from->width, extremes->high = -INFINITY);
    for (int y = 0; y < to->window.height; y++) {
        struct span rows = sources_of(y, to->window.height, from->height);
        fill_pixels(columns.sums, from->width, 0);
        fill_pixels(columns.counts, from->width, 0);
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
        *extremes = (struct extremes){fminf(extremes->low, columns.lows[i]),
                                      fmaxf(extremes->high, columns.highs[i])};
    return true;
}
