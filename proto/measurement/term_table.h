/* Another program's table of coefficients, as people paste or save it. */
#pragma once

#include <jansson.h>

/* A list of numbers, with null for a term that the table lacks. It changes the text. NULL when
 * memory runs out. */
json_t *term_table_read(char *text);
