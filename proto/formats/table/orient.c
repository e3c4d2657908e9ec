/* Which way up a matrix lies, by the coordinates along its edges. x runs right, and y up. */
#include "proto/formats/table/table.h"
#include "proto/formats/table/words.h"
#include "proto/options/option.h"

/* A line of cells that an option left out, and that may be coordinates all the same. */
struct run {
    double first, last;
    int count;
    bool rises, falls, spoilt;
};

static void extend(struct run *run, struct slice cell, char decimal)
{
    double value;
    run->spoilt |= !cell_value(cell, decimal, &value) || isnan(value);
    run->first = run->count++ ? run->first : (run->last = value);
    run->rises |= value > run->last;
    run->falls |= value < run->last;
    run->last = value;
}

static struct ruler ruler_of(struct run run)
{
    return run.spoilt || run.rises == run.falls || run.count < FRAME_MIN_SIDE - 1
               ? (struct ruler){0}
               : (struct ruler){run.first, (run.last - run.first) / (run.count - 1)};
}

static struct slice cell_at(struct slice line, char separator, int column)
{
    struct slice cell = slice_of("");
    for (int i = 0; i <= column; i++)
        if (!take_cell(&line, separator, &cell))
            return slice_of("");
    return cell;
}

/* The coordinates in the last row that skip_rows left out, from this cell on. */
static struct ruler skipped_row(const struct table *table, int from)
{
    struct run run = {0};
    struct slice line = table->skipped_row, cell;
    for (int i = 0; take_cell(&line, table->separator, &cell); i++)
        if (i >= from && cell.at < cell.end)
            extend(&run, cell, table->decimal);
    return ruler_of(run);
}

bool table_skipped_heights(const struct table *table)
{
    struct slice last = cell_at(table->skipped_row, table->separator, table->used_columns / 2);
    return last.at < last.end && skipped_row(table, 1).step == 0;
}

void matrix_find_skipped_axes(struct table *table, int skipped, struct ruler rulers[2])
{
    if (skipped == 0)
        return;
    struct run run = {0};
    for (struct slice rest = table->body, line; table_take_row(table, &rest, &line);)
        extend(&run, cell_at(line, table->separator, skipped - 1), table->decimal);
    struct ruler x = skipped_row(table, skipped), y = ruler_of(run);
    struct slice corner = cell_at(table->skipped_row.at ? table->skipped_row : table->heading,
                                  table->separator, skipped - 1);
    /* Heights may rise steadily too, but they have a number in their corner. */
    bool framed = x.step != 0 && y.step != 0 && !slice_number(corner, table->decimal, &(double){0});
    if (!framed && !(has_word(corner, "y") && slice_size(corner) < 16))
        return;
    rulers[X] = x, rulers[Y] = y;
    table->corner = table->skipped_row.at ? corner : table->corner;
    table->axes_label = corner;
}

/* As "x\y", where the usual corner is "y\x": its rows' coordinate, then its columns'.
 * pandas writes the rows' alone. */
static bool has_x_down_the_rows(struct slice corner)
{
    for (struct token token; (token = token_take(&corner)).kind != TOKEN_END;)
        if (is_word(token, "x y"))
            return is_word(token, "x") &&
                   (!has_word(corner, "y") || slice_has(corner, '\\') || slice_has(corner, '/'));
    return false;
}

static bool names_a_length(struct slice text)
{
    for (struct token token; (token = token_take(&text)).kind != TOKEN_END;)
        if (!isnan(length_spelt(token.text)))
            return true;
    return false;
}

/* `rest` follows a word for y. A unit with a value after it is of that value. */
static enum y_title y_title_in(struct slice rest)
{
    struct token word, next;
    while (
        word = token_take(&rest),
        is_mark(word, "([:-") ||
            is_word(word,
                    "axis coordinates are is in unit units runs points counts increases positive"))
        continue;
    bool down = is_word(word, "down downward downwards") || is_word(token_peek(rest), "down");
    bool has_value = false;
    while (is_mark(next = token_take(&rest), "()]:=,;\t+-."))
        has_value |= is_mark(next, ":=");
    if (down || has_value || next.kind == TOKEN_NUMBER || is_word(next, "size pitch spacing"))
        return down ? Y_OPEN : Y_UNTITLED;
    return is_word(word, PIXEL_WORDS)       ? Y_OPEN
           : isnan(length_spelt(word.text)) ? Y_UNTITLED
                                            : Y_IN_LENGTHS;
}

enum y_title table_y_title(const struct table *table)
{
    enum y_title title = Y_UNTITLED;
    for (struct slice rest = table->notes, line; take_line(&rest, &line);)
        for (struct token previous = {0}, word; line.at < line.end; previous = word)
            if (is_word(word = token_take(&line), "y xy coordinates axes") &&
                !is_word(previous, "size pitch spacing stage offset decenter decentre position"))
                title = max_int(title, y_title_in(line));
    return title;
}

static bool resolve_y(const struct table *table, struct ruler y, bool of_mask,
                      struct header *header, struct error *err)
{
    struct slice label = table->axes_label;
    enum y_title title = names_a_length(label) ? Y_IN_LENGTHS : table_y_title(table);
    bool counts = y.step == 1 && y.first >= 0 && y.first == floor(y.first) && title != Y_IN_LENGTHS;
    if (has_x_down_the_rows(label) && (y.step != 0 || has_word(label, "y")))
        return error_set(err, ERR_AMBIGUOUS,
                         "the corner \"%.*s\" seems to put x down the rows; save the table with x "
                         "along them, or add origin=top or origin=bottom to read it as it lies",
                         QUOTE(label));
    header->bottom_up = y.step > 0 && !counts && !has_word(label, "row rows");
    /* A stored mask is read again with no options, and so needs one to be stored upright. */
    bool open = has_word(label, PIXEL_WORDS) || (title == Y_OPEN && header->bottom_up) ||
                (counts && has_word(label, "y")) || (of_mask && header->bottom_up);
    return !open || y.step == 0 || has_word(label, "row rows") ||
           error_set(err, ERR_AMBIGUOUS,
                     "the first column may count down the picture or up it; add origin=top if the "
                     "first row is the top one, or origin=bottom");
}

static void mirror(const struct matrix *matrix)
{
    const struct samples one_row = {SAMPLE_F64, matrix->columns, .height = 1};
    for (int row = 0; row < matrix->rows; row++)
        samples_mirror(&one_row, (uint8_t *)matrix_row(matrix, row));
}

bool matrix_orient(const struct table *table, const struct matrix *matrix,
                   const struct ruler rulers[2], const struct input_options *options,
                   struct header *header, struct error *err)
{
    bool told = options->origin != OPTION_UNSET;
    if (options->axes == AXES_SWAPPED)
        return error_set(err, ERR_BAD_OPTION,
                         "axes=swapped is for a list of points, and this is a matrix");
    if (!options->recorded && !told && !table->said[NOTE_ORIGIN].line.at &&
        !resolve_y(table, rulers[Y], options->unscaled, header, err))
        return false;
    bool mirrored = options->axes == OPTION_UNSET ? !options->recorded && rulers[X].step < 0
                                                  : options->axes == AXES_MIRRORED;
    if (mirrored && options->unscaled && !told && options->axes == OPTION_UNSET)
        return error_set(err, ERR_AMBIGUOUS,
                         "x falls along the mask's rows; add axes=mirrored if its first column is "
                         "on the right, or axes=plain");
    if (mirrored) {
        mirror(matrix);
        header->axes = AXES_MIRRORED;
    }
    return true;
}
