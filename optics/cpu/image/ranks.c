/* Histograms of an image's values, and the shortest interval that holds most of them. */
#include "optics/cpu/image/rows.h"

#include <stdatomic.h>

/* Tall enough to be worth the counts that each clears and adds up. */
enum { COUNTED_ROWS = 4 * BAND_ROWS };

struct counting {
    const struct patch *image;
    const struct even_bins *bins; /* or NULL for the log histogram's */
    unsigned *counts;
    double magnitudes[FRAME_MAX_SIDE / COUNTED_ROWS];
};

static void count_band(void *context, int band, void *scratch)
{
    struct counting *job = context;
    struct window window = job->image->window;
    unsigned *counts = memset(scratch, 0, sizeof *counts * LOG_HISTOGRAM_BINS);
    const float *pixels = patch_row(job->image, band * COUNTED_ROWS);
    size_t size = (size_t)window.width * min_int(COUNTED_ROWS, window.height - band * COUNTED_ROWS);
    double sum = 0;
    for (size_t i = 0; i < size; i++)
        if (!isnan(pixels[i])) {
            counts[job->bins ? even_bin(job->bins, pixels[i]) : log_histogram_bin(pixels[i])]++;
            sum += fabsf(pixels[i]);
        }
    job->magnitudes[band] = sum;
    for (int bin = 0; bin < LOG_HISTOGRAM_BINS; bin++)
        if (counts[bin])
            __atomic_fetch_add(&job->counts[bin], counts[bin], __ATOMIC_RELAXED);
}

static bool count_all(const struct workspace *ws, struct counting *job, struct error *err)
{
    memset(job->counts, 0,
           sizeof *job->counts * (job->bins ? job->bins->count : LOG_HISTOGRAM_BINS));
    return parallel_image(ws, job->image,
                          (struct parallel_loop){count_band, job,
                                                 ceil_div(job->image->window.height, COUNTED_ROWS),
                                                 sizeof *job->counts * LOG_HISTOGRAM_BINS},
                          err);
}

bool cpu_log_histogram(const struct workspace *ws, const struct patch *image,
                       struct log_histogram *histogram, struct error *err)
{
    struct counting job = {image, .counts = histogram->counts};
    bool ok = count_all(ws, &job, err);
    histogram->magnitudes = 0;
    for (size_t band = 0; band < COUNT_OF(job.magnitudes); band++)
        histogram->magnitudes += job.magnitudes[band];
    return ok;
}

bool cpu_histogram(const struct workspace *ws, const struct patch *image,
                   const struct even_bins *bins, unsigned *counts, struct error *err)
{
    return count_all(ws, &(struct counting){image, bins, .counts = counts}, err);
}

struct gathering {
    const struct patch *image;
    struct span middle;
    uint64_t *keys;
    atomic_size_t *count;
};

enum { GATHERED_AT_ONCE = 256 };

VECTORISED static int count_in_tails(const float *pixels, int size, struct span middle)
{
    int count = 0;
    for (int i = 0; i < size; i++)
        count += in_tails(pixels[i], middle);
    return count;
}

/* The tails are few and lie together, so most stretches need only the quick count. */
static void gather_row(const void *context, int row)
{
    const struct gathering job = *(const struct gathering *)context;
    const float *pixels = patch_row(job.image, row);
    for (int left = job.image->window.width; left > 0;
         left -= GATHERED_AT_ONCE, pixels += GATHERED_AT_ONCE) {
        int count = count_in_tails(pixels, min_int(left, GATHERED_AT_ONCE), job.middle);
        uint64_t *keys = count > 0 ? job.keys + atomic_fetch_add(job.count, count) : NULL;
        for (int i = 0, found = 0; found < count; i++)
            if (in_tails(pixels[i], job.middle))
                keys[found++] = sort_key(pixels[i], 0);
    }
}

bool cpu_shortest_interval(const struct workspace *ws, const struct patch *image,
                           struct span middle, size_t count, size_t spare, double *width,
                           struct error *err)
{
    uint64_t *keys = cpu_alloc(ws, 2 * sizeof *keys * count, err);
    if (!keys)
        return false;
    atomic_size_t gathered = 0;
    parallel_rows(ws, image->window, gather_row,
                  &(struct gathering){image, middle, keys, &gathered});
    sort_keys(keys, keys + count, count);
    *width = INFINITY;
    for (size_t below = 0; below <= spare; below++)
        *width = fmin(*width, (double)sort_value(keys[count - 1 - (spare - below)]) -
                                  sort_value(keys[below]));
    cpu_free(ws, keys);
    return true;
}
