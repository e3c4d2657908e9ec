/* Results, calibrations and the daemon's status, printed for people to read. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* A member of the object, or "?". */
const char *report_text(json_t *object, const char *name);

void report_table(const char *label, json_t *result, FILE *out);
void report_line(const char *label, json_t *result, FILE *out);
void report_calibration(json_t *calibration, FILE *out);
void report_status(json_t *info, FILE *out);

/* A listing. */
void report_row_heading(FILE *out);
void report_row(json_t *result, FILE *out);
