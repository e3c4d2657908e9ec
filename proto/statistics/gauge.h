/* A crossed gauge study by analysis of variance: every operator measures every part as often. */
#pragma once

#include "proto/statistics/series.h"

enum { MOST_GAUGE_TRIALS = 10000 };

struct trial {
    const char *part, *by; /* the latter is the operator */
    int number;            /* as in a point of a series */
    double value;
};

/*
 * The trials are those points of the series that name a part and an operator, and are reordered.
 * Refuses a study that is too small or unbalanced. NULL on failure.
 */
json_t *gauge_json(const struct value_series *series, struct trial *trials, int count,
                   struct error *err);
