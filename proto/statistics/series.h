/* One figure over many parts: the values that count, and what is known of the rest. */
#pragma once

#include "proto/measurement/verdict.h"
#include "proto/statistics/readings.h"

enum { MOST_SERIES_POINTS = 2000000 };

struct series_point {
    long long place; /* the seq of the first measurement of its frame */
    long long seq;
    double value;
    int number;  /* of the part in its frame with parts=each, or else 0 */
    int outcome; /* enum verdict_outcome */
};

/* Set `figure` and `absolute`, zero the rest, and release with series_clear. */
struct value_series {
    struct named_figure figure;
    bool absolute; /* the values are the figure's magnitudes */

    struct series_point *points;
    size_t count, room;

    long long outcomes[COUNT_OF(verdict_names)], unjudged;
    long long states[READING_STATES], reanalysed;

    /* Each seq is that of the first result to differ from the one before it, or 0. */
    struct reading latest;
    long long other_definition_seq, other_removed_seq, other_limits_seq;
    bool is_judged;      /* whether any point had a verdict */
    double lower, upper; /* as in a reading, of the first such point */
};

/* Takes all of the point but its value and its outcome. */
bool series_add(struct value_series *series, struct series_point point,
                const struct reading *reading, struct error *err);

/* Puts the points in the order in which their frames were first measured. */
void series_sort(struct value_series *series);

/* Forgets all that was added. */
void series_clear(struct value_series *series);

struct tolerance {
    double lower, upper; /* NaN where there is none */
};

/* The limits that all its verdicts agree on. If there are none, adds the reason to *notes. */
struct tolerance series_tolerance(const struct value_series *series, json_t **notes);

/* Refuses values that are not of one kind, such as surfaces beside wavefronts. */
bool series_check_alike(const struct value_series *series, struct error *err);

/* What every statistic's answer begins with. Takes `notes`. NULL when memory runs out. */
json_t *series_json(const struct value_series *series, struct tolerance tolerance, json_t *notes);

/* Adds to a list that says why a number is missing, or what to know before using it. */
PRINTF_LIKE(3) void series_note(json_t **notes, const char *code, const char *format, ...);
