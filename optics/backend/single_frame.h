/*
 * What finding the phase of a single frame does at one place, for both back ends; docs/fringes.md
 * has the method. It works on three grids over one box: the camera's pixels; those binned, until a
 * fringe is some 12 to 24 wide; and cells of 3 x 3 binned pixels, in which sums are smoothed over a
 * window.
 */
#pragma once

#include "optics/backend/demodulation.h"
#include "optics/map/warp.h"

enum { MODEL_DEGREE = 12, CELL_SIDE = 3 };

/* Beyond the part, a window counts while this share of it has data. */
#define LEAST_COVER 0.002F

/* A window's counts weigh as so many frames, against four that are made up from a wider window.
 * Those hold the fit steady where the fringes are too wide for it. */
#define WINDOW_FRAMES 50

/* Images of the cells. */
enum cell_plane {
    CELL_SUMS = 0,
    CELL_MEANS = CELL_SUMS + FRINGE_SUMS, /* those sums, smoothed */
    CELL_BIAS = CELL_MEANS + FRINGE_SUMS,
    CELL_MODULATION,
    CELL_WIDE_BIAS,
    CELL_WIDE_MODULATION,
    CELL_ANGLE, /* twice the fringes' direction; later, the phase less the model's */
    CELL_DOUBT, /* of that direction; later, the misfit over the modulation */
    CELL_SLOPE, /* radians a binned pixel */
    CELL_PLANES,
};

/* The sums that give the fringes' direction. The last two are of the gradient, squared as a complex
 * number. */
enum { SLOPE_1, SLOPE_L, SLOPE_LL, SLOPE_REAL, SLOPE_IMAGINARY, SLOPE_SUMS };

struct single_frame {
    struct stack stack;
    struct window box; /* on the frame, and whole cells. The outermost ones have no data. */
    int bin;
    struct patch binned;
    struct extent cells;
    float *planes;
    float usual_slope;
    const float *directions; /* CELL_ANGLE, unwrapped */
    /* The smooth model of the phase, in turns: [i][j] is for P_i(x) P_j(y), over the box. */
    float model[MODEL_DEGREE + 1][MODEL_DEGREE + 1];
    enum fringe_view shown;
    struct patch out; /* each pass visits the places of its window, and some write its pixels */
};

SHARED_INLINE float *cell_at(const struct single_frame *job, int plane, int row, int column)
{
    return job->planes + ((size_t)plane * job->cells.height + row) * job->cells.width + column;
}

/* Clenshaw's sum of Legendre polynomials. */
SHARED_INLINE float legendre_sum(const float *coeffs, float t)
{
    float next = 0, after = 0;
    UNROLLED
    for (int n = MODEL_DEGREE; n >= 0; n--) {
        float own = coeffs[n] + (float)(2 * n + 1) / (float)(n + 1) * t * next -
                    (float)(n + 1) / (float)(n + 2) * after;
        after = next, next = own;
    }
    return next;
}

/* At a place on a grid of this size over the box. */
SHARED_INLINE float model_at(const struct single_frame *job, struct extent grid, int row,
                             int column)
{
    float along_row[MODEL_DEGREE + 1], y = (float)(2 * row + 1 - grid.height) / (float)grid.height;
    UNROLLED
    for (int i = 0; i <= MODEL_DEGREE; i++)
        along_row[i] = legendre_sum(job->model[i], y);
    return legendre_sum(along_row, (float)(2 * column + 1 - grid.width) * (1 / (float)grid.width));
}

SHARED_INLINE struct extent binned_extent(const struct single_frame *job)
{
    return (struct extent){job->binned.window.width, job->binned.window.height};
}

struct gradient {
    float level, x, y;
};

/* Sobel's, with y down. It is NaN unless all nine have data, so the rows of the margin may stand
 * for each other. */
