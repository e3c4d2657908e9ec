/* Finds where a table's numbers are, how they are written, and how many there are. */
#include "proto/formats/table/table.h"
#include "proto/options/option.h"

#include <limits.h>

/* How one mark, the point or the comma, is used in the cells. */
struct mark_use {
    struct slice example;
    bool is_decimal; /* it stands somewhere that a mark between thousands could not */
};

/* What gives away numbers that a comma both separates and splits. */
struct halves {
    bool negative[2]; /* in the even columns, and the odd */
    size_t shortest[2], longest[2];
    bool zero_led, not_whole;
};

struct tally {
    size_t rows; /* that have something in them */
    size_t least_cells, least_used, most_used, least_margin;
    struct slice shortest, longest; /* the lines with least_cells and with most_used */
    bool has_gaps;                  /* an empty cell before a full one */
    size_t empty_above, empty_between, empty_since;
    struct slice first_empty; /* the first empty row between full ones */
    size_t block, since_break;
    bool uneven_blocks;
    size_t holed_rows, rows_with_empty_cells;
    struct slice section; /* a comment after a blank line, with rows on both sides */
    struct end_row {
        struct slice line;
        struct row_shape shape;
    } ends[2];
    struct mark_use point, comma;
    size_t integers;
    struct halves halves;
};

static bool find_body(struct table *table, struct error *err)
{
    struct slice rest = table->whole, line;
    enum line_kind kind = LINE_EMPTY;
    table->body = table->whole;
    table->heading = table->above_heading = slice_of("");
    while (kind != LINE_NUMBERS && take_line(&rest, &line))
        if ((kind = line_kind(without_remark(line, table->before_remarks))) == LINE_WORDS)
            table->above_heading = table->heading, table->heading = line, table->body = rest;
    if (kind != LINE_NUMBERS)
        return error_set(
            err, ERR_UNKNOWN_FORMAT,
            "the body (%zu bytes) is text in none of the formats that flatd reads, and "
            "has no line of numbers; for raw pixels give width and height, and with curl "
            "use --data-binary",
            slice_size(table->whole));
    struct slice first = without_remark(line, table->before_remarks);
    table->separator = separator_of(first);
    if (resembles_row(table->heading, first, table->separator))
        table->body.at = table->heading.at;
    table->notes = (struct slice){table->whole.at, table->body.at};
    for (rest = table->body;
         take_last_line(&rest, &line) &&
         (kind = line_kind(without_remark(line, table->before_remarks))) != LINE_NUMBERS &&
         !resembles_row(line, first, table->separator);)
        if (kind == LINE_WORDS)
            table->body.end = line.at;
    return true;
}

static bool find_body_less_remarks(struct table *table, const struct input_options *options,
                                   struct error *err)
{
    /* A result that does not say how its points lay was measured with the remarks in the rows. */
    bool may_have =
        options->skip_columns <= 0 && (!options->recorded || options->points != OPTION_UNSET);
    table->before_remarks = (char)(may_have ? remark_separator(table->whole) : 0);
    if (!find_body(table, err))
        return false;
    /* A heading may put x, y or z after the words, or the third column to another use. */
    if (!table->before_remarks || (table_idle_columns(table) & 0x7) == 0)
        return true;
    table->before_remarks = 0;
    return find_body(table, err);
}

static bool is_blank_line(struct slice line, char separator)
{
    for (; line.at < line.end; line.at++)
        if (!is_blank(*line.at) || (*line.at == separator && separator != BY_BLANKS))
            return false;
    return true;
}

static bool is_empty_row(struct slice line, char separator)
{
    for (struct slice cell; take_cell(&line, separator, &cell);)
        if (cell.at < cell.end)
            return false;
    return true;
}

bool table_take_row(const struct table *table, struct slice *rest, struct slice *line)
{
    while (take_line(rest, line))
        if (!is_blank_line(*line, table->separator) && !is_comment(*line) &&
            (table->keeps_empty_rows || !is_empty_row(*line, table->separator))) {
            *line = without_remark(*line, table->before_remarks);
            return true;
        }
    return false;
}

