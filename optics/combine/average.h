/* The mean of repeated maps. It is built in the back end's memory, a map at a time. */
#pragma once

#include "optics/combine/drift.h"

enum { AVERAGE_MAX_MAPS = 1000 };

struct average;

/* Takes an image of a map's heights, less base_nm. After a lack of memory it may be called again.
 */
typedef bool map_taker(struct average *average, const struct workspace *ws, const struct patch *map,
                       double base_nm, struct error *err);

/* The maps to average. To reject whole maps, each is read several times. */
struct map_series {
    int count;
    /* Draws a map on the average's window, and hands it to `take`. */
    bool (*read)(void *context, int index, map_taker *take, struct error *err);
    void *context;
    bool needs_all; /* a pixel counts only if every map has it, as where errors are to cancel */
};

struct average_stats {
    struct patch mean;       /* with data where more than half of the maps had some, or all */
    struct patch deviations; /* the standard deviation at each of its pixels */
    bool rejected[AVERAGE_MAX_MAPS];
    double repeatability_nm; /* of one map, pooled over the pixels; NaN for a single map */
    double noise_nm;         /* the RMS standard error of the mean's pixels */
    size_t pixels, rejected_pixels;
    double level_nm; /* what the mean's pixels stand on */
    struct scatter scatter;
};

/* Set the first group of members, and zero the rest. */
struct average {
    struct map_series series;
    struct window window; /* this and the circle are on the camera */
    struct circle circle;
    /* Unless this is NaN, a map, and then each pixel's furthest value, is left out if it lies more
     * than so many repeatabilities from the others. */
    double sigmas;
    float *memory; /* the back end's, for average_images of the window; the outcome lies in it */

    struct average_stats stats;

    int maps;            /* in the mean so far */
    size_t first_pixels; /* of the first of them */
    struct plane planes; /* the sum of those that they have lost */
    struct drift drift;
    int distances; /* how many maps have been held against that mean */
    double distances_nm[AVERAGE_MAX_MAPS];
};

/* The mean, the squares and the counts; and to reject values, the lowest and the highest. */
static inline int average_images(double sigmas)
{
    return isnan(sigmas) ? 3 : 5;
}

/* Reads the maps, and says in the stats which are rejected. Call it without a lane. */
bool average_gather(struct average *average, struct error *err);

/* Then fills in the rest of the stats. After a lack of memory it may be called again. */
bool average_finish(struct average *average, const struct workspace *ws, struct error *err);
