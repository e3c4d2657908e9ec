/* Cells that are not numbers as the rest of their table writes them, and what is wrong with each.
 */
#include "proto/formats/table/table.h"
#include "proto/formats/table/words.h"
#include "proto/options/option.h"

static char other_mark(char decimal)
{
    return decimal == '.' ? ',' : '.';
}

static const char *name_of(char mark)
{
    return mark == ',' ? "comma" : "point";
}

static bool refuse_mixture(const struct table *table, struct slice cell, struct error *err)
{
    return error_set(err, ERR_DAMAGED_FRAME,
                     "line %zu has \"%.*s\", with a decimal %s, and the table is read with a "
                     "decimal %s; save all of its numbers in one way",
                     line_number(table->whole, cell.at), QUOTE(cell),
                     name_of(other_mark(table->decimal)), name_of(table->decimal));
}

bool table_refuse_cell(const struct table *table, struct slice cell, int column, struct error *err)
{
    if (cell_value(cell, other_mark(table->decimal), &(double){0}))
        return refuse_mixture(table, cell, err);
    return error_set(err, ERR_DAMAGED_FRAME,
                     "line %zu, cell %d, has \"%.*s\", which is not a number%s",
                     line_number(table->whole, cell.at), column + 1, QUOTE(cell),
                     column == 0 ? "; leave out a column of labels with skip_columns=1" : "");
}

/* In "1 199,147" the space parts the thousands, so the comma cannot. In "199,147" it may. */
void grouping_add(struct grouping *grouping, struct slice cell, char decimal)
{
    const char *mark = memchr(cell.at, other_mark(decimal), slice_size(cell));
    if (!mark || !is_digit(cell.end[-1]) || slice_has(cell, '#'))
        return;
    struct slice after = {mark + 1, cell.end}, digits = cell;
    take_prefix(&digits, "\u2212");
    if (!groups_thousands(digits, *mark))
        grouping->mixed = grouping->mixed.at ? grouping->mixed : cell;
    else if (slice_has(after, *mark) || slice_has(after, decimal))
        grouping->is_proven = true;
    else if (!grouping->unsure.at)
        grouping->unsure = cell;
}

bool table_check_grouping(const struct table *table, const struct grouping *grouping,
                          const struct input_options *options, struct error *err)
{
    struct slice unsure = grouping->unsure;
    if (options->recorded)
        return true;
    if (grouping->mixed.at)
        return refuse_mixture(table, grouping->mixed, err);
    return !unsure.at || grouping->is_proven || options->decimal != OPTION_UNSET ||
           error_set(err, ERR_AMBIGUOUS,
                     "line %zu has \"%.*s\" among numbers with a decimal %s; save all of them in "
                     "one way, or if its %s stands between thousands, add decimal=%s",
                     line_number(table->whole, unsure.at), QUOTE(unsure), name_of(table->decimal),
                     name_of(other_mark(table->decimal)), name_of(table->decimal));
}

/* The first number that has a unit, in a line of three or more and no other words; else no start.
 */
static struct slice number_with_unit(struct slice line)
{
    struct slice found = {0};
    int numbers = 0;
    for (struct token previous = {0}, token; (token = token_take(&line)).kind != TOKEN_END;
         previous = token) {
        numbers += token.kind == TOKEN_NUMBER;
        if (token.kind != TOKEN_WORD || means_no_data(token.text))
            continue;
        if (previous.kind != TOKEN_NUMBER || !unit_spelt(token.text).name)
            return (struct slice){0};
        found = found.at ? found : (struct slice){previous.text.at, token.text.end};
    }
    return numbers >= 3 ? found : (struct slice){0};
}

void table_explain_units(const struct table *table, struct error *err)
{
    bool has_numbers = err->code != ERR_UNKNOWN_FORMAT;
    struct slice rest = has_numbers ? table->body : table->whole, line;
    if (has_numbers && err->code != ERR_DAMAGED_FRAME && err->code != ERR_BAD_SHAPE)
        return;
    while (take_line(&rest, &line)) {
        struct slice cell = is_comment(line) ? (struct slice){0} : number_with_unit(line);
        if (cell.at) {
            error_format(err, ERR_DAMAGED_FRAME,
                         "line %zu has a unit among its numbers, in \"%.*s\"; take it out, and "
                         "name the unit once, in a title or with the option unit",
                         line_number(table->whole, cell.at), QUOTE(cell));
            return;
        }
    }
}