static bool note_mark(struct mark_use *use, struct slice cell, char mark)
{
    const char *at = cell.at;
    while (at < cell.end && *at != mark)
        at++;
    if (at == cell.end)
        return false;
    use->example = cell;
    use->is_decimal = use->is_decimal || !groups_thousands(cell, mark);
    return true;
}

static void note_cell(struct tally *tally, struct slice cell, size_t column)
{
    struct halves *halves = &tally->halves;
    bool negative = *cell.at == '-';
    if (slice_size(cell) == negative || !is_digit(cell.end[-1]) ||
        (slice_size(cell) > 5 && slice_has(cell, '#')))
        return;
    bool pointed = note_mark(&tally->point, cell, '.');
    if (note_mark(&tally->comma, cell, ',') || pointed) {
        halves->not_whole = true;
        return;
    }
    size_t digits = slice_size(cell) - negative, half = column % 2;
    tally->integers++;
    halves->negative[half] |= negative;
    halves->zero_led |= cell.at[negative] == '0' && (digits > 1 ? half : negative && !half);
    halves->longest[half] = digits > halves->longest[half] ? digits : halves->longest[half];
    halves->shortest[half] = digits < halves->shortest[half] ? digits : halves->shortest[half];
}

static void end_block(struct tally *tally)
{
    tally->uneven_blocks |=
        tally->since_break && tally->block && tally->since_break != tally->block;
    tally->block = tally->block ? tally->block : tally->since_break;
    tally->since_break = 0;
}

static struct row_shape measure_and_note(struct tally *tally, struct slice line, char separator)
{
    struct row_shape row = {0};
    for (struct slice cell; take_cell(&line, separator, &cell); row.cells++) {
        if (cell.at == cell.end)
            continue;
        row.margin = row.used ? row.margin : row.cells;
        row.has_holes |= row.used && row.cells > row.used;
        row.used = row.cells + 1;
        note_cell(tally, cell, row.cells);
    }
    return row;
}

static bool may_tell_more(const struct tally *tally, struct slice line, char separator)
{
    enum { ENOUGH_INTEGERS = 10000 };
    return !tally->point.is_decimal && !tally->comma.is_decimal &&
           (tally->integers < ENOUGH_INTEGERS || slice_has(line, '.') ||
            (separator != ',' && slice_has(line, ',')));
}

static void note_row(struct tally *tally, struct slice line, char separator)
{
    struct row_shape row;
    if (may_tell_more(tally, line, separator) || !row_measure_quickly(line, separator, &row))
        row = measure_and_note(tally, line, separator);
    size_t cells = row.cells, used = row.used, margin = row.margin;
    /* An empty corner belongs to a table's headings. */
    tally->has_gaps |= used > 0 && (row.has_holes || margin > (tally->rows == 0));
    if (used == 0) {
        if (tally->rows > 0 && tally->empty_between + tally->empty_since == 0)
            tally->first_empty = line;
        tally->empty_since++;
        return;
    }
    *(tally->rows ? &tally->empty_between : &tally->empty_above) += tally->empty_since;
    tally->empty_since = 0;
    tally->holed_rows += row.has_holes;
    tally->rows_with_empty_cells += row.has_holes || used < cells || margin > (tally->rows == 0);
    tally->ends[tally->rows > 0] = (struct end_row){line, row};
    tally->rows++, tally->since_break++;
    if (cells < tally->least_cells)
        tally->least_cells = cells, tally->shortest = line;
    if (used > tally->most_used)
        tally->most_used = used, tally->longest = line;
    tally->least_used = used < tally->least_used ? used : tally->least_used;
    tally->least_margin = margin < tally->least_margin ? margin : tally->least_margin;
}

