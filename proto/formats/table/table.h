/* Reading heights from a table of text, such as CSV. docs/formats.md has the rules and reasons. */
#pragma once

#include "proto/formats/format.h"
#include "proto/formats/table/cells.h"

/* What a key or a heading says: "Surface height (um)" is {Surfaceheight, um}. */
struct label {
    char name[32]; /* its letters and digits */
    struct slice unit, text;
};

struct label label_of(struct slice text);

/* A line as a key and its value. "Pitch (mm): 0.5", "pitch_mm,0.5" and "Pitch 0.5 mm" are alike. */
struct table_entry {
    struct label key;
    struct slice value;
    bool commas_separate; /* and so are no decimal marks */
};

struct table_entry entry_of(struct slice line);

/* Takes the number off its value. Anything after that becomes the key's unit. */
bool entry_take_number(struct table_entry *entry, double *number);

/* NaN unless it is a number with a unit of length, there or in its key. */
double entry_length_nm(struct table_entry entry);

enum note_key {
    NOTE_UNIT,
    NOTE_WAVELENGTH,
    NOTE_COLUMN_PITCH,
    NOTE_ROW_PITCH,
    NOTE_ASPECT,
    NOTE_WEDGE,
    NOTE_MARKER,
    NOTE_ORIGIN,
    NOTE_QUANTITY,
    NOTE_KEYS
};

/* What all the lines with one key say. The value is NaN if they are unclear or disagree. */
struct note {
    struct slice line; /* has no start if there is none */
    double value;
};

void note_add(struct note *note, struct slice line, double value);

/* A unit's index, as the value of a note; NaN if the text spells none. */
double note_unit(struct slice text);

/* The lengths that a whole matrix covers, or 0. */
struct field {
    double width_nm, height_nm;
    double rounding; /* the share by which their few digits may have changed their ratio */
};

struct table {
    struct slice whole;
    struct slice notes;                  /* the lines above the numbers */
    struct slice heading, above_heading; /* the last two of those that have words */
    struct slice skipped_row;            /* the last that skip_rows left out, if any */
    struct slice body;
    char separator, decimal;
    char before_remarks; /* the separator again if the rows may end in remarks, or else 0 */
    bool keeps_empty_rows;
    bool ends_in_separator; /* every row is known to end in one */
    int rows, columns;      /* of cells */
    int used_columns;       /* as far as any is not empty */

    struct note said[NOTE_KEYS];
    struct note factor; /* the nanometres that a value of 1 stands for */
    struct field field;
    struct slice lateral_unit; /* of a list's x and y, if a note gives it */
    bool from_4sight;
    struct slice corner;       /* of a matrix: any words where its axes meet */
    struct slice axes_label;   /* the corner's words, or those above the axes */
    struct slice column_names; /* of a list: the lines that have them */
    struct label z;            /* and what they say of its heights */
};

/* The lines below the numbers. */
static inline struct slice table_footer(const struct table *table)
{
    return (struct slice){table->body.end, table->whole.end};
}

/* The next line above or below the numbers, where *rest begins as table->notes. */
bool table_take_note(const struct table *table, struct slice *rest, struct slice *line);

/* Fills in the above from `whole`, and the header from its notes, in one pass over the text. */
bool table_sniff(struct table *table, const struct reader *reader, struct header *header,
                 struct error *err);

/* The separator of a list of x, y and z with nothing else but remarks; 0 for any other table. */
char remark_separator(struct slice whole);
struct slice without_remark(struct slice line, char separator);

/* The next line of the body that is a row, less any remark. */
bool table_take_row(const struct table *table, struct slice *rest, struct slice *line);

/* Takes what the header can from lines such as "wavelength: 632.8 nm". */
bool table_read_notes(struct table *table, bool has_empty_last_column,
                      const struct input_options *options, struct header *header,
                      struct error *err);

void table_read_factor(struct table *table);

/* Gives the header the unit that the factor makes. `named` is any that the table's words name. */
bool table_apply_factor(const struct table *table, struct unit_info named,
                        const struct input_options *options, struct header *header,
                        struct error *err);

/* Adds what Gwyddion's notes say, in any of its languages. */
void table_read_gwyddion(struct table *table, const struct input_options *options);

