/* Whether all of a table has arrived: by the size that it states, its outline and its last line. */
#include "proto/formats/ending.h"
#include "proto/formats/table/table.h"

#include <stdio.h>
#include <stdlib.h>

/* The lines of a grid, in the order in which the file gave them. */
struct lines {
    const double *first;
    ptrdiff_t along, onward;
    int length, count;
    double aspect; /* their spacing, in pixels along them */
};

/* From the first pixel with data to the last. */
struct chord {
    int start, length;
};

/* Whatever fills the first corner and the pixel beside it is padding. */
static struct chord chord_of(struct lines lines, int index)
{
    const double *line = lines.first + index * lines.onward;
    double padding = lines.first[0] == lines.first[lines.along] ? lines.first[0] : NAN;
    int start = lines.length, end = 0;
    for (int i = 0; i < lines.length; i++)
        if (isfinite(line[i * lines.along]) && line[i * lines.along] != padding)
            start = min_int(start, i), end = i + 1;
    return (struct chord){start, max_int(end - start, 0)};
}

/* Whether the outline begins as a circle, and is still wide open in the last line. */
static bool circle_is_open(struct lines lines)
{
    int top = 0, last = lines.count - 1;
    while (top < last && chord_of(lines, top).length == 0)
        top++;
    double chord = chord_of(lines, last).length, depth = (last - top + 0.5) * lines.aspect,
           radius = (chord * chord / 4 + depth * depth) / (2 * depth);
    if (last - top < 3 || chord < radius * (depth > radius) ||
        chord < 1.3 * chord_of(lines, top).length + 4)
        return false;
    for (int quarter = 1; quarter < 4; quarter++) {
        int line = (last - top) * quarter / 4;
        double at = (line + 0.5) * lines.aspect, round = 2 * sqrt(at * (2 * radius - at));
        if (fabs(chord_of(lines, top + line).length - round) > 0.08 * round + 3)
            return false;
    }
    return true;
}

static void doubt_outline(const struct reader *reader)
{
    warning_add(reader->warnings, WARN_MAYBE_TRUNCATED,
                "the table ends before the part's outline closes, as if it were cut short; if it "
                "is whole, state its size in a note, as Rows: N or for a list Points: N");
}

/* Words after the numbers show that the end is there. */
static bool has_footer(const struct table *table)
{
    return slice_size(slice_trim(table_footer(table), BLANKS)) > 0;
}

static int sides_matching(struct stated_size size, int columns, int rows)
{
    int straight = (size.columns == columns) + (size.rows == rows),
        crossed = (size.columns == rows) + (size.rows == columns);
    return size.either_way ? max_int(straight, crossed) : straight;
}

static int sides_stated(struct stated_size size)
{
    return (size.columns > 0) + (size.rows > 0);
}

static bool refuse_size(const struct table *table, struct stated_size size, int columns, int rows,
                        struct error *err)
{
    char stated[64];
    if (sides_stated(size) == 2)
        snprintf(stated, sizeof stated, "%d x %d", size.columns, size.rows);
    else
        snprintf(stated, sizeof stated, "%d %s", size.rows + size.columns,
                 size.rows ? "rows" : "columns");
    return error_set(err, ERR_DAMAGED_FRAME,
                     "the file states its size as %s (line %zu), but has %d columns and %d rows of "
                     "heights; it is truncated or cut short, or else that note is wrong",
                     stated, line_number(table->whole, size.line.at), columns, rows);
}

static bool refuse_count(const struct table *table, struct stated_size size, double found,
                         struct error *err)
{
    return error_set(err, ERR_DAMAGED_FRAME,
                     "the file states %d points (line %zu), but has %.0f; it is truncated or cut "
                     "short, or else that note is wrong",
                     size.points, line_number(table->whole, size.line.at), found);
}

bool table_refuse_shape(const struct table *table, double columns, double rows, struct error *err)
{
    struct stated_size size = table_stated_size(table);
    format_check_shape(columns, rows, err);
    if (err->code != ERR_BAD_SHAPE || fmax(columns, rows) < FRAME_MIN_SIDE)
        return false;
    return sides_stated(size) > 0 &&
                   (size.firm || sides_matching(size, (int)columns, (int)rows) > 0)
               ? refuse_size(table, size, (int)columns, (int)rows, err)
               : error_set(err, err->code, "%s, so the file may have been cut short", err->message);
}