static void count(const struct table *table, struct tally *tally)
{
    *tally = (struct tally){.least_cells = SIZE_MAX,
                            .least_used = SIZE_MAX,
                            .least_margin = SIZE_MAX,
                            .halves.shortest = {SIZE_MAX, SIZE_MAX}};
    bool after_blank = false;
    for (struct slice rest = table->body, line; take_line(&rest, &line);) {
        bool blank = is_blank_line(line, table->separator), comment = !blank && is_comment(line);
        if (comment && after_blank && tally->rows > 0)
            tally->section = line;
        after_blank = blank;
        if (blank || comment)
            end_block(tally);
        else
            note_row(tally, without_remark(line, table->before_remarks), table->separator);
    }
    end_block(tally);
    tally->has_gaps |= tally->least_used < tally->most_used;
}

static bool looks_split(const struct tally *tally)
{
    const struct halves *halves = &tally->halves;
    bool fixed =
        halves->shortest[1] == halves->longest[1] && halves->longest[0] != halves->longest[1];
    return tally->most_used > 3 && !halves->not_whole && tally->integers > 0 &&
           !halves->negative[1] && (halves->zero_led || halves->negative[0] || fixed);
}

static bool resolve_decimal(struct table *table, const struct tally *tally, int given,
                            struct error *err)
{
    const struct mark_use *point = &tally->point, *comma = &tally->comma;
    table->decimal =
        given == DECIMAL_COMMA || (given == OPTION_UNSET && comma->is_decimal) ? ',' : '.';
    if (table->separator == ',' && !comma->example.at &&
        (given == DECIMAL_COMMA || (given == OPTION_UNSET && looks_split(tally))))
        return error_set(err, ERR_AMBIGUOUS,
                         "commas seem to be both the separator and the decimal mark; save the file "
                         "with semicolons, or add decimal=point if these are whole numbers");
    const struct mark_use *unsure = comma->example.at                                ? comma
                                    : table->separator != ',' && tally->integers > 0 ? point
                                                                                     : NULL;
    if (given != OPTION_UNSET || point->is_decimal || comma->is_decimal || !unsure ||
        !unsure->example.at)
        return true;
    return error_set(
        err, ERR_AMBIGUOUS,
        "in \"%.*s\" (line %zu) and all its like, the mark may be a decimal one or one "
        "between thousands; add decimal=comma or decimal=point",
        QUOTE(unsure->example), line_number(table->whole, unsure->example.at));
}

static bool resolve_rows(struct table *table, const struct tally *tally, int given, size_t *rows,
                         struct error *err)
{
    table->keeps_empty_rows = given == OPTION_UNSET ? tally->has_gaps : given == EMPTY_ROWS_KEEP;
    *rows = tally->rows + table->keeps_empty_rows *
                              (tally->empty_above + tally->empty_between + tally->empty_since);
    if (given != OPTION_UNSET || table_has_points(table))
        return true;
    if (tally->empty_between && !tally->has_gaps)
        return error_set(err, ERR_AMBIGUOUS,
                         "line %zu has only separators; add empty_rows=keep if it is a row with no "
                         "data, or empty_rows=skip if it is a blank line",
                         line_number(table->whole, tally->first_empty.at));
    if (tally->section.at)
        return error_set(err, ERR_AMBIGUOUS,
                         "line %zu seems to begin another table; send one map at a time, or add "
                         "empty_rows=skip if they are one",
                         line_number(table->whole, tally->section.at));
    return tally->uneven_blocks || tally->block == tally->rows || tally->block < FRAME_MIN_SIDE ||
           tally->rows == tally->most_used ||
           error_set(
               err, ERR_AMBIGUOUS,
               "blank lines part the table into %zu blocks of %zu rows; send one map at a time, "
               "or add empty_rows=skip if they are one",
               tally->rows / tally->block, tally->block);
}

/* Where empty cells mean no data, only the look of the frame tells a last column of them. */
static size_t columns_of(const struct table *table, const struct tally *tally, size_t rows)
{
    size_t cells = tally->least_cells, spare = cells - tally->most_used;
    if (!tally->has_gaps)
        return tally->most_used;
    return cells - (spare > 0 &&
                    (table->ends_in_separator ||
                     (rows != cells && (rows == cells - 1 || spare == tally->least_margin + 1))));
}

