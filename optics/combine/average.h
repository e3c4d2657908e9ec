/* The mean of repeated maps, taken one map at a time. */
#pragma once

#include "optics/combine/drift.h"

enum { AVERAGE_IMAGES = 5 };

/* Of two values, neither can be called the outlier. */
enum { LEAST_TO_REJECT = 3 };

struct average {
    struct patch mean;
    float *squares; /* about the mean; average_finish makes it the standard deviation */
    float *counts, *lowest, *highest;
    struct plane planes; /* the sum of those that the maps have lost */
    struct drift drift;
    int maps;
    size_t first_pixels; /* of the first map */
};

struct average_stats {
    double repeatability_nm; /* of one map, pooled over the pixels; NaN for a single map */
    double noise_nm;         /* the RMS standard error of the mean's pixels */
    size_t rejected_pixels;
    double level_nm; /* what the mean's pixels stand on */
    struct scatter scatter;
};

/* `memory` has AVERAGE_IMAGES images of the window: the mean, then the squares. The circle is on
 * the camera. */
void average_start(struct average *average, struct window window, struct circle circle,
                   float *memory);

/* Takes a map on the same window, whose heights stand on `base_nm`, and spoils it. */
bool average_add(struct average *average, const struct patch *map, double base_nm,
                 struct error *err);

/* The RMS by which a map, spoilt likewise, departs from the mean. */
bool average_distance(const struct average *average, const struct patch *map, double *distance_nm,
                      struct error *err);

/* The pooled standard deviation of one map so far. */
double average_repeatability(const struct average *average);

/*
 * Gives the mean the mean of the planes, and data where more than half of the maps had some. Unless
 * `sigmas` is NaN, each pixel first loses its furthest value, if that is more than so many
 * repeatabilities from the others.
 */
struct average_stats average_finish(struct average *average, double sigmas);