static bool matrix_check_size(const struct table *table, int columns, int rows,
                              struct header *header, bool *is_confirmed, struct error *err)
{
    struct stated_size size = table_stated_size(table);
    int matching = sides_matching(size, columns, rows), stated = sides_stated(size);
    /* The size may count the axes too, or not count an empty last column as flatd did. */
    if (stated == 2 && sides_matching(size, table->columns, table->rows) == 2)
        matching = 2;
    if (size.columns > 0 && matching == stated)
        header->width_is_doubtful = header->top_is_doubtful = false;
    if (header->width_is_doubtful)
        matching = max_int(matching, max_int(sides_matching(size, columns - 1, rows),
                                             sides_matching(size, columns + 1, rows)));
    *is_confirmed = size.rows > 0 && matching == stated;
    return matching == stated || (!size.firm && matching == 0) ||
           refuse_size(table, size, columns, rows, err);
}

bool matrix_check_whole(const struct table *table, const struct matrix *matrix,
                        const struct reader *reader, struct header *header, struct error *err)
{
    bool is_confirmed;
    if (reader->options->recorded)
        return true;
    if (!matrix_check_size(table, matrix->columns, matrix->rows, header, &is_confirmed, err))
        return false;
    double aspect =
        isnan(reader->options->pixel_aspect) ? header->pixel_aspect : reader->options->pixel_aspect;
    struct lines lines = {matrix->first,          1, matrix->stride, matrix->columns, matrix->rows,
                          aspect > 0 ? aspect : 1};
    if (!is_confirmed && !has_footer(table) && matrix->rows != matrix->columns &&
        circle_is_open(lines))
        doubt_outline(reader);
    return true;
}

/* The lines of a list that goes by rows or by columns; else none. An unlisted pixel is infinite. */
static struct lines lines_of(const struct listing *listing)
{
    const struct matrix *grid = &listing->grid;
    struct position first = listing->first, last = listing->last;
    bool by_rows = listing->row_changes < grid->rows,
         by_columns = listing->column_changes < grid->columns;
    if (by_rows == by_columns)
        return (struct lines){0};
    ptrdiff_t onward = by_rows ? grid->stride : 1;
    int from = by_rows ? first.row : first.column, to = by_rows ? last.row : last.column;
    return (struct lines){
        grid->first + from * onward,  by_rows ? 1 : grid->stride,
        to < from ? -onward : onward, by_rows ? grid->columns : grid->rows,
        abs(to - from) + 1,           by_rows ? listing->aspect : 1 / listing->aspect};
}

static int listed_in(struct lines lines, int index)
{
    int count = 0;
    for (int i = 0; i < lines.length; i++)
        count += !isinf(lines.first[index * lines.onward + i * lines.along]);
    return count;
}

/* Whether one end of the last line falls far short of a straight edge, and the other does not. */
static bool stops_midway(struct lines lines)
{
    struct chord last = chord_of(lines, lines.count - 1), above = chord_of(lines, lines.count - 2),
                 further = chord_of(lines, lines.count - 4);
    int lost = above.length - last.length, at_start = last.start - above.start;
    return above.length >= further.length - 1 && lost > above.length / 10 + 3 &&
           min_int(at_start, lost - at_start) <= 1;
}

/* Whether the last line is not centred on the one before, as a chord of a circle would be. */
static bool is_lopsided(struct lines lines)
{
    struct chord last = chord_of(lines, lines.count - 1), above = chord_of(lines, lines.count - 2);
    return abs(2 * (last.start - above.start) + last.length - above.length) > 3;
}

static bool points_check_size(const struct table *table, int columns, int rows, bool has_margins,
                              bool *is_confirmed, struct error *err)
{
    struct stated_size size = table_stated_size(table);
    int matching = sides_matching(size, columns, rows), stated = sides_stated(size);
    /* "Rows" may count the lines of the list. */
    if (size.firm && size.rows > 0 && size.columns == 0 && size.rows > rows * FRAME_MIN_SIDE)
        size.points = size.rows, stated = matching = 0;
    *is_confirmed = size.points == table->rows;
    if (size.points > 0 && !*is_confirmed &&
        !(has_margins && size.points > table->rows &&
          size.points == size.rows * (double)size.columns))
        return refuse_count(table, size, table->rows, err);
    bool within = size.either_way ? max_int(columns, rows) <= max_int(size.columns, size.rows) &&
                                        min_int(columns, rows) <= min_int(size.columns, size.rows)
                                  : (!size.columns || columns <= size.columns) &&
                                        (!size.rows || rows <= size.rows);
    return matching == stated || (!size.firm && matching == 0) || (has_margins && within) ||
           refuse_size(table, size, columns, rows, err);
}

