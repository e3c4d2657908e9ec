/* Counters and each source's latest figures, and their text for Prometheus. */
#pragma once

#include "proto/measurement/result.h"

struct prometheus;

/* NULL when memory runs out. Release with free(). */
struct prometheus *prometheus_new(void);

/* The method and route must be static text. */
void prometheus_answered(struct prometheus *prometheus, const char *method, const char *route,
                         int status);
void prometheus_problem(struct prometheus *prometheus, enum error_code code);

/* Counts a measurement. A NULL result is one that failed. */
void prometheus_measured(struct prometheus *prometheus, const char *source, const char *id,
                         const struct provenance *provenance, const struct result *result);

/* If that measurement is a source's latest, its figures are no longer shown. */
void prometheus_deleted(struct prometheus *prometheus, const char *id);

void prometheus_print(struct prometheus *prometheus, FILE *out);

void prometheus_print_heading(FILE *out, const char *name, const char *type, const char *help);
