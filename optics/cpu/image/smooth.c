/*
 * Separable filters. The heights, with 0 for no data, and the weights, 1 or 0, are filtered side by
 * side in float64, and their ratio is the answer. Lines go in bundles, so that one loop serves rows
 * and columns, and runs across the bundle in vectors.
 */
#include "optics/backend/waves.h"
#include "optics/cpu/image/fft.h"
#include "optics/cpu/image/rows.h"

#include <stdlib.h>
#include <string.h>

enum { LANES = 2 * FFT_LINES };

/* One place along a bundle: the height and the weight of each line in turn. */
typedef double slice[LANES];

struct pass {
    const struct workspace *ws;
    const struct patch *from, *to, *weights;
    bool down;
    int length, lines, reach;
    int room;        /* slices of scratch for the input, which starts `reach` in */
    double *taps;    /* from the centre out, or their spectrum; NULL for a box */
    struct fft *fft; /* for the spectrum */
};

static void load(const struct pass *pass, int first, int count, slice *slices)
{
    for (int i = 0; i < pass->length; i++) {
        double *lanes = slices[i];
        if (pass->down) {
            const float *sums = patch_row(pass->to, i) + first,
                        *weights = patch_row(pass->weights, i) + first;
            for (size_t j = 0; j < (size_t)count; j++)
                lanes[2 * j] = sums[j], lanes[2 * j + 1] = weights[j];
            continue;
        }
        for (size_t j = 0; j < (size_t)count; j++) {
            float height = patch_row(pass->from, first + (int)j)[i];
            lanes[2 * j] = zero_if_nan(height), lanes[2 * j + 1] = !isnan(height);
        }
    }
}

static void store(const struct pass *pass, int first, int count, slice *slices)
{
    for (int i = 0; pass->down && i < pass->length; i++) {
        const float *from = patch_row(pass->from, i) + first;
        float *to = patch_row(pass->to, i) + first;
        for (size_t j = 0; j < (size_t)count; j++) /* 0 x NaN keeps the holes */
            to[j] = (float)(slices[i][2 * j] / slices[i][2 * j + 1]) + 0 * from[j];
    }
    for (size_t j = 0; !pass->down && j < (size_t)count; j++) {
        float *sums = patch_row(pass->to, first + (int)j),
              *weights = patch_row(pass->weights, first + (int)j);
        for (int i = 0; i < pass->length; i++)
            sums[i] = (float)slices[i][2 * j], weights[i] = (float)slices[i][2 * j + 1];
    }
}

/* These three write each answer `reach` before its input, which no later answer reads. */

VECTORISED static void sum_boxes(const struct pass *pass, slice *slices)
{
    slice sums = {0};
    for (int i = pass->reach; i < 2 * pass->reach; i++)
        for (int j = 0; j < LANES; j++)
            sums[j] += slices[i][j];
    for (int i = 0; i < pass->length; i++) {
        slice entering;
        memcpy(entering, slices[i + 2 * pass->reach], sizeof entering);
        for (int j = 0; j < LANES; j++) {
            double whole = sums[j] + entering[j];
            sums[j] = whole - slices[i][j];
            slices[i][j] = whole;
        }
    }
}

VECTORISED static void sum_taps(const struct pass *pass, slice *slices)
{
    for (int i = 0; i < pass->length; i++) {
        slice sums, *centre = slices + i + pass->reach;
        for (int j = 0; j < LANES; j++)
            sums[j] = pass->taps[0] * centre[0][j];
        for (int k = 1; k <= pass->reach; k++)
            for (int j = 0; j < LANES; j++)
                sums[j] += pass->taps[k] * (centre[-k][j] + centre[k][j]);
        memcpy(slices[i], sums, sizeof sums);
    }
}

/* The kernel is real, so heights and weights travel as one complex signal. */
static void multiply_spectra(const struct pass *pass, slice *slices)
{
    fftw_complex *lines = (fftw_complex *)(slices + pass->reach);
    fftw_execute_dft(pass->fft->there, lines, lines);
    for (int i = 0; i < pass->fft->length; i++)
        for (int j = 0; j < LANES; j++)
            slices[pass->reach + i][j] *= pass->taps[i];
    fftw_execute_dft(pass->fft->back, lines, lines);
    memmove(slices, slices + pass->reach, sizeof *slices * pass->length);
}

static void filter_bundle(void *context, int bundle, void *scratch)
{
    const struct pass *pass = context;
    slice *slices = scratch;
    int first = bundle * FFT_LINES, count = min_int(FFT_LINES, pass->lines - first);
    int filled = count == FFT_LINES ? pass->reach + pass->length : 0;
    memset(slices, 0, sizeof *slices * pass->reach);
    memset(slices + filled, 0, sizeof *slices * (pass->room - filled));
    load(pass, first, count, slices + pass->reach);
    (pass->fft ? multiply_spectra : pass->taps ? sum_taps : sum_boxes)(pass, slices);
    store(pass, first, count, slices);
}

static bool transform_taps(struct pass *pass, double sigma, struct error *err)
{
    int length = pass->fft->length;
    slice *kernel = aligned_alloc(64, sizeof *kernel * length);
    if (!kernel)
        return error_no_memory(err);
    memset(kernel, 0, sizeof *kernel * length);
    for (int k = -pass->reach; k <= pass->reach; k++)
        kernel[(k + length) % length][0] = gaussian_tap(sigma, k) / length;
    fftw_execute_dft(pass->fft->there, (fftw_complex *)kernel, (fftw_complex *)kernel);
    for (int i = 0; i < length; i++)
        pass->taps[i] = kernel[i][0];
    free(kernel);
    return true;
}

static bool make_taps(struct pass *pass, double sigma, struct error *err)
{
    int length = fft_fast_length(pass->length + pass->reach);
    if (!(pass->taps = malloc(sizeof *pass->taps * length)))
        return error_no_memory(err);
    if (pass->reach <= LONGEST_DIRECT) {
        for (int k = 0; k <= pass->reach; k++)
            pass->taps[k] = gaussian_tap(sigma, k);
        return true;
    }
    pass->room = pass->reach + length;
    return (pass->fft = fft_get(pass->ws->cache, FFT_LINES_IN_PLACE, length, err)) &&
           transform_taps(pass, sigma, err);
}

bool cpu_smooth(const struct workspace *ws, const struct patch *from,
                const struct smoothing *smoothing, const struct patch *to, struct error *err)
{
    const int sides[] = {from->window.width, from->window.height};
    struct patch weights;
    bool ok = image_alloc(ws, sides[0], sides[1], &weights, err);
    for (int axis = 0; ok && axis < 2; axis++) {
        struct pass pass = {ws,
                            from,
                            to,
                            &weights,
                            axis == 1,
                            sides[axis],
                            sides[1 - axis],
                            .reach = min_int(smoothing->reach[axis], sides[axis] - 1)};
        pass.room = pass.length + 2 * pass.reach;
        ok = (smoothing->sigma[axis] == 0 || make_taps(&pass, smoothing->sigma[axis], err)) &&
             parallel_image(ws, from,
                            (struct parallel_loop){filter_bundle, &pass,
                                                   ceil_div(pass.lines, FFT_LINES),
                                                   sizeof(slice) * pass.room},
                            err);
        free(pass.taps);
        cache_release(pass.fft);
    }
    image_free(ws, &weights);
    return ok;
}
