/* Passes that do the same simple thing at each pixel, written once for both back ends. */
#pragma once

#include "optics/backend/averaging.h"

/* Each is the function pixel_NAME, below or in averaging.h. */
/* clang-format off */
#define PIXEL_PASSES(X) \
    X(rescale) X(less_conic) X(fringes) X(field) X(intensity) X(modulus) X(recentre) X(halve) X(refine) X(relax) \
    X(blur) X(blend) X(divide) X(first_value) X(welford)

/* Passes that add up, each with the number of its sums. The function summands_NAME gives what one
 * pixel adds to each. It may also write to that pixel. */
#define PIXEL_SUMS(X) \
    X(plane, PLANE_SUMS) X(drift, DRIFT_SUMS) X(distance, 1) X(pooled, POOLED_SUMS) \
    X(finish, FINISH_SUMS) X(reject_and_finish, FINISH_SUMS)
/* clang-format on */

#define X(name) PIXEL_##name,
enum pixel_pass { PIXEL_PASSES(X) };
#undef X

#define X(name, count) SUM_##name,
enum pixel_sum { PIXEL_SUMS(X) };
#undef X

/* NaN beyond the image. */
SHARED_INLINE float pixel_or_none(const struct patch *image, int row, int column)
{
    return extent_holds(extent_of(image), column, row) ? patch_row(image, row)[column] : NAN;
}

SHARED_INLINE void pixel_rescale(const struct pixel_job *job, int row, int column)
{
    struct shift from = job->of.linear.from;
    patch_row(&job->out, row)[column] =
        (float)(job->of.linear.level + job->of.linear.scale * pixel_or_none(&job->in,
                                                                            row + from.rows,
                                                                            column + from.columns));
}

/* A conic's point at sag z lies sqrt(R^2 - K z^2) from the vertex's centre of curvature. The
 * departure is R less that. */
SHARED_INLINE void pixel_less_conic(const struct pixel_job *job, int row, int column)
{
    double x = (column - job->of.conic.vertex.column) * job->of.conic.pitch[0],
           y = (row - job->of.conic.vertex.row) * job->of.conic.pitch[1], squared = x * x + y * y,
           radius = job->of.conic.radius, constant = job->of.conic.constant;
    double sag = squared / (radius + sqrt(radius * radius - (1 + constant) * squared)),
           lack = constant * sag * sag, departure = lack / (radius + sqrt(radius * radius - lack));
    patch_row(&job->out, row)[column] -= (float)(job->of.conic.gain * departure);
}

/* The angle of so many turns, less the whole ones. */
SHARED_INLINE float angle_of_turns(double turns)
{
    return (float)(2 * M_PI * (turns - rint(turns)));
}

SHARED_INLINE void pixel_fringes(const struct pixel_job *job, int row, int column)
{
    float *pixel = patch_row(&job->out, row) + column;
    *pixel = 0.5F + 0.5F * cosf(angle_of_turns(job->of.phase.turns * *pixel +
                                               job->of.phase.tilt * column + job->of.phase.level));
}

/* The mean of exp(i phase) over a bin, with zero for no data. `second` gets its imaginary part. */
SHARED_INLINE void pixel_field(const struct pixel_job *job, int row, int column)
{
    struct window box = job->of.phase.box;
    struct extent bin = job->of.phase.bin;
    float real = 0, imaginary = 0, pixels = (float)(bin.width * bin.height);
    for (int y = row * bin.height; y < min_int((row + 1) * bin.height, box.height); y++)
        for (int x = column * bin.width; x < min_int((column + 1) * bin.width, box.width); x++) {
            float height = patch_row(&job->in, box.top + y)[box.left + x];
            if (isnan(height))
                continue;
            float angle = angle_of_turns(job->of.phase.turns * height);
            real += cosf(angle), imaginary += sinf(angle);
        }
    patch_row(&job->out, row)[column] = real / pixels;
    patch_row(&job->second, row)[column] = imaginary / pixels;
}

/* Replaces a complex image with its scaled squared magnitude. */
SHARED_INLINE void pixel_intensity(const struct pixel_job *job, int row, int column)
{
    float *real = patch_row(&job->out, row) + column,
          *imaginary = patch_row(&job->second, row) + column;
    *real = (*real * *real + *imaginary * *imaginary) * (float)job->of.linear.scale;
    *imaginary = 0;
}

