/*
 * From a camera's counts to the phase and the modulation at one pixel, for both back ends.
 *
 *     count = gain (bias + modulation cos(phase + step + tilt_x x + tilt_y y))
 *
 * Each pixel has a bias, a modulation and a phase; each frame has the rest. Angles are in turns.
 */
#pragma once

#include "optics/backend/turns.h"
#include "optics/map/patch.h"

#include <stdint.h>

enum { LEAST_FRAMES = 3, MOST_FRAMES = 64 };

/* Below this, a pixel's usable steps are too alike to give its phase. Even steps give 1. */
#define LEAST_POSEDNESS 0.05F

/* At this share of the mask's threshold there are faint fringes; below it, phase is noise. */
#define FAINT 0.5F

enum count_type { COUNT_U8, COUNT_U16, COUNT_F32 };

/* A camera's frames, one after another, in rows. Someone else owns the counts. */
struct stack {
    const void *counts;
    enum count_type type;
    int width, height, frames;
    bool bottom_up;
    float full_scale; /* counts from here up are saturated */
};

struct exposure {
    float step, tilt_x, tilt_y, per_gain; /* the last is 1 / gain */
};

enum fringe_view { SHOW_PHASE, SHOW_MODULATION, SHOW_INTENSITY };

/* A pixel is modulated above the one, in counts. It has no phase above the other, a mean square. */
struct mask_limits {
    float least_modulation, most_misfit;
};

struct demodulation {
    struct stack stack;
    bool is_mosaic; /* one frame, with the first four steps in each 2 x 2 cell, as it is stored */
    enum fringe_view shown;
    struct mask_limits limits;
    struct exposure exposures[MOST_FRAMES];
};

struct fringe {
    float bias, modulation;
    float phase;  /* NaN if it is ill posed */
    float misfit; /* the mean square of what the model leaves */
};

SHARED_INLINE size_t stack_bytes(const struct stack *stack)
{
    return (size_t)stack->width * stack->height * stack->frames << stack->type;
}

SHARED_INLINE int stored_row(const struct stack *stack, int row)
{
    return stack->bottom_up ? stack->height - 1 - row : row;
}

SHARED_INLINE ptrdiff_t count_index(const struct stack *stack, int frame, int row, int column)
{
    return ((ptrdiff_t)frame * stack->height + stored_row(stack, row)) * stack->width + column;
}

/* The type is apart from the stack so that a caller can make it a constant. */
SHARED_INLINE float count_number(const struct stack *stack, enum count_type type, ptrdiff_t at)
{
    return type == COUNT_U8    ? (float)((const uint8_t *)stack->counts)[at]
           : type == COUNT_U16 ? (float)((const uint16_t *)stack->counts)[at]
                               : ((const float *)stack->counts)[at];
}

SHARED_INLINE float count_at(const struct stack *stack, enum count_type type, int frame, int row,
                             int column)
{
    return count_number(stack, type, count_index(stack, frame, row, column));
}

/* Calls the function once for each type, as a constant, so that the loops in it can be vectorised.
 */
#define WITH_TYPE(stack, function, ...)                                                            \
    ((stack)->type == COUNT_U8    ? function(stack, COUNT_U8, __VA_ARGS__)                         \
     : (stack)->type == COUNT_U16 ? function(stack, COUNT_U16, __VA_ARGS__)                        \
                                  : function(stack, COUNT_F32, __VA_ARGS__))

/* x and y run from -1 to 1 across the frame, with y up. */
SHARED_INLINE float stack_x(const struct stack *stack, int column)
{
    return (float)(2 * column + 1 - stack->width) * (1.0F / (float)stack->width);
}

SHARED_INLINE float stack_y(const struct stack *stack, int row)
{
    return (float)(stack->height - 1 - 2 * row) * (1.0F / (float)stack->height);
}

SHARED_INLINE float shift_at(struct exposure exposure, float x, float y)
{
    return exposure.step + exposure.tilt_x * x + exposure.tilt_y * y;
}

/* Over a whole frame, the shift is the product of these two, since a CPU can then look both up. */
SHARED_INLINE struct phasor shift_across(const struct stack *stack, struct exposure exposure,
                                         int column)
{
    return phasor_of(exposure.tilt_x * stack_x(stack, column));
}

SHARED_INLINE struct phasor shift_down(const struct stack *stack, struct exposure exposure, int row)
{
    return phasor_of(shift_at(exposure, 0, stack_y(stack, row)));
}

/* False for NaN too. */
SHARED_INLINE bool is_usable(float count, float full_scale)
{
    return fabsf(count) < full_scale;
}

/* 0 if either is NaN. */
SHARED_INLINE float length_of(float x, float y)
{
    float square = x * x + y * y;
    return sqrtf(square > 0 ? square : 0);
}

/* The sums for a least-squares fit of level = bias + a u + b v, over a pixel's usable frames. */
enum { SUM_1, SUM_U, SUM_V, SUM_UU, SUM_UV, SUM_L, SUM_LU, SUM_LV, SUM_LL, FRINGE_SUMS };

