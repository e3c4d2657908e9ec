/* Heights as a table of text: CSV and its kin. docs/text.md gives the rules and their reasons. */
#pragma once

#include "proto/formats/format.h"
#include "proto/formats/table/cells.h"

struct table {
    struct slice whole;
    struct slice notes;                  /* the lines above the numbers */
    struct slice heading, above_heading; /* the last two of those that have words */
    struct slice body;
    char separator, decimal;
    bool keeps_empty_rows, has_origin;
    bool ends_in_separator; /* is known to, on every row */
    int rows, columns;      /* of cells */
    int used_columns;       /* as far as any is not empty */
};

/* Fills in the above from `whole`, and the header from its notes, in one pass over the text. */
bool table_survey(struct table *table, const struct reader *reader, struct header *header,
                  struct error *err);

/* The next line of the body that is a row. */
bool table_take_row(const struct table *table, struct slice *rest, struct slice *line);

/* Takes what the header can from lines such as "wavelength: 632.8 nm". */
bool table_read_notes(struct table *table, const struct input_options *options,
                      struct header *header, struct error *err);

/* A window on the cells' values. */
struct matrix {
    double *first;
    int rows, columns, stride;
};

static inline double *matrix_row(const struct matrix *matrix, int row)
{
    return matrix->first + (size_t)row * matrix->stride;
}

/* Takes rows and columns of indices or coordinates off the matrix, or refuses if it cannot tell. */
bool matrix_drop_axes(struct matrix *matrix, const struct input_options *options,
                      struct header *header, struct error *err);

/* What a key or a heading says: "Surface height (um)" is {Surfaceheight, um}. */
struct label {
    char name[32]; /* its letters and digits */
    struct slice unit;
};

struct label label_of(struct slice text);

/* Whether each row is one point, with its x, y and z. */
bool table_has_points(const struct table *table);

bool table_grid_points(const struct table *table, const struct matrix *points,
                       struct reader *reader, struct header *header, struct error *err);

/* Of two pitches that were printed with few digits. */
static inline double aspect_of(double column_pitch, double row_pitch, double doubt)
{
    double aspect = fabs(row_pitch / column_pitch);
    return fabs(aspect - 1) <= doubt ? 1 : aspect;
}
