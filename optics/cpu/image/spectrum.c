/* The transform goes along the rows, then down a cache line's worth of columns at a time. */
#include "optics/backend/waves.h"
#include "optics/cpu/image/fft.h"
#include "optics/cpu/image/rows.h"

#include <stdlib.h>

enum { COLUMNS_AT_ONCE = 8, LANES = 8 };

bool cpu_measure_depths(const struct workspace *ws, const struct mask *solid, struct taper *taper,
                        struct error *err)
{
    (void)ws;
    struct parabola *envelope = malloc(sizeof *envelope * (taper->box.width + 2));
    if (!envelope)
        return error_no_memory(err);
    depths_down(&solid->bits, taper, (struct span){0, taper->box.width - 1});
    taper->deepest = 0;
    for (int y = 0; y < taper->box.height && !cancelled(); y++)
        taper->deepest = fmaxf(taper->deepest, depths_across(taper, y, envelope));
    free(envelope);
    return cancel_check(err);
}

VECTORISED static void weights_of_row(const struct taper *taper, int row, float *restrict weights)
{
    taper_weights(taper, row,
                  (struct span){taper->box.left, taper->box.left + taper->box.width - 1}, weights);
}

struct transform {
    const struct patch *image;
    const struct taper *taper;
    const struct spectrum *spectrum;
    struct fft *across, *down;
    fftwf_complex *rows;
    size_t stride, line; /* between those rows, and between the columns in scratch */
    double squared_weights[MOST_BANDS];
    float scale;
};

/* Multiplies the weights by the pixels. Returns the sum of the squares of those that met data. */
VECTORISED static double weigh(float *restrict weights, const float *pixels, int count)
{
    double sums[LANES] = {0}, total = 0;
    int whole = count / LANES * LANES;
    for (int first = 0; first < whole; first += LANES)
        for (int i = 0; i < LANES; i++) {
            float weight = zero_if_nan(weights[first + i] + 0 * pixels[first + i]);
            sums[i] += (double)weight * weight;
        }
    for (int i = whole; i < count; i++)
        total += isnan(pixels[i]) ? 0 : (double)weights[i] * weights[i];
    for (int i = 0; i < LANES; i++)
        total += sums[i];
    for (int i = 0; i < count; i++)
        weights[i] *= zero_if_nan(pixels[i]);
    return total;
}

static void transform_rows(void *context, int band, void *scratch)
{
    struct transform *job = context;
    struct window box = job->taper->box;
    float *line = scratch;
    fill_pixels(line + box.width, job->across->length - box.width, 0);
    for (int y = band * BAND_ROWS; y < min_int((band + 1) * BAND_ROWS, box.height); y++) {
        weights_of_row(job->taper, box.top + y, line);
        job->squared_weights[band] +=
            weigh(line, patch_row(job->image, box.top + y) + box.left, box.width);
        fftwf_execute_dft_r2c(job->across->single, line, job->rows + y * job->stride);
    }
}

static void transform_columns(void *context, int piece, void *scratch)
{
    const struct transform *job = context;
    const struct patch *power = &job->spectrum->power;
    fftwf_complex *columns = scratch, *waves = columns + COLUMNS_AT_ONCE * job->line;
    int first = piece * COLUMNS_AT_ONCE, rows = job->taper->box.height, length = job->down->length;
    int count = min_int(COLUMNS_AT_ONCE, power->window.height - first);
    for (int y = 0; y < rows; y++) {
        fftwf_complex *from = job->rows + y * job->stride + first;
        __builtin_prefetch(job->rows + min_int(y + 16, rows - 1) * job->stride + first);
        for (int i = 0; i < count; i++)
            __builtin_memcpy(columns[i * job->line + y], from[i], sizeof *from);
    }
    for (int i = 0; i < count; i++) {
        fill_pixels((float *)(columns + i * job->line + rows), 2 * (length - rows), 0);
        fftwf_execute_dft(job->down->single, columns + i * job->line, waves);
        float *to = patch_row(power, first + i), scale = job->scale;
        for (int k = 0; k < length; k++)
            to[k] = (waves[k][0] * waves[k][0] + waves[k][1] * waves[k][1]) * scale;
    }
}

static bool transform(const struct workspace *ws, struct transform *job, double pixel_area,
                      struct error *err)
{
    int bands = ceil_div(job->taper->box.height, BAND_ROWS);
    if (!parallel_image(
            ws, job->image,
            (struct parallel_loop){transform_rows, job, bands, sizeof(float) * job->across->length},
            err))
        return false;
    double squared_weights = 0;
    for (int band = 0; band < bands; band++)
        squared_weights += job->squared_weights[band];
    job->scale = (float)(pixel_area / squared_weights);
    return parallel_image(
        ws, job->image,
        (struct parallel_loop){transform_columns, job,
                               ceil_div(job->spectrum->power.window.height, COLUMNS_AT_ONCE),
                               sizeof(fftwf_complex) * (COLUMNS_AT_ONCE + 1) * job->line},
        err);
}

bool cpu_transform(const struct workspace *ws, const struct patch *image, const struct taper *taper,
                   const double pitch[2], struct spectrum *spectrum, struct error *err)
{
    if (!spectrum_open(ws, taper, pitch, spectrum, err))
        return false;
    struct extent size = spectrum->size;
    struct cache *cache = ws->cache;
    /* Strides of an odd number of cache lines, so that a column spreads over the whole cache. */
    struct transform job = {image, taper, spectrum, .stride = round_up(size.width / 2 + 1, 8) | 8,
                            .line = round_up(size.height, 8) | 8};
    bool ok = (job.across = fft_get(cache, FFT_REAL, size.width, err)) &&
              (job.down = fft_get(cache, FFT_COMPLEX, size.height, err)) &&
              (job.rows = cpu_alloc(ws, sizeof *job.rows * job.stride * taper->box.height, err)) &&
              transform(ws, &job, pitch[0] * pitch[1], err);
    cpu_free(ws, job.rows);
    cache_release(job.across);
    cache_release(job.down);
    return ok;
}

bool cpu_sum_rings(const struct workspace *ws, const struct spectrum *spectrum, const double *edges,
                   int count, struct ring *rings, struct error *err)
{
    (void)ws, (void)err;
    memset(rings, 0, sizeof *rings * count);
    for (int x = 0; x <= spectrum->size.width / 2; x++)
        for (int i = 0, y = count_below(spectrum, x, edges[0]); i < count; i++) {
            struct ring ring = rings[i];
            for (int end = count_below(spectrum, x, edges[i + 1]); y < end; y++)
                ring_add(&ring, spectrum, x, y);
            rings[i] = ring;
        }
    return true;
}

void cpu_unfold(const struct workspace *ws, const struct spectrum *spectrum, const struct patch *to)
{
    (void)ws;
    struct extent size = spectrum->size;
    for (int top = 0; top < size.height; top += BAND_ROWS)
        for (int column = 0; column < size.width; column++)
            for (int row = top; row < min_int(top + BAND_ROWS, size.height); row++)
                patch_row(to, row)[column] = unfolded(spectrum, row, column);
}