/* The sums lie `apart`, so that a CPU can keep each in an array of its own. */
SHARED_INLINE void fringe_add(float *sums, ptrdiff_t apart, float count, float full_scale,
                              float per_gain, struct phasor shift)
{
    bool usable = is_usable(count, full_scale);
    float weight = usable ? 1.0F : 0.0F, level = usable ? count * per_gain : 0,
          u = usable ? shift.cosine : 0, v = usable ? -shift.sine : 0;
    sums[SUM_1 * apart] += weight;
    sums[SUM_U * apart] += u;
    sums[SUM_V * apart] += v;
    sums[SUM_UU * apart] += u * u;
    sums[SUM_UV * apart] += u * v;
    sums[SUM_L * apart] += level;
    sums[SUM_LU * apart] += level * u;
    sums[SUM_LV * apart] += level * v;
    sums[SUM_LL * apart] += level * level;
}

SHARED_INLINE struct fringe fringe_solve(const float *sums, ptrdiff_t apart)
{
    float count = sums[SUM_1 * apart], each = 1 / (count > 0 ? count : 1),
          u = sums[SUM_U * apart] * each, v = sums[SUM_V * apart] * each,
          level = sums[SUM_L * apart] * each;
    float uu = sums[SUM_UU * apart] * each - u * u, uv = sums[SUM_UV * apart] * each - u * v,
          vv = 1 - sums[SUM_UU * apart] * each - v * v,
          lu = sums[SUM_LU * apart] * each - level * u,
          lv = sums[SUM_LV * apart] * each - level * v;
    float determinant = uu * vv - uv * uv, trace = uu + vv;
    bool solvable = (count >= LEAST_FRAMES) & (determinant > 1e-6F);
    float scale = solvable ? 1 / determinant : 0, a = (vv * lu - uv * lv) * scale,
          b = (uu * lv - uv * lu) * scale;
    bool posed = solvable & (4 * determinant > LEAST_POSEDNESS * trace);
    return (struct fringe){level - a * u - b * v, length_of(a, b), posed ? turn_of(a, b) : NAN,
                           sums[SUM_LL * apart] * each - level * level - a * lu - b * lv};
}

/* A CPU solves so many pixels at once, and keeps each of their figures in an array. */
enum { FRINGE_BATCH = 256 };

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

/* The cosines and sines of a mosaic's steps. */
struct cell {
    float u[4], v[4];
    float pairing[4]; /* 1 for the first step and its opposite, and -1 for the other two */
};

SHARED_INLINE struct cell cell_of(const struct demodulation *job)
{
    struct cell cell;
    for (int i = 0; i < 4; i++) {
        cell.u[i] = turn_cosine(job->exposures[i].step);
        cell.v[i] = -turn_sine(job->exposures[i].step);
        cell.pairing[i] =
            fabsf(cell.u[i] * cell.u[0] + cell.v[i] * cell.v[0]) > 0.5F ? 1.0F : -1.0F;
    }
    return cell;
}

enum { MOSAIC_COUNTS = 9 };

/* One of the nine counts around a pixel that is not on the frame's edge. */
SHARED_INLINE float mosaic_count(const struct stack *stack, enum count_type type, int which,
                                 int row, int column)
{
    return count_at(stack, type, 0, row + which / 3 - 1, column + which % 3 - 1);
}

/*
 * Each step's mean around a pixel is that of one, two or four of its nine, which all lie evenly
 * about it, so that a slope shifts no phase. `own` is which of the cell's steps the pixel has.
 */
SHARED_INLINE struct fringe mosaic_solve(const float *counts, ptrdiff_t apart, float full_scale,
                                         const struct cell *cell, int own)
{
    float means[4] = {0}, a = 0, b = 0, left = 0;
    bool usable = true;
    UNROLLED
    for (int i = 0; i < MOSAIC_COUNTS; i++) {
        int down = i / 3 != 1, across = i % 3 != 1;
        usable &= is_usable(counts[i * apart], full_scale);
        means[2 * down + across] += counts[i * apart] * (down ? 0.5F : 1) * (across ? 0.5F : 1);
    }
    float bias = (means[0] + means[1] + means[2] + means[3]) / 4;
    UNROLLED
    for (int i = 0; i < 4; i++) {
        float mean = (own & 2 ? (own & 1 ? means[i ^ 3] : means[i ^ 2])
                              : (own & 1 ? means[i ^ 1] : means[i])) -
                     bias;
        a += mean * cell->u[i];
        b += mean * cell->v[i];
        left += mean * cell->pairing[i]; /* each pair of opposite steps must have the same mean */
    }
    return (struct fringe){bias, length_of(a, b) / 2, usable ? turn_of(a, b) : NAN,
                           left * left / 16};
}

SHARED_INLINE int mosaic_step(const struct stack *stack, int row, int column)
{
    return 2 * (stored_row(stack, row) & 1) + (column & 1);
}

SHARED_INLINE bool is_modulated(struct fringe fringe, struct mask_limits limits)
{
    return fringe.modulation > limits.least_modulation;
}

/* Dust and dead pixels have too little modulation, and a hot count leaves too much unexplained. */
SHARED_INLINE bool has_phase(struct fringe fringe, struct mask_limits limits)
{
    return !isnan(fringe.phase) & (fringe.modulation > FAINT * limits.least_modulation) &
           (fringe.misfit <= limits.most_misfit);
}

SHARED_INLINE float fringe_shown(struct fringe fringe, enum fringe_view shown)
{
    return shown == SHOW_PHASE        ? fringe.phase
           : shown == SHOW_MODULATION ? fringe.modulation
                                      : fringe.bias;
}