bool points_check_whole(const struct table *table, const struct listing *listing,
                        const struct reader *reader, struct error *err)
{
    const struct matrix *grid = &listing->grid;
    struct lines lines = lines_of(listing), but_last = lines;
    if (reader->options->recorded)
        return true;
    bool ordered = lines.count >= FRAME_MIN_SIDE, is_confirmed;
    int in_last = ordered ? listed_in(lines, lines.count - 1) : 0;
    bool others_full = ordered && listing->count - in_last == (lines.count - 1) * lines.length,
         broken_off = others_full && in_last < lines.length;
    but_last.count--;
    bool open = ordered && (circle_is_open(lines) || (!others_full && stops_midway(lines)) ||
                            (circle_is_open(but_last) && is_lopsided(lines)));
    /* A list of only the points that have data need not reach the edges of its frame. */
    bool has_margins = !open && !others_full && listing->count < grid->rows * grid->columns;
    if (!points_check_size(table, grid->columns, grid->rows, has_margins, &is_confirmed, err))
        return false;
    if (is_confirmed || has_footer(table))
        return true;
    if (broken_off && (listing->has_no_data || in_last < lines.length - 2))
        return error_set(err, ERR_DAMAGED_FRAME,
                         "the list is cut short: the last line of its grid has %d of %d points; if "
                         "it is whole, list the rest as NaN",
                         in_last, lines.length);
    struct stated_size size = table_stated_size(table);
    bool sized =
        size.rows > 0 && sides_matching(size, grid->columns, grid->rows) == sides_stated(size);
    if (broken_off || (open && !sized && !(others_full && grid->rows == grid->columns)))
        doubt_outline(reader);
    return true;
}

bool points_check_count(const struct table *table, struct error *err)
{
    struct stated_size size = table_stated_size(table);
    if (size.points == 0 && size.firm && size.columns == 0)
        size.points = size.rows; /* which count the lines of the list */
    return size.points == 0 || size.points == table->rows ||
           refuse_count(table, size, table->rows, err);
}

/* Whether it is the start of a number or of NaN, and no more. */
static bool is_fragment(struct slice cell)
{
    char longer[64];
    double value;
    int size = snprintf(longer, sizeof longer, "%.*s0", QUOTE(cell));
    struct slice completed = {longer, longer + size};
    return !cell_is_value(cell) && (slice_number(completed, '.', &value) ||
                                    slice_number(completed, ',', &value) || slice_among(cell, "n"));
}

bool table_check_fragment(const struct table *table, const struct input_options *options,
                          struct error *err)
{
    struct slice rest = table->whole, line, cell, last = {0}, first = {0};
    if (options->recorded || is_blank(rest.end[-1]) || !take_last_line(&rest, &line) ||
        is_comment(line))
        return true;
    for (struct slice cells = line; take_cell(&cells, table->separator, &cell); last = cell)
        first = first.at ? first : cell;
    return !last.at || !(first.at == last.at || cell_is_value(first)) || !is_fragment(last) ||
           ending_refuse(last, err);
}

bool table_check_last_number(const struct table *table, int from, int to,
                             const struct reader *reader, struct error *err)
{
    struct ending ending = {.separator = table->separator, .decimal = table->decimal};
    struct slice rest = table->body, line;
    if (rest.end != table->whole.end || is_blank(rest.end[-1]) || !take_last_line(&rest, &line))
        return true;
    int column = -1;
    for (struct slice cells = line, cell; take_cell(&cells, table->separator, &cell); column++)
        ending.last = cell;
    if (ending.last.end != table->whole.end || column < from || column > to)
        return true;
    /* The first row may be one of coordinates. */
    while ((is_comment(line) || ending_add_line(&ending, line, from, to)) &&
           take_last_line(&rest, &line) && rest.at < rest.end)
        continue;
    return ending_check(&ending, reader, err);
}
