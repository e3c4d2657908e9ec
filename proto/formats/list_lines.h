/* The lines, fields and numbers of a short list, as people type it or a spreadsheet saves it. */
#pragma once

#include <stdbool.h>

/* Cuts off the next line that is neither blank nor a comment, and counts the lines so far. NULL at
 * the end. */
char *list_next_line(char **text, int *number);

/* Cuts a line up from the right, so that the first field may hold anything. False if it has too
 * few. */
bool list_split(char *line, char **fields, int count);

/* With a decimal point or a comma. It may change the text. */
bool list_number(char *field, double *value);
