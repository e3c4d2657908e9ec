/*
 * What an average does at each pixel. `in` is a map, which is levelled as it is read. `out` is the
 * mean so far, and `second` the sum of the squares about it. No formula branches on a pixel, so
 * that all can be vectorised.
 */
#pragma once

#include "optics/backend/pixel_job.h"

/* Of two values, neither can be called the outlier. */
enum { LEAST_TO_REJECT = 3 };

SHARED_INLINE size_t pixel_index(const struct pixel_job *job, int row, int column)
{
    return (size_t)row * job->out.window.width + column;
}

SHARED_INLINE double plane_height(struct plane plane, int row, int column)
{
    return plane.level + plane.slope_y * row + plane.slope_x * column;
}

SHARED_INLINE float levelled_value(const struct pixel_job *job, int row, int column)
{
    return (float)(job->in.pixels[pixel_index(job, row, column)] +
                   plane_height(job->of.average.plane, row, column));
}

/* NaN unless both the map and the mean have data. */
SHARED_INLINE float step_from_mean(const struct pixel_job *job, int row, int column)
{
    return levelled_value(job, row, column) - job->out.pixels[pixel_index(job, row, column)];
}

/* Of the normal equations for the plane of the map less the mean. X is the column, Y the row. */
enum {
    PLANE_COUNT,
    PLANE_X,
    PLANE_Y,
    PLANE_Z,
    PLANE_XX,
    PLANE_XY,
    PLANE_YY,
    PLANE_XZ,
    PLANE_YZ,
    PLANE_SUMS
};

SHARED_INLINE void summands_plane(const struct pixel_job *job, int row, int column, double *to)
{
    size_t i = pixel_index(job, row, column);
    double gap = (double)job->in.pixels[i] - (job->of.average.is_first ? 0 : job->out.pixels[i]);
    double one = isnan(gap) ? 0 : 1, x = one * column, y = one * row, z = isnan(gap) ? 0 : gap;
    to[PLANE_COUNT] = one, to[PLANE_X] = x, to[PLANE_Y] = y, to[PLANE_Z] = z;
    to[PLANE_XX] = x * x, to[PLANE_XY] = x * y, to[PLANE_YY] = y * y;
    to[PLANE_XZ] = x * z, to[PLANE_YZ] = y * z;
}

/* Starts the images from the first map. */
SHARED_INLINE void pixel_first_value(const struct pixel_job *job, int row, int column)
{
    size_t i = pixel_index(job, row, column);
    float value = levelled_value(job, row, column);
    job->out.pixels[i] = value;
    job->second.pixels[i] = 0;
    job->of.average.counts[i] = isnan(value) ? 0 : 1;
    if (job->of.average.lowest)
        job->of.average.lowest[i] = job->of.average.highest[i] = value;
}

/* Welford's update, in float32: with each map's plane gone, the values are as small as they get. */
SHARED_INLINE void pixel_welford(const struct pixel_job *job, int row, int column)
{
    size_t i = pixel_index(job, row, column);
    float value = levelled_value(job, row, column), mean = job->out.pixels[i],
          count = job->of.average.counts[i] + (isnan(value) ? 0.0F : 1.0F);
    float before = isnan(mean) ? value : mean, step = zero_if_nan(value - before),
          after = before + step / count;
    job->out.pixels[i] = after;
    job->second.pixels[i] += zero_if_nan(step * (value - after));
    job->of.average.counts[i] = count;
    if (job->of.average.lowest) {
        float low = job->of.average.lowest[i], high = job->of.average.highest[i];
        job->of.average.lowest[i] = (isnan(mean) | (value < low)) ? value : low;
        job->of.average.highest[i] = (isnan(mean) | (value > high)) ? value : high;
    }
}

/* Speckle makes the noise of neighbours alike, but not that of pixels so far apart. */
enum { NOISE_APART_PX = 4 };

/* Piston, two tilts, power, two astigmatisms, two comas and spherical. */
enum { DRIFT_TERMS = 9 };

/* The normal equations for those terms in the map's departure from the mean, and its noise. */
enum {
    DRIFT_SAMPLES,
    DRIFT_SQUARES,
    DRIFT_NOISE_SAMPLES,
    DRIFT_NOISE_SQUARES,
    DRIFT_RIGHT_SIDE,
    DRIFT_GRAM = DRIFT_RIGHT_SIDE + DRIFT_TERMS, /* the lower triangle, row after row */
    DRIFT_SUMS = DRIFT_GRAM + DRIFT_TERMS * (DRIFT_TERMS + 1) / 2
};

