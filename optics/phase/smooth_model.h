/* Fits a single frame's smooth model of the phase, at some thousands of its cells. */
#pragma once

#include "optics/backend/single_frame.h"
#include "optics/phase/regression.h"

enum { MODEL_SAMPLES = 4096, MODEL_TERMS = (MODEL_DEGREE + 1) * (MODEL_DEGREE + 2) / 2 };

struct model_samples {
    int count;
    struct position cells[MODEL_SAMPLES];
    float values[MODEL_SAMPLES]; /* for the caller to fill */
    float weights[MODEL_SAMPLES];
    double rows[MODEL_SAMPLES][MODEL_TERMS];
    struct regression regression;
    double *factor; /* the caller frees it */
};

/* Given `count` cells, and the mean number of pixels with data in those around each. */
void model_weigh(struct model_samples *samples);

/* Then, given the rough phase at each, keeps those where that has a value, and fits them. */
bool model_start(struct model_samples *samples, struct single_frame *job, struct error *err);

/* Adds the fit of the values to the model. */
void model_improve(const struct model_samples *samples, struct single_frame *job);

/* The median, in turns a cell. It uses the values as scratch. */
double model_slope(struct model_samples *samples, const struct single_frame *job);
