/* What a statistic needs to know of one figure of one part, read from its result. */
#pragma once

#include "proto/measurement/figure_amount.h"

#include <stdint.h>

/* A figure as a result has it, with its sign. */
struct named_figure {
    const struct named_value *named;
    int position; /* in its list */
};

enum reading_state {
    READING_GOOD,
    READING_DOUBTED, /* its value may not speak for the part */
    READING_NO_VALUE,
    READING_FAILED, /* as a measurement, and not against a limit */
    READING_STATES
};

/* The store keeps these as they are, so a change to them needs a step in its schema. */
struct reading {
    uint64_t key; /* of its figure */
    double value;
    double lower, upper; /* its limits: infinite where there is none, NaN unless they are a range */
    uint32_t definition; /* differs between surfaces and wavefronts, and between bases or bands */
    uint16_t removed;    /* differs between surfaces that had other terms removed */
    int8_t outcome;      /* enum verdict_outcome, of the whole part */
    uint8_t state;       /* enum reading_state */
};

_Static_assert(sizeof(struct reading) == 40, "the store holds readings of this size");

uint64_t figure_key(struct named_figure figure);

/* `part` is the result itself, or with parts=each one of its `parts`. */
struct reading reading_of(json_t *result, json_t *part, struct named_figure figure);

/* So many fit in an entry of an index, beside the labels. */
enum { MOST_COMMON_READINGS = 20 };

struct common_readings {
    int count;
    struct reading items[MOST_COMMON_READINGS];
};

/*
 * Of the figures that have limits, and then of the commonest others. A result with
 * parts=each has none. False when memory runs out.
 */
bool common_readings_of(const char *body, struct common_readings *readings, struct error *err);