/* Gives a matrix its pixels' size from its field, once its shape is known. */
void table_divide_field(const struct table *table, const struct reader *reader,
                        struct header *header);

/* How the cells use the mark that is not the decimal one. Start zeroed. */
struct grouping {
    struct slice mixed, unsure; /* cells that show it to be a second decimal mark, or may */
    bool is_proven;             /* to stand between thousands */
};

void grouping_add(struct grouping *grouping, struct slice cell, char decimal);
bool table_check_grouping(const struct table *table, const struct grouping *grouping,
                          const struct input_options *options, struct error *err);

bool table_refuse_cell(const struct table *table, struct slice cell, int column, struct error *err);

/* After a refusal: if some of the numbers carry their unit, replaces the message to say so. */
void table_explain_units(const struct table *table, struct error *err);

/* Refuses a note that matters and is unclear, naming the option that would decide it. */
bool table_check_clear(const struct table *table, struct note note, bool matters,
                       const char *option, struct error *err);

/* Gives the header its unit and its wedge, once the headings are known. */
bool table_resolve_unit(const struct table *table, const struct reader *reader,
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

enum { X, Y };

/* The coordinates along one edge of a matrix. The step is 0 if it has none. */
struct ruler {
    double first, step;
};

/* Takes rows and columns of indices or coordinates off the matrix, or refuses if it cannot tell. */
bool matrix_drop_axes(struct matrix *matrix, const struct input_options *options,
                      struct ruler rulers[2], struct header *header, struct error *err);

/* Finds coordinates in the `skipped` columns and in skipped_row. */
void matrix_find_skipped_axes(struct table *table, int skipped, struct ruler rulers[2]);

/* Whether skipped_row looks like the rows that are measured. */
bool table_skipped_heights(const struct table *table);

/* What the titles say of y, as in "x and y in pixels" or "y runs down". */
enum y_title { Y_UNTITLED, Y_IN_LENGTHS, Y_OPEN };
enum y_title table_y_title(const struct table *table);

bool matrix_orient(const struct table *table, const struct matrix *matrix,
                   const struct ruler rulers[2], const struct input_options *options,
                   struct header *header, struct error *err);

/* Whether each row is one point, with its x, y and z. */
bool table_has_points(const struct table *table);

/* A bit for each column of a list that its heading shows to be none of x, y and z. */
uint32_t table_idle_columns(const struct table *table);

/* Refuses what would pass for a matrix, under a heading such as "node, Xnom, Ynom, ...". */
bool table_check_not_list(const struct table *table, struct error *err);

bool table_grid_points(struct table *table, const struct matrix *points, struct reader *reader,
                       struct header *header, struct error *err);

/* A list of points on its grid, in which a pixel that it leaves out is infinite. */
struct listing {
    struct matrix grid;
    double aspect;
    int count;
    bool has_no_data; /* among the points that it lists */
    struct position first, last;
    int row_changes, column_changes; /* from one point to the next */
};

/* What is not stated is 0. */
struct stated_size {
    int columns, rows, points;
    bool firm;       /* they cannot be lengths */
    bool either_way; /* it does not say which of the two is which */
    struct slice line;
};

struct stated_size table_stated_size(const struct table *table);

/* Each of these refuses a table that has lost its end, and may doubt one that seems to have. */

bool table_check_fragment(const struct table *table, const struct input_options *options,
                          struct error *err);

/* Checks the last number if it is in the columns `from` to `to`, which are all of one kind. */
bool table_check_last_number(const struct table *table, int from, int to,
                             const struct reader *reader, struct error *err);

bool matrix_check_whole(const struct table *table, const struct matrix *matrix,
                        const struct reader *reader, struct header *header, struct error *err);
bool points_check_whole(const struct table *table, const struct listing *listing,
                        const struct reader *reader, struct error *err);
bool points_check_count(const struct table *table, struct error *err);

/* For a shape that format_check_shape refuses: says so, and whether it may have been cut. */
bool table_refuse_shape(const struct table *table, double columns, double rows, struct error *err);

/* The pixel aspect of two pitches that were printed with few digits; 1 if within `doubt` of it. */
static inline double aspect_of(double column_pitch, double row_pitch, double doubt)
{
    double aspect = fabs(row_pitch / column_pitch);
    return fabs(aspect - 1) <= doubt ? 1 : aspect;
}
