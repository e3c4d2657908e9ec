/* A result, for people to read. */
#pragma once

#include <jansson.h>
#include <stdio.h>

void report_table(const char *label, json_t *result, FILE *out);
void report_line(const char *label, json_t *result, FILE *out);
void report_calibration(json_t *calibration, FILE *out);
