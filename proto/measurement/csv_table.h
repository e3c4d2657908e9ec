/* Results as CSV with further columns, which depend on the results and so are known only at the
 * end. */
#pragma once

#include "proto/base/json.h"
#include "proto/base/text.h"

enum { CSV_LIMITS, CSV_COEFFICIENTS, CSV_EXTRAS };
extern const char *const csv_extra_names[CSV_EXTRAS];

/* A row for a table of options. */
#define CSV_COLUMNS_OPTION(offset)                                                                 \
    {"columns",                                                                                    \
     &option_flags,                                                                                \
     offset,                                                                                       \
     NULL,                                                                                         \
     KEYWORDS(csv_extra_names),                                                                    \
     .help = "Further columns of the CSV"}

/* Set `extras`, zero the rest, and release with csv_table_clear. */
struct csv_table {
    unsigned extras;  /* a bit for each of those above */
    json_t *headings; /* an object whose keys are the further headings, in order */
    json_t *widths;   /* for each row, how many of those there were by then */
    struct text rows; /* each as wide as that, and ended by a zero byte */
};

/* False when memory runs out. */
bool csv_table_add(struct csv_table *table, json_t *result);

/* About how many bytes it would print. */
size_t csv_table_size(const struct csv_table *table);

/* The heading and the rows. False when memory has run out. */
bool csv_table_print(struct csv_table *table, FILE *out);

void csv_table_clear(struct csv_table *table);
