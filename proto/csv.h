/* Results as rows of RFC 4180 CSV. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

void csv_print_heading(FILE *out);

/* False when memory runs out. */
bool csv_print_result(const char *document, FILE *out);
