/* A weighted sum of maps on one grid. It is built in the back end's memory, a map at a time. */
#pragma once

#include "optics/combine/placing.h"

struct sum {
    struct placer placer;
    float *heights;   /* of its window, in nanometres; zeros at first, and no data where any map has
                         none */
    double offset_nm; /* what they stand on */
    int maps;
};

/* Adds the pixels that took part in the fit. On failure the sum is as it was. */
bool sum_add(struct sum *sum, const struct analysis *analysis, double weight,
             struct placing *placing, struct error *err);
