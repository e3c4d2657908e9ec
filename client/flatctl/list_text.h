/* A list of files with a few values each, as people type it or a spreadsheet saves it. */
#pragma once

#include "client/flatctl/flatctl.h"

#include <limits.h>

/* As UTF-8 that ends in a NUL, for the caller to free. NULL, having complained, on failure. */
char *list_load(const char *path, enum outcome *outcome);

/* Cuts off the next line that is neither blank nor a comment, and counts the lines so far. NULL at
 * the end. */
char *list_next_line(char **text, int *number);

/* Cuts a line up from the right, so that the first field may hold anything. False if it has too
 * few. */
bool list_split(char *line, char **fields, int count);

/* With a decimal point or a comma. It may change the text. */
bool list_number(char *field, double *value);

/* Files are named from the list's own folder. */
void list_locate(const char *list_path, const char *file, char path[PATH_MAX]);
