/*
 * Plans are estimated and not timed. A timed plan differs from run to run, and the last bits of
 * every result would differ with it.
 */
#include "optics/cpu/image/fft.h"

#include "optics/base/common.h"

#include <pthread.h>
#include <stdlib.h>

/* Of all FFTW's functions, only those that execute a plan are safe in threads. */
static pthread_mutex_t planner = PTHREAD_MUTEX_INITIALIZER;

static bool fft_matches(const void *entry, const void *wanted)
{
    const struct fft *a = entry, *b = wanted;
    return a->kind == b->kind && a->length == b->length;
}

static void fft_destroy(void *entry)
{
    struct fft *fft = entry;
    pthread_mutex_lock(&planner);
    fftwf_destroy_plan(fft->single);
    fftw_destroy_plan(fft->there);
    fftw_destroy_plan(fft->back);
    pthread_mutex_unlock(&planner);
    free(fft);
}

static const struct cache_kind fft_cache_kind = {fft_matches, fft_destroy};

static fftw_plan plan_lines(int length, fftw_complex *lines, int sign)
{
    return fftw_plan_many_dft(1, &length, FFT_LINES, lines, NULL, FFT_LINES, 1, lines, NULL,
                              FFT_LINES, 1, sign, FFTW_ESTIMATE);
}

/* An estimate looks at the arrays' alignment, and never at what is in them. */
static void make_plans(struct fft *fft, void *array, void *other)
{
    pthread_mutex_lock(&planner);
    if (fft->kind == FFT_REAL) {
        fft->single = fftwf_plan_dft_r2c_1d(fft->length, array, other, FFTW_ESTIMATE);
    } else if (fft->kind == FFT_COMPLEX) {
        fft->single = fftwf_plan_dft_1d(fft->length, array, other, FFTW_FORWARD, FFTW_ESTIMATE);
    } else {
        fft->there = plan_lines(fft->length, array, FFTW_FORWARD);
        fft->back = plan_lines(fft->length, array, FFTW_BACKWARD);
    }
    pthread_mutex_unlock(&planner);
}

struct fft *fft_get(struct cache *cache, enum fft_kind kind, int length, struct error *err)
{
    struct fft wanted = {
        {.kind = &fft_cache_kind, .hash = length, .bytes = 2 * sizeof(fftw_complex) * length},
        kind,
        .length = length};
    struct fft *found = cache_find(cache, &fft_cache_kind, length, &wanted);
    if (found)
        return found;
    size_t bytes = sizeof(fftw_complex) * FFT_LINES * length;
    char *arrays = aligned_alloc(64, bytes);
    struct fft *fft = arrays || error_no_memory(err) ? alloc_zeroed(sizeof *fft, err) : NULL;
    if (fft) {
        *fft = wanted;
        make_plans(fft, arrays, arrays + bytes / 2);
        cache_add(cache, fft);
    }
    free(arrays);
    return fft;
}