/* Of an OTF. At zero it is 1, with the light that was scattered too far to be sampled. */
SHARED_INLINE void pixel_modulus(const struct pixel_job *job, int row, int column)
{
    float *real = patch_row(&job->out, row) + column,
          imaginary = patch_row(&job->second, row)[column];
    *real = row || column
                ? sqrtf(*real * *real + imaginary * imaginary) * (float)job->of.linear.scale
                : 1;
}

/* Shows the first pixel of a larger periodic image in the middle. */
SHARED_INLINE void pixel_recentre(const struct pixel_job *job, int row, int column)
{
    struct extent in = extent_of(&job->in), out = extent_of(&job->out);
    patch_row(&job->out, row)[column] =
        patch_row(&job->in, (row - out.height / 2 + in.height) %
                                in.height)[(column - out.width / 2 + in.width) % in.width];
}

/* The mean of those of 2 x 2 pixels that have data. */
SHARED_INLINE void pixel_halve(const struct pixel_job *job, int row, int column)
{
    float sum = 0, count = 0;
    for (int i = 0; i < 4; i++) {
        float value = pixel_or_none(&job->in, 2 * row + i / 2, 2 * column + i % 2);
        sum += zero_if_nan(value), count += (float)!isnan(value);
    }
    patch_row(&job->out, row)[column] = sum / count;
}

/* These two keep what `second` has, and fill its gaps: from an image of half the size, or from the
 * nine pixels around. */
SHARED_INLINE void pixel_refine(const struct pixel_job *job, int row, int column)
{
    float known = patch_row(&job->second, row)[column];
    patch_row(&job->out, row)[column] =
        isnan(known) ? patch_row(&job->in, row / 2)[column / 2] : known;
}

SHARED_INLINE void pixel_relax(const struct pixel_job *job, int row, int column)
{
    struct extent size = extent_of(&job->in);
    float known = patch_row(&job->second, row)[column], sum = 0;
    for (int i = 0; isnan(known) && i < 9; i++)
        sum += patch_row(
            &job->in,
            min_int(max_int(row + i / 3 - 1, 0),
                    size.height - 1))[min_int(max_int(column + i % 3 - 1, 0), size.width - 1)];
    patch_row(&job->out, row)[column] = isnan(known) ? sum / 9 : known;
}

/* Binomial weights over 5 x 5 pixels, if they all have data. */
SHARED_INLINE void pixel_blur(const struct pixel_job *job, int row, int column)
{
    struct extent size = extent_of(&job->in),
                  inner = {max_int(size.width - 4, 0), max_int(size.height - 4, 0)};
    float sum = NAN;
    if (extent_holds(inner, column - 2, row - 2)) {
        float rows[5];
        UNROLLED
        for (int i = 0; i < 5; i++) {
            const float *at = patch_row(&job->in, row + i - 2) + column;
            rows[i] = (at[-2] + at[2]) + 4 * (at[-1] + at[1]) + 6 * at[0];
        }
        sum = (rows[0] + rows[4]) + 4 * (rows[1] + rows[3]) + 6 * rows[2];
    }
    patch_row(&job->out, row)[column] = sum / 256;
}

/* Falls from 1 in the middle to nearly 0 where the argument reaches 1. */
SHARED_INLINE float rim_weight(float squared)
{
    return fmaxf(1 - squared, 1e-3F);
}

/* Adds weight x height to `out` and the weight to `second`. */
SHARED_INLINE void pixel_blend(const struct pixel_job *job, int row, int column)
{
    struct place at = affine_place(&job->of.blend.to_in, column, row);
    struct circle circle = job->of.blend.circle;
    struct window box = job->of.blend.box;
    struct plane plane = job->of.blend.plane;
    float height = image_between(image_of(job->in.pixels, extent_of(&job->in)), at);
    if (isnan(height))
        return;
    float x = (float)(at.column - circle.cx), y = (float)((at.row - circle.cy) * circle.aspect),
          across = (float)(2 * (at.column - box.left) + 1) / (float)box.width - 1,
          down = (float)(2 * (at.row - box.top) + 1) / (float)box.height - 1;
    float weight = rim_weight((x * x + y * y) / (float)(circle.radius * circle.radius)) *
                   rim_weight(across * across) * rim_weight(down * down);
    patch_row(&job->out, row)[column] +=
        weight * (float)(height + plane.level + plane.slope_x * column + plane.slope_y * row);
    patch_row(&job->second, row)[column] += weight;
}

/* `out` over `second`. Zero over zero is no data. */
SHARED_INLINE void pixel_divide(const struct pixel_job *job, int row, int column)
{
    patch_row(&job->out, row)[column] /= patch_row(&job->second, row)[column];
}
