/* A series' yield, spread, capability, individuals chart and histogram. docs/lots.md defines them.
 */
#pragma once

#include "proto/statistics/series.h"

/* Of longer lists, the last so many are given. */
enum { MOST_LISTED_POINTS = 10000, MOST_LISTED_BEYOND = 500 };

/*
 * The series must be sorted. Each listed point has its seq, and lacks the id and the part of its
 * result. NULL when memory runs out.
 */
json_t *capability_json(const struct value_series *series, bool with_points);