/* The job's area counts the points of a lattice, and not pixels. */
SHARED_INLINE void summands_drift(const struct pixel_job *job, int down, int across, double *to)
{
    struct circle circle = job->of.average.drift.circle;
    int row = down * job->of.average.drift.apart, column = across * job->of.average.drift.apart,
        other = min_int(column + NOISE_APART_PX, job->out.window.width - 1);
    double x = (column - circle.cx) * (1 / circle.radius),
           y = (circle.cy - row) * circle.aspect / circle.radius, r2 = x * x + y * y;
    const double terms[DRIFT_TERMS] = {1,
                                       x,
                                       y,
                                       2 * r2 - 1,
                                       x * x - y * y,
                                       2 * x * y,
                                       (3 * r2 - 2) * x,
                                       (3 * r2 - 2) * y,
                                       6 * r2 * (r2 - 1) + 1};
    double step = step_from_mean(job, row, column), change = step - step_from_mean(job, row, other),
           count = job->of.average.counts[pixel_index(job, row, column)];
    /* Welford's weight: the mean so far has an error of its own. */
    double weight = isnan(step) ? 0 : count / (count + 1),
           departure =
               isnan(step) ? 0 : step + plane_height(job->of.average.drift.plane, row, column);
    change = other - column == NOISE_APART_PX ? change : NAN;
    to[DRIFT_SAMPLES] = isnan(step) ? 0 : 1;
    to[DRIFT_SQUARES] = weight * departure * departure;
    to[DRIFT_NOISE_SAMPLES] = isnan(change) ? 0 : 1;
    to[DRIFT_NOISE_SQUARES] = isnan(change) ? 0 : weight * change * change / 2;
    UNROLLED
    for (int i = 0; i < DRIFT_TERMS; i++) {
        to[DRIFT_RIGHT_SIDE + i] = weight * departure * terms[i];
        UNROLLED
        for (int j = 0; j <= i; j++)
            to[DRIFT_GRAM + i * (i + 1) / 2 + j] = weight * terms[i] * terms[j];
    }
}

SHARED_INLINE void summands_distance(const struct pixel_job *job, int row, int column, double *to)
{
    double step = zero_if_nan(step_from_mean(job, row, column));
    *to = step * step;
}

/* Over the pixels that are kept: the squares, and their degrees of freedom. */
enum { POOLED_SQUARES, POOLED_FREEDOM, POOLED_SUMS };

SHARED_INLINE void summands_pooled(const struct pixel_job *job, int row, int column, double *to)
{
    size_t i = pixel_index(job, row, column);
    float count = job->of.average.counts[i], squares = job->second.pixels[i];
    bool kept = count >= job->of.average.least_count;
    to[POOLED_SQUARES] = kept ? squares : 0;
    to[POOLED_FREEDOM] = kept ? count - 1 : 0;
}

/* Those again once outliers have gone, and more. The weights are the inverses of the counts. */
enum { FINISH_PIXELS = POOLED_SUMS, FINISH_WEIGHTS, FINISH_REJECTED, FINISH_SUMS };

/* Adds the plane to the mean, and makes `second` the standard deviation. With `rejects`, first
 * drops the value that lies furthest from the mean, if that is an outlier. */
SHARED_INLINE void finish_pixel(const struct pixel_job *job, int row, int column, bool rejects,
                                double *to)
{
    size_t i = pixel_index(job, row, column);
    float count = job->of.average.counts[i], mean = job->out.pixels[i],
          squares = job->second.pixels[i], rejected = 0;
    bool kept = count >= job->of.average.least_count;
    if (rejects) {
        double down = (double)job->of.average.lowest[i] - mean,
               up = (double)job->of.average.highest[i] - mean, step = up > -down ? up : down,
               pull = step / (count - 1), own = step * pull * count;
        bool is_outlier = (count >= LEAST_TO_REJECT) & (own > job->of.average.most_squares);
        float rest = (float)(squares - own);
        mean = is_outlier ? (float)(mean - pull) : mean;
        squares = is_outlier ? (rest > 0 ? rest : 0) : squares;
        rejected = is_outlier ? 1 : 0;
        count -= rejected;
    }
    job->out.pixels[i] =
        kept ? (float)(mean + plane_height(job->of.average.plane, row, column)) : NAN;
    job->second.pixels[i] = kept ? sqrtf(squares / (count - 1)) : NAN;
    to[POOLED_SQUARES] = kept ? squares : 0;
    to[POOLED_FREEDOM] = kept ? count - 1 : 0;
    to[FINISH_PIXELS] = kept ? 1.0F : 0.0F;
    to[FINISH_WEIGHTS] = kept ? 1 / count : 0;
    to[FINISH_REJECTED] = kept ? rejected : 0;
}

SHARED_INLINE void summands_finish(const struct pixel_job *job, int row, int column, double *to)
{
    finish_pixel(job, row, column, false, to);
}

SHARED_INLINE void summands_reject_and_finish(const struct pixel_job *job, int row, int column,
                                              double *to)
{
    finish_pixel(job, row, column, true, to);
}
