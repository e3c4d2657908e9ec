/* What a statistic needs to know of one figure of one part, read from its result. */
#pragma once

#include "proto/measurement/figure_amount.h"

#include <stdint.h>

/* A figure as a result has it, with its sign. */
struct named_figure {
    const struct named_value *named;
    int position; /* in its list */
    uint32_t key; /* a hash of those two, which stays the same from release to release */
};

struct named_figure named_figure(const struct named_value *named, int position);

enum reading_state {
    READING_GOOD,
    READING_DOUBTED, /* its value may not speak for the part */
    READING_NO_VALUE,
    READING_FAILED, /* as a measurement, and not against a limit */
    READING_STATES
};

/* The store keeps this struct and the next as they are; see PACKING in packed_readings.c. */
struct reading {
    uint32_t key;        /* of its figure */
    uint32_t definition; /* differs between surfaces and wavefronts, and between bases or bands */
    double value;
    double lower, upper; /* its limits: infinite where there is none, NaN unless they are a range */
    uint32_t removed;    /* differs between surfaces that had other terms removed */
    int16_t outcome;     /* enum verdict_outcome, of the whole part */
    uint8_t state;       /* enum reading_state, of its magnitude */
    uint8_t sign_is_doubted;
};

/* What all the readings of one part have in common. */
struct reading_context {
    uint32_t basis, removed; /* hashes of the fit's basis, and of the terms taken off the surface */
    uint16_t modes;          /* how many of the coefficients are of stored modes */
    uint16_t doubted;        /* a set of enum bearing, from the doubts that were not accepted */
    int16_t outcome;
    uint8_t of_wavefront, failed;
};

/* `part` is the result itself, or with parts=each one of its `parts`. */
struct reading_context reading_context_of(json_t *result, json_t *part);

struct reading reading_of(const struct reading_context *context, json_t *part,
                          struct named_figure figure);

/* The same from the value alone, for a figure that has no limit and is not a band. */
struct reading reading_of_value(const struct reading_context *context, struct named_figure figure,
                                double value);
