/* Some thousands of a stack's pixels, from which its steps and its quality are found. */
#pragma once

#include "optics/phase/interferogram.h"
#include "optics/phase/regression.h"

enum { FRINGE_SAMPLES = 8192, LIGHT_DEGREE = 4, LIGHT_TERMS = 15, WAVE_TERMS = 16 };

struct fringe_samples {
    struct stack stack;
    bool is_mosaic;
    double min_modulation; /* as a share of the pupil's median */
    int count;
    struct position places[FRINGE_SAMPLES];
    float x[FRINGE_SAMPLES], y[FRINGE_SAMPLES];
    double polynomials[LIGHT_TERMS][FRINGE_SAMPLES]; /* which can follow the lighting */

    /* By the last samples_solve. The phase is NaN where it is ill posed. */
    float bias[FRINGE_SAMPLES], modulation[FRINGE_SAMPLES], phase[FRINGE_SAMPLES],
        misfit[FRINGE_SAMPLES];

    /* Scratch. */
    float sorted[FRINGE_SAMPLES], smooth_bias[FRINGE_SAMPLES], smooth_modulation[FRINGE_SAMPLES];
    double columns[LIGHT_TERMS + WAVE_TERMS + 1][FRINGE_SAMPLES];
    struct regression regression;
    float counts[][FRINGE_SAMPLES]; /* of each frame */
};

static inline size_t samples_bytes(const struct stack *stack)
{
    return sizeof(struct fringe_samples) + stack->frames * sizeof(float[FRINGE_SAMPLES]);
}

/* Given the first three members, samples where the counts vary, and finds the stack's full scale.
 */
bool samples_choose(struct fringe_samples *samples, const struct fringe_model *model,
                    struct error *err);

void samples_solve(struct fringe_samples *samples, const struct fringe_model *model);

/* The median over the samples that are well posed, or 0. */
float samples_median(struct fringe_samples *samples, const float *values);

/* Fits so many polynomials to the samples that are well posed, and writes that fit for them all. */
bool samples_smooth(struct fringe_samples *samples, const float *values, int terms, float *smooth,
                    struct error *err);