/* A spreadsheet pads a date or a size with separators, which makes it look like a row. */
static bool check_ends(const struct table *table, const struct tally *tally, struct error *err)
{
    bool indexed = 2 * tally->holed_rows > tally->rows; /* an index, a margin, and then the part */
    for (const struct end_row *end = tally->ends; end < tally->ends + 2; end++)
        if (!indexed && end->line.at && end->shape.margin == 0 &&
            2 * end->shape.used <= tally->most_used)
            return error_set(
                err, ERR_AMBIGUOUS,
                "line %zu has numbers in its first %zu cells only; if they are heights add "
                "skip_rows=0, and if not, %s",
                line_number(table->whole, end->line.at), end->shape.used,
                end == tally->ends ? "skip_rows=1" : "take it out");
    return true;
}

/* Whether the file ends in an empty cell, though no other row has one. */
static bool lost_last_cell(const struct table *table, const struct tally *tally)
{
    const struct end_row *last = &tally->ends[1];
    return last->line.end == table->whole.end && last->line.end[-1] == table->separator &&
           last->shape.used < tally->most_used && tally->rows_with_empty_cells == 1;
}

static bool skip_rows(struct table *table, int count, struct error *err)
{
    struct slice line;
    for (int i = 0; i < count && table_take_row(table, &table->body, &line); i++)
        table->skipped_row = line;
    struct slice rest = table->body;
    if (!table_take_row(table, &rest, &line))
        return error_set(err, ERR_BAD_OPTION, "skip_rows=%d leaves no row", count);
    table->separator = separator_of(line);
    return true;
}

bool table_sniff(struct table *table, const struct reader *reader, struct header *header,
                 struct error *err)
{
    const struct input_options *options = reader->options;
    struct tally tally;
    size_t rows;
    if (!find_body_less_remarks(table, options, err) ||
        (options->skip_rows > 0 && !skip_rows(table, options->skip_rows, err)))
        return false;
    if (!table_check_fragment(table, options, err))
        return false;
    count(table, &tally);
    if (tally.most_used > tally.least_cells)
        return error_set(err, ERR_DAMAGED_FRAME,
                         "line %zu has %zu cells, and line %zu has %zu; if the file is not "
                         "truncated or cut short, mark missing pixels as NaN, or leave a first row "
                         "out with skip_rows=1",
                         line_number(table->whole, tally.shortest.at), tally.least_cells,
                         line_number(table->whole, tally.longest.at), tally.most_used);
    if (tally.rows == 0 || tally.least_cells > INT_MAX || tally.rows > INT_MAX / 2)
        return format_check_shape((double)tally.most_used, (double)tally.rows, err);
    if (!options->recorded && lost_last_cell(table, &tally))
        return error_set(
            err, ERR_DAMAGED_FRAME,
            "the file is truncated: its last row is cut short after a separator; if it "
            "is whole, end it with a line break");
    table->used_columns = (int)tally.most_used;
    if (!table_read_notes(table, tally.least_cells > tally.most_used, options, header, err) ||
        (options->skip_rows == OPTION_UNSET && !table_has_points(table) &&
         !check_ends(table, &tally, err)) ||
        !resolve_decimal(table, &tally, options->decimal, err) ||
        !resolve_rows(table, &tally, options->empty_rows, &rows, err))
        return false;
    /* If it equals the number of title lines, skip_rows may have been meant for those. */
    if (options->skip_rows > 0 && table_skipped_heights(table) &&
        line_number(table->whole, table->notes.end) == (size_t)options->skip_rows + 1)
        warning_add(reader->warnings, WARN_LAYOUT_ASSUMED,
                    "skip_rows left out rows of heights; the titles above them need no option");
    table->rows = (int)(rows < INT_MAX ? rows : INT_MAX);
    table->columns = (int)columns_of(table, &tally, rows);
    header->width_is_doubtful = tally.has_gaps && tally.least_cells > tally.most_used &&
                                !table->ends_in_separator && !table_has_points(table);
    header->top_is_doubtful =
        table->keeps_empty_rows && options->empty_rows == OPTION_UNSET && tally.empty_above &&
        table->rows != table->columns && table->heading.at < table->heading.end &&
        table->heading.end[-1] == table->separator && !table_has_points(table);
    return true;
}
