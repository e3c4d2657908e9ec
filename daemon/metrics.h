/* Counters, and their text for Prometheus. */
#pragma once

#include "proto/result.h"

struct metrics;

/* NULL when memory runs out. Release with free(). */
struct metrics *metrics_new(void);

/* The method and route must be static text. */
void metrics_answered(struct metrics *metrics, const char *method, const char *route, int status);
void metrics_problem(struct metrics *metrics, enum error_code code);

/* With no result, it failed. */
void metrics_measured(struct metrics *metrics, const char *source, const struct result *result);

void metrics_print(struct metrics *metrics, FILE *out);

void metrics_print_heading(FILE *out, const char *name, const char *type, const char *help);