SHARED_INLINE struct gradient gradient_at(const struct patch *binned, int row, int column)
{
    ptrdiff_t down = binned->window.width;
    const float *at =
        patch_row(binned, min_int(max_int(row, 2), binned->window.height - 3)) + column;
    float falling = at[down + 1] - at[-down - 1], rising = at[-down + 1] - at[down - 1],
          x = (falling + rising + 2 * (at[1] - at[-1])) / 8,
          y = (falling - rising + 2 * (at[down] - at[-down])) / 8;
    return (struct gradient){at[0] + 0 * (x + y), x, y};
}

/* The passes, in the order in which they first run. */

/* On the camera's pixels. Saturation flattens both sides of a fringe alike, so those counts are
 * kept. */
SHARED_INLINE void single_read(const struct single_frame *job, int row, int column)
{
    const struct stack *stack = &job->stack;
    float count =
        count_at(stack, stack->type, 0, min_int(max_int(row + job->box.top, 0), stack->height - 1),
                 min_int(max_int(column + job->box.left, 0), stack->width - 1));
    patch_row(&job->out, row)[column] = fabsf(count) <= stack->full_scale ? count : NAN;
}

/* On the cells, as is the next. */
SHARED_INLINE void single_sum_slopes(const struct single_frame *job, int row, int column)
{
    float sums[SLOPE_SUMS] = {0};
    UNROLLED
    for (int i = 0; i < CELL_SIDE * CELL_SIDE; i++) {
        struct gradient at = gradient_at(&job->binned, CELL_SIDE * row + i / CELL_SIDE,
                                         CELL_SIDE * column + i % CELL_SIDE);
        const float terms[SLOPE_SUMS] = {1, at.level, at.level * at.level,
                                         at.x * at.x - at.y * at.y, 2 * at.x * at.y};
        UNROLLED
        for (int sum = 0; sum < SLOPE_SUMS; sum++)
            sums[sum] += isnan(at.level) ? 0 : terms[sum];
    }
    UNROLLED
    for (int sum = 0; sum < SLOPE_SUMS; sum++)
        *cell_at(job, CELL_SUMS + sum, row, column) = sums[sum];
}

SHARED_INLINE void single_orient(const struct single_frame *job, int row, int column)
{
    const float *means = cell_at(job, CELL_MEANS, row, column);
    ptrdiff_t apart = (ptrdiff_t)job->cells.width * job->cells.height;
    float cover = means[SLOPE_1 * apart] / (CELL_SIDE * CELL_SIDE),
          each = cover > LEAST_COVER ? 1 / means[SLOPE_1 * apart] : NAN,
          bias = means[SLOPE_L * apart] * each,
          variance = means[SLOPE_LL * apart] * each - bias * bias,
          real = means[SLOPE_REAL * apart] * each / variance,
          imaginary = means[SLOPE_IMAGINARY * apart] * each / variance,
          slope = sqrtf(length_of(real, imaginary));
    *cell_at(job, CELL_WIDE_BIAS, row, column) = bias;
    *cell_at(job, CELL_WIDE_MODULATION, row, column) = sqrtf(2 * variance);
    *cell_at(job, CELL_ANGLE, row, column) = turn_of(real, imaginary);
    *cell_at(job, CELL_DOUBT, row, column) = 1 / (1 + 2 * cover * slope / job->usual_slope);
    *cell_at(job, CELL_SLOPE, row, column) = slope;
}

/* On the binned pixels. The gradient across the fringes is a quarter of one ahead of the counts. */
SHARED_INLINE void single_rough_phase(const struct single_frame *job, int row, int column)
{
    struct gradient at = gradient_at(&job->binned, row, column);
    int y = row / CELL_SIDE, x = column / CELL_SIDE;
    float direction = job->directions[(size_t)y * job->cells.width + x] / 2,
          cosine =
              (at.level - *cell_at(job, CELL_WIDE_BIAS, y, x)) * *cell_at(job, CELL_SLOPE, y, x),
          sine = -(at.x * turn_cosine(direction) + at.y * turn_sine(direction));
    patch_row(&job->out, row)[column] = isnan(cosine + sine) ? NAN : turn_of(cosine, sine);
}

