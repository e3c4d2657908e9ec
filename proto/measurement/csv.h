/* Results as rows of RFC 4180 CSV. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

void csv_print_heading(FILE *out);
void csv_print_result(json_t *result, FILE *out);

/* The same, without the end of the line. */
void csv_print_headings(FILE *out);
void csv_print_cells(json_t *result, FILE *out);

/* One cell, which no spreadsheet will take for a formula. */
void csv_print_cell(json_t *value, FILE *out);
void csv_print_text(const char *text, FILE *out);

/* A heading, then a row for each term of a result's `fit` or of a calibration's flat. */
void csv_print_terms(json_t *fit, FILE *out);
