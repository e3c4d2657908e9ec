/* The RMS about its own plane of a moving window. The plane needs ten sums over it. Each is the
 * difference of two entries in one row of a summed-area table, whose columns slide down with the
 * window. So a window costs the same at any size, and only that row is ever held. */
#include "optics/cpu/image/rows.h"

#include <string.h>

enum { LEAST_BAND = 128 };

struct search {
    const struct patch *from, *to;
    struct extent window;
    const struct bitmask *centres;
    struct bitmask *kept;
    int band_rows, pitch; /* the second parts one array of scratch from the next */
    struct worst_window bands[FRAME_MAX_SIDE / LEAST_BAND];
};

/* Adds a row to the columns' sums, or with a sign of -1 takes it off. */
VECTORISED static void slide(const struct search *job, int row, double y, double sign, double *sums)
{
    const float *pixels = patch_row(job->from, row);
    size_t pitch = job->pitch, width = job->from->window.width;
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (size_t i = 0; i < width; i++)
        column_add(sums + i, pitch, pixels[i], y, sign);
}

/* Entry i of each of the table's arrays sums the i columns from `first`. */
static void tabulate(const double *columns, size_t pitch, int first, int count, double *table)
{
    double sums[WINDOW_SUMS] = {0};
    for (int i = 0; i <= count; i++) {
        for (size_t k = 0; k < WINDOW_SUMS; k++)
            table[k * pitch + i] = sums[k];
        window_add(sums, columns + first + i, pitch, i - count / 2.0, 1);
    }
}

/* The variance about each window's plane, and how many pixels it has. */
VECTORISED static void fit_planes(const double *table, size_t pitch, int side, int count,
                                  double *restrict variances, double *restrict pixels)
{
    for (int i = 0; i < count; i++) {
        double s[WINDOW_SUMS];
        for (size_t k = 0; k < WINDOW_SUMS; k++)
            s[k] = table[k * pitch + i + side] - table[k * pitch + i];
        variances[i] = window_variance(s);
        pixels[i] = s[SUM_N];
    }
}

/* Until the search ends, worst->rms holds a variance. */
static void search_row(const struct search *job, int row, double *columns,
                       struct worst_window *worst)
{
    size_t pitch = job->pitch;
    double *table = columns + COLUMN_SUMS * pitch, *variances = table + WINDOW_SUMS * pitch,
           *pixels = variances + pitch, half = job->window.width * job->window.height / 2.0;
    struct span extent = bitmask_extent(job->centres, row);
    int side = job->window.width, count = span_length(extent);
    if (count <= 0)
        return;
    tabulate(columns, pitch, extent.first - (side - 1) / 2, count + side - 1, table);
    fit_planes(table, pitch, side, count, variances, pixels);
    const uint64_t *centres = bitmask_row(job->centres, row);
    for (int i = 0; i < count; i++) {
        double variance = variances[i] < 0 ? 0 : variances[i];
        if (pixels[i] <= half && job->kept)
            bitmask_row(job->kept, row)[(extent.first + i) / 64] &=
                ~(UINT64_C(1) << (extent.first + i) % 64);
        if (pixels[i] <= half || (!job->to && variance <= worst->rms) ||
            !bit_at(centres, extent.first + i))
            continue;
        if (variance > worst->rms)
            *worst = (struct worst_window){variance, {row, extent.first + i}};
        if (job->to)
            patch_row(job->to, row)[extent.first + i] = (float)sqrt(variance);
    }
}

static void search_band(void *context, int band, void *scratch)
{
    struct search *job = context;
    struct window image = job->from->window;
    int above = (job->window.height - 1) / 2, below = job->window.height / 2;
    int first = band * job->band_rows, end = min_int(first + job->band_rows, image.height);
    for (int row = first; job->to && row < end; row++)
        fill_pixels(patch_row(job->to, row), image.width, NAN);
    first = max_int(first, above), end = min_int(end, image.height - below);

    struct worst_window worst = {.rms = -1};
    double *columns = memset(scratch, 0, sizeof(double) * COLUMN_SUMS * job->pitch);
    for (int y = -above; first < end && y < below; y++)
        slide(job, first + y, y, 1, columns);
    for (int row = first; row < end && !cancelled(); row++) {
        slide(job, row + below, row + below - first, 1, columns);
        search_row(job, row, columns, &worst);
        slide(job, row - above, row - above - first, -1, columns);
    }
    job->bands[band] = worst;
}

bool cpu_search_windows(const struct workspace *ws, const struct patch *from, struct extent window,
                        const struct mask *centres, struct mask *kept, const struct patch *to,
                        struct worst_window *worst, struct error *err)
{
    /* A band starts by summing a window's rows. An odd number of cache lines parts the arrays. */
    struct search job = {from,
                         to,
                         window,
                         &centres->bits,
                         kept ? &kept->bits : NULL,
                         max_int(LEAST_BAND, window.height / 2),
                         .pitch = (int)round_up(from->window.width, 16) + 8};
    if (kept)
        memcpy(kept->bits.words, centres->bits.words, bitmask_bytes(&centres->bits));
    int bands = ceil_div(from->window.height, job.band_rows);
    size_t scratch = sizeof(double) * (COLUMN_SUMS + WINDOW_SUMS + 2) * job.pitch;
    if (!parallel_image(ws, from, (struct parallel_loop){search_band, &job, bands, scratch}, err))
        return false;
    *worst = job.bands[0];
    for (int band = 1; band < bands; band++)
        *worst = job.bands[band].rms > worst->rms ? job.bands[band] : *worst;
    worst->rms = worst->rms < 0 ? worst->rms : sqrt(worst->rms);
    return true;
}
