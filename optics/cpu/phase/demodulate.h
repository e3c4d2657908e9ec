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

/* Each member is an array over the pixels. */
struct fringe_list {
    float *bias, *modulation, *phase, *misfit;
};

static inline void fringe_store(struct fringe_list list, int i, struct fringe fringe)
{
    list.bias[i] = fringe.bias;
    list.modulation[i] = fringe.modulation;
    list.phase[i] = fringe.phase;
    list.misfit[i] = fringe.misfit;
}

void solve_pixels(const struct demodulation *job, struct pixel_list pixels,
                  struct fringe_list found);

/* Calls the function once for each type, as a constant, so that the loops in it can be vectorised.
 */
#define WITH_TYPE(stack, function, ...)                                                            \
    ((stack)->type == COUNT_U8    ? function(stack, COUNT_U8, __VA_ARGS__)                         \
     : (stack)->type == COUNT_U16 ? function(stack, COUNT_U16, __VA_ARGS__)                        \
                                  : function(stack, COUNT_F32, __VA_ARGS__))
