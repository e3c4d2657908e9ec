/* What each image operation does at one pixel. Both back ends call these, and bring only their
 * loops. */
#pragma once

#include "optics/backend/image_ops.h"
#include "optics/backend/sort.h"

/* The range of pixel values, ends included, that a threshold keeps. */
struct bracket {
    float low, high;
};

/* Rounded as the heights were, so that one written as the bound itself is within it. */
static inline float pixel_value(const struct frame *frame, double height_nm)
{
    double value = (height_nm - frame->offset_nm) / frame->scale_nm;
    return (float)fmin(fmax(value, -FRAME_NO_DATA_FROM), FRAME_NO_DATA_FROM);
}

static inline struct bracket bracket_of(const struct frame *frame, double low_nm, double high_nm)
{
    float one = pixel_value(frame, low_nm), other = pixel_value(frame, high_nm);
    return (struct bracket){fminf(one, other), fmaxf(one, other)};
}

SHARED_INLINE bool bracket_holds(struct bracket bracket, float pixel, float marker)
{
    return pixel_has_data(pixel, marker) & (pixel >= bracket.low) & (pixel <= bracket.high);
}

/* Cliffs */

SHARED_INLINE bool bends_over(const float *here, ptrdiff_t apart, float marker, float least)
{
    float before = here[-apart], after = here[apart];
    return (fabsf(before - *here + (after - *here)) > least) & pixel_has_data(before, marker) &
           pixel_has_data(*here, marker) & pixel_has_data(after, marker);
}

SHARED_INLINE bool is_cliff(const struct frame *frame, int row, int column, float least)
{
    const float *here = frame_row(frame, row) + column;
    return (column > 0 && column < frame->width - 1 && bends_over(here, 1, frame->marker, least)) ||
           (row > 0 && row < frame->height - 1 &&
            bends_over(here, frame->width, frame->marker, least));
}

/* Holes */

struct filling {
    float *pixels, *weights;
    struct bitmask holes;
};

/*
 * If a run of holes starts here, along the row or down the column, blends into it the line between
 * its ends. Rows go first, and start the weights.
 */
SHARED_INLINE void fill_run(const struct filling *filling, int row, int column, bool down)
{
    const struct bitmask *holes = &filling->holes;
    int rows = down, columns = !down, length = 1;
    if (bitmask_at(holes, row - rows, column - columns))
        return;
    while (bitmask_at(holes, row + length * rows, column + length * columns))
        length++;
    size_t first = (size_t)row * holes->width + column, step = down ? holes->width : 1;
    float *pixels = filling->pixels + first, *weights = filling->weights + first;
    double before = *(pixels - step), after = pixels[length * step];
    for (int i = 0; i < length; i++, pixels += step, weights += step) {
        double old = down ? *weights : 0, sum = down ? old * *pixels : 0;
        double near = 1.0 / (i + 1), far = 1.0 / (length - i), weight = old + near + far;
        *pixels = (float)((sum + near * before + far * after) / weight);
        *weights = (float)weight;
    }
}

/* Resampling and filters */

SHARED_INLINE float square_mean(const struct patch *from, int factor, int row, int column)
{
    double sum = 0;
    for (int y = 0; y < factor; y++)
        for (int x = 0; x < factor; x++)
            sum += patch_row(from, row * factor + y)[column * factor + x];
    return (float)(sum / (factor * factor));
}

SHARED_INLINE float projected(const struct patch *from, const struct projection *to_source, int row,
                              int column)
{
    return image_between(image_of(from->pixels, extent_of(from)),
                         projection_apply(to_source, column, row));
}

/* The source's pixels whose centres lie in one of the target's, or else the nearest one. */
SHARED_INLINE struct span sources_of(int index, int targets, int sources)
{
    int first = (2 * index * sources + targets - 1) / (2 * targets),
        end = (2 * (index + 1) * sources + targets - 1) / (2 * targets),
        nearest = (2 * index + 1) * sources / (2 * targets);
    return (struct span){sources > targets ? first : nearest,
                         sources > targets ? end - 1 : nearest};
}

/* Past this reach, a transform is faster than summing the taps. */
enum { LONGEST_DIRECT = 64 };

SHARED_INLINE double gaussian_tap(double sigma, int distance)
{
    return exp(-0.5 * distance * distance / (sigma * sigma));
}

/* Counting */

SHARED_INLINE int log_histogram_bin(float value)
{
    return (int)(sort_rank(value) / (UINT32_MAX / LOG_HISTOGRAM_BINS + 1));
}

SHARED_INLINE bool in_tails(float value, struct span middle)
{
    return !isnan(value) &&
           (log_histogram_bin(value) < middle.first || log_histogram_bin(value) > middle.last);
}

SHARED_INLINE int even_bin(const struct even_bins *bins, float value)
{
    double above = bins->scale * value - bins->low;
    return above > 0 ? min_int((int)(above / bins->width), bins->count - 1) : 0;
}

