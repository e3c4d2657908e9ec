/* FFTW's plans for lines, kept warm in the cache. */
#pragma once

#include "optics/base/cache.h"
#include "optics/base/error.h"

#include <fftw3.h>

/* So many lines are convolved side by side. */
enum { FFT_LINES = 16 };

enum fft_kind {
    FFT_REAL,           /* one line of floats into half a spectrum */
    FFT_COMPLEX,        /* one line of complex floats into another */
    FFT_LINES_IN_PLACE, /* FFT_LINES interleaved lines of complex doubles, there and back */
};

/* Any thread may execute its plans, on arrays that are aligned to 64 bytes. */
struct fft {
    struct cache_entry entry;
    enum fft_kind kind;
    int length;
    fftwf_plan single;
    fftw_plan there, back;
};

/* NULL on failure. */
struct fft *fft_get(struct cache *cache, enum fft_kind kind, int length, struct error *err);
