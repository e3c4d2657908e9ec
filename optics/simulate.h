/* Simulates frames from known Zernike terms, with noise and dropouts. */
#pragma once

#include "optics/basis/zernike.h"
#include "optics/map/circle.h"

struct simulation {
    int width, height;
    struct circle circle; /* no data outside it */
    int term_count;
    struct term terms[ZERNIKE_MAX_TERMS]; /* each at most once */
    double coeffs_nm[ZERNIKE_MAX_TERMS];  /* at unit RMS */
    double noise_nm;                      /* the standard deviation of white noise */
    double dropouts;                      /* the share of pixels without data */
};

/*
 * Writes width x height nanometres, row 0 first, and advances the random state.
 * False when memory runs out.
 */
bool simulate_frame(const struct simulation *simulation, uint64_t *random, float *pixels);
