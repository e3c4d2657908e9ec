/* The mean of repeated maps, taken one map at a time. */
#pragma once

#include "optics/combine/drift.h"

enum { AVERAGE_IMAGES = 6, AVERAGE_MAX_MAPS = 1000 };

/* The maps to average. To reject whole maps, each is read several times. */
struct map_series {
    int count;
    /* Fills the patch with a map's heights, less *base_nm. */
    bool (*read)(void *context, int index, const struct patch *map, double *base_nm,
                 struct error *err);
    void *context;
    bool needs_all; /* a pixel counts only if every map has it, as where errors are to cancel */
};

struct average_stats {
    struct patch mean; /* with data where more than half of the maps had some, or all */
    float *deviations; /* the standard deviation at each of its pixels */
    bool rejected[AVERAGE_MAX_MAPS];
    double repeatability_nm; /* of one map, pooled over the pixels; NaN for a single map */
    double noise_nm;         /* the RMS standard error of the mean's pixels */
    size_t pixels, rejected_pixels;
    double level_nm; /* what the mean's pixels stand on */
    struct scatter scatter;
};

/*
 * `memory` has AVERAGE_IMAGES images of the window, and the outcome lies in it. The circle is on
 * the camera. Unless `sigmas` is NaN, a map, and then each pixel's furthest value, is left out if
 * it lies more than so many repeatabilities from the others.
 */
bool average_maps(struct map_series series, struct window window, struct circle circle,
                  double sigmas, float *memory, struct average_stats *stats, struct error *err);