/* On the cells, as is the next. Each pixel is a frame of a stack, with the model for its step. */
SHARED_INLINE void single_sum_fringes(const struct single_frame *job, int row, int column)
{
    float sums[FRINGE_SUMS] = {0};
    UNROLLED
    for (int i = 0; i < CELL_SIDE * CELL_SIDE; i++) {
        int y = CELL_SIDE * row + i / CELL_SIDE, x = CELL_SIDE * column + i % CELL_SIDE;
        fringe_add(sums, 1, patch_row(&job->binned, y)[x], INFINITY, 1,
                   phasor_of(model_at(job, binned_extent(job), y, x)));
    }
    UNROLLED
    for (int sum = 0; sum < FRINGE_SUMS; sum++)
        *cell_at(job, CELL_SUMS + sum, row, column) = sums[sum];
}

SHARED_INLINE void single_solve(const struct single_frame *job, int row, int column)
{
    float sums[FRINGE_SUMS],
        weight = *cell_at(job, CELL_MEANS + SUM_1, row, column),
        scale = weight > LEAST_COVER * CELL_SIDE * CELL_SIDE ? WINDOW_FRAMES / weight : NAN,
        bias = *cell_at(job, CELL_WIDE_BIAS, row, column),
        modulation = *cell_at(job, CELL_WIDE_MODULATION, row, column);
    UNROLLED
    for (int sum = 0; sum < FRINGE_SUMS; sum++)
        sums[sum] = scale * *cell_at(job, CELL_MEANS + sum, row, column);
    UNROLLED
    for (int frame = 0; frame < 4; frame++) {
        struct phasor step = phasor_of((float)frame / 4);
        fringe_add(sums, 1, bias + modulation * step.cosine, INFINITY, 1, step);
    }
    struct fringe fringe = fringe_solve(sums, 1);
    *cell_at(job, CELL_BIAS, row, column) = fringe.bias;
    *cell_at(job, CELL_MODULATION, row, column) = fringe.modulation + 0 * scale;
    *cell_at(job, CELL_ANGLE, row, column) = fringe.phase;
    *cell_at(job, CELL_DOUBT, row, column) =
        *cell_at(job, CELL_SUMS + SUM_1, row, column) == 0 ? NAN
        : fringe.modulation > 0 ? sqrtf(fabsf(fringe.misfit)) / fringe.modulation
                                : 1;
}

/* On the camera's pixels, and right only within the part. */
SHARED_INLINE void single_draw(const struct single_frame *job, int row, int column)
{
    int down = row - job->box.top, across = column - job->box.left;
    float each = 1 / (float)(CELL_SIDE * job->bin), y = ((float)down + 0.5F) * each - 0.5F,
          x = ((float)across + 0.5F) * each - 0.5F;
    int top = min_int(max_int((int)y, 0), job->cells.height - 2),
        left = min_int(max_int((int)x, 0), job->cells.width - 2);
    const float *cells =
                    cell_at(job, job->shown == SHOW_PHASE ? CELL_ANGLE : CELL_MODULATION, top, 0),
                *next = cells + job->cells.width;
    float above = cells[left] + (x - (float)left) * (cells[left + 1] - cells[left]),
          below = next[left] + (x - (float)left) * (next[left + 1] - next[left]),
          between = above + (y - (float)top) * (below - above),
          turns = between +
                  model_at(job, (struct extent){job->box.width, job->box.height}, down, across);
    patch_row(&job->out, row)[column] = job->shown == SHOW_PHASE ? turns - rounded(turns) : between;
}

#define SINGLE_PASSES(X)                                                                           \
    X(read) X(sum_slopes) X(orient) X(rough_phase) X(sum_fringes) X(solve) X(draw)

#define X(name) SINGLE_##name,
enum single_pass { SINGLE_PASSES(X) };
#undef X
