/* The lines and cells of a table of text, however it was saved. */
#pragma once

#include "proto/formats/scan.h"

/* A separator that stands for any run of blanks. */
#define BY_BLANKS ' '

enum line_kind { LINE_EMPTY, LINE_WORDS, LINE_NUMBERS };

bool is_comment(struct slice line);

/* Needs no separator. A row of numbers with a slip in it is still numbers, and so is not lost. */
enum line_kind line_kind(struct slice line);

char separator_of(struct slice numbers);

/* Without its blanks and quotes. After the last, line->at is NULL. */
bool take_cell(struct slice *line, char separator, struct slice *cell);

/* Whether a line of words has as many cells as this row, and figures in most: a row gone wrong. */
bool resembles_row(struct slice line, struct slice row, char separator);

/* NaN for no data. Marks between thousands are allowed. */
bool cell_value(struct slice cell, char decimal, double *value);

/* With either decimal mark, for when the table's is not yet known. */
bool cell_is_value(struct slice cell);

/* Whether this mark could be one between thousands here, as in -12,345,678. */
bool groups_thousands(struct slice cell, char mark);

struct row_shape {
    size_t cells;
    size_t margin, used; /* the cells before the first that is not empty, and up to the last */
    bool has_holes;      /* empty ones between those */
};

/* The two below give what take_cell and cell_value would, for most rows, but much faster. */

/* False for a row with quotes, or with blanks that may or may not be cells. */
bool row_measure_quickly(struct slice line, char separator, struct row_shape *row);

/* Takes cells while they are plain numbers or NaN, but never the last. Gives how many. */
int take_plain_cells(struct slice *line, char separator, char decimal, int most, double *values);