/* Derivatives. NaN in any pixel that is read makes the answer NaN. */

struct differences {
    float per_column, per_row, side;
    float of_x, of_y; /* weights of 0 and 1 pick the derivative, and still pass on any NaN */
};

static inline struct differences differences_of(const struct stencil *stencil)
{
    return (struct differences){(float)(1 / stencil->pitch[0]), (float)(1 / stencil->pitch[1]),
                                stencil->side, (float)(stencil->derivative == DERIVATIVE_X),
                                (float)(stencil->derivative == DERIVATIVE_Y)};
}

SHARED_INLINE float laplacian_at(struct differences by, const float *here, ptrdiff_t width)
{
    return (here[-1] - *here + (here[1] - *here)) * by.per_column * by.per_column +
           (here[-width] - *here + (here[width] - *here)) * by.per_row * by.per_row;
}

SHARED_INLINE float slope_at(struct differences by, const float *here, ptrdiff_t width)
{
    const float *above = here - width, *below = here + width;
    float x = here[1] - here[-1], y = *above - *below;
    if (by.side > 0) {
        float rising = above[1] - below[-1], falling = below[1] - above[-1];
        x = (1 - 2 * by.side) * x + by.side * (rising + falling);
        y = (1 - 2 * by.side) * y + by.side * (rising - falling);
    }
    x *= by.per_column / 2, y *= by.per_row / 2;
    return by.of_x * x + by.of_y * y + (1 - by.of_x - by.of_y) * sqrtf(x * x + y * y) + 0 * *here;
}

SHARED_INLINE struct magnitudes magnitudes_join(struct magnitudes a, struct magnitudes b)
{
    return (struct magnitudes){a.squares + b.squares, fmax(a.largest, b.largest),
                               a.count + b.count};
}

/* Windows */

/* Sums of 1, x, y and the height z, and of their products. A column needs only the first six. */
enum {
    SUM_N,
    SUM_Y,
    SUM_YY,
    SUM_Z,
    SUM_YZ,
    SUM_ZZ,
    COLUMN_SUMS,
    SUM_X = COLUMN_SUMS,
    SUM_XX,
    SUM_XY,
    SUM_XZ,
    WINDOW_SUMS
};

/* Adds a pixel to its column's sums, which lie `pitch` apart, or with a sign of -1 takes it off. */
SHARED_INLINE void column_add(double *sums, size_t pitch, float pixel, double y, double sign)
{
    double z = zero_if_nan(pixel), weight = sign * (isnan(pixel) ? 0.0F : 1.0F);
    sums[SUM_N * pitch] += weight;
    sums[SUM_Y * pitch] += weight * y;
    sums[SUM_YY * pitch] += weight * y * y;
    sums[SUM_Z * pitch] += sign * z;
    sums[SUM_YZ * pitch] += sign * z * y;
    sums[SUM_ZZ * pitch] += sign * z * z;
}

/* Adds a column's sums to those of a window, or with a sign of -1 takes them off. */
SHARED_INLINE void window_add(double *sums, const double *column, size_t pitch, double x,
                              double sign)
{
    for (size_t k = 0; k < COLUMN_SUMS; k++)
        sums[k] += sign * column[k * pitch];
    sums[SUM_X] += sign * x * column[SUM_N * pitch];
    sums[SUM_XX] += sign * x * x * column[SUM_N * pitch];
    sums[SUM_XY] += sign * x * column[SUM_Y * pitch];
    sums[SUM_XZ] += sign * x * column[SUM_Z * pitch];
}

/* About the window's own plane. Rounding may leave it a little below zero. */
SHARED_INLINE double window_variance(const double *s)
{
    double n = s[SUM_N], x = s[SUM_X], y = s[SUM_Y], z = s[SUM_Z];
    double xx = n * s[SUM_XX] - x * x, xy = n * s[SUM_XY] - x * y, yy = n * s[SUM_YY] - y * y,
           xz = n * s[SUM_XZ] - x * z, yz = n * s[SUM_YZ] - y * z, zz = n * s[SUM_ZZ] - z * z;
    double determinant = xx * yy - xy * xy,
           plane = xz * (xz * yy - yz * xy) + yz * (yz * xx - xz * xy);
    return (zz * determinant - plane) / (n * n * determinant);
}

/* pixel - level - other x per_nm, with no fused multiply-add, so that both back ends agree exactly.
 */
SHARED_INLINE float difference_of(float pixel, float marker, double level, float other,
                                  double per_nm)
{
#ifdef __CUDA_ARCH__
    double taken = __dmul_rn(other, per_nm);
#else
    double taken = other * per_nm;
#endif
    return pixel_has_data(pixel, marker) ? (float)(pixel - level - taken) : NAN;
}
