/* The fringes of several pixels at once, in the host's memory. */
#pragma once

#include "optics/backend/demodulation.h"

enum { FRINGE_BATCH = 256 };

/* Pixel i lies at x[i] and y[i], and its count in frame k is counts[k * apart + i]. */
struct pixel_list {
    const float *x, *y, *counts;
    size_t apart;
    int count; /* up to FRINGE_BATCH */
};

/* Each member is an array over the pixels, and holds what the images would. */
struct fringe_list {
    float *bias, *modulation, *phase, *misfit;
};

void solve_pixels(const struct demodulation *job, struct pixel_list pixels,
                  struct fringe_list found);
