/* Some thousands of a stack's pixels, from which its steps and its quality are found. */
#pragma once

#include "optics/phase/interferogram.h"
#include "optics/phase/regression.h"

#include <stdalign.h>

/* Pixels are tried a look at a time, until there are enough. The margin keeps the arrays from
 * sharing a cache's sets. */
enum { LOOK = 2048, ENOUGH_SAMPLES = 3072, SAMPLE_ROOM = ENOUGH_SAMPLES + LOOK + COLUMN_LANES };

enum { LIGHT_DEGREE = 4, LIGHT_TERMS = 15, WAVE_TERMS = 16 };

struct fringe_samples {
    struct stack stack;
    bool is_mosaic;
    double min_modulation; /* as a share of the pupil's median */

    int count; /* a multiple of COLUMN_LANES */
    struct bounds box;
    struct position places[SAMPLE_ROOM];
    alignas(64) float x[SAMPLE_ROOM];
    float y[SAMPLE_ROOM];
    float polynomials[LIGHT_TERMS][SAMPLE_ROOM]; /* which can follow the lighting */

    /* By the last samples_solve. The phase is NaN where it is ill posed. */
    float bias[SAMPLE_ROOM], modulation[SAMPLE_ROOM], phase[SAMPLE_ROOM], misfit[SAMPLE_ROOM];

    /* The polynomials with 0 where it is ill posed, so the first is a weight; then scratch. */
    float columns[LIGHT_TERMS + WAVE_TERMS][SAMPLE_ROOM];
    float scratch[SAMPLE_ROOM], smooth_bias[SAMPLE_ROOM], smooth_modulation[SAMPLE_ROOM];
    struct regression light; /* of those columns */
    struct regression of_frame;
    alignas(64) float counts[][SAMPLE_ROOM]; /* of each frame, or around a mosaic's pixel */
};

static inline int counts_a_sample(const struct stack *stack)
{
    return stack->frames == 1 ? MOSAIC_COUNTS : stack->frames;
}

static inline size_t samples_bytes(const struct stack *stack)
{
    return sizeof(struct fringe_samples) + counts_a_sample(stack) * sizeof(float[SAMPLE_ROOM]);
}

static inline struct columns samples_columns(const struct fringe_samples *samples, int first)
{
    return (struct columns){samples->columns[first], SAMPLE_ROOM, samples->count};
}

/* Given the first three members, samples where the counts vary, and finds the stack's full scale.
 */
bool samples_choose(struct fringe_samples *samples, const struct fringe_model *model,
                    struct error *err);

void samples_solve(struct fringe_samples *samples, const struct fringe_model *model);

/* Over the samples that are well posed, or 0. */
float samples_quantile(struct fringe_samples *samples, const float *values, double share);

/* Fits so many polynomials to the samples that are well posed, and writes that fit for them all. */
bool samples_smooth(struct fringe_samples *samples, const float *values, int terms, float *smooth,
                    struct error *err);

/* The share of the ellipse around the samples that is saturated in every frame. */
double samples_saturated(const struct fringe_samples *samples);
