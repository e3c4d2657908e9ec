/* The numbers of a result that have a path: what `metrics` holds, and what a limit can name. */
#pragma once

#include "optics/metrics/metrics.h"
#include "proto/base/json.h"

/* What the named values are read from. */
struct measured {
    struct fit_result fit;
    struct metric_values metrics;
    struct {
        double pv_ppm, rms_ppm; /* NaN unless the map is of a blank's index */
    } homogeneity;
};

#define METRICS_PATH "metrics."

struct named_value {
    const char *path; /* "[]" stands for a position in a list */
    int metric;       /* that gives it, or METRIC_ALL if it needs none */
    enum bearing group;
    size_t offset, stride;
    bool has_sign; /* so a tolerance on it needs two sides */
};

extern const struct named_value named_values[];
extern const size_t named_value_count;

/* NULL when there is none. */
const struct named_value *named_value_at(const char *path);

/*
 * The value that a callout with test fields limits in place of an `iso` one or PVr: the worst of
 * that value on any field.
 */
const struct named_value *named_value_of_fields(const struct named_value *named);

/* The reverse of that; any other value is given back. */
const struct named_value *named_value_of_whole(const struct named_value *named);

bool named_value_is_of_fields(const struct named_value *named);

/* As named_value_at, among the values of the test fields. */
const struct named_value *named_value_of_fields_at(const char *path);

/* The set of enum bearing that its magnitude belongs to, in a fit with so many stored modes. */
unsigned named_value_groups(const struct named_value *named, int position, int modes);

/* The length of its list, or 1. */
int named_value_length(const struct named_value *named, const struct measured *found);

/* NaN if its metric was left out. */
double named_value_in(const struct named_value *named, int position, const struct measured *found);

/* The result's `metrics`. */
json_t *metrics_json(const struct measured *found);
