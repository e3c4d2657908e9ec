#include "proto/formats/table/cells.h"

#include "optics/map/frame.h"

#include <limits.h>

#define MARKS ",;|\"" BLANKS

/* Two words that are one cell. */
static void join_no_data(struct slice *rest, struct slice *word)
{
    if (slice_size(*word) == 2 && (*word->at | ' ') == 'n' && take_prefix(rest, " data"))
        word->end = rest->at;
}

static bool take_token(struct slice *rest, struct slice *token)
{
    while (rest->at < rest->end && is_one_of(*rest->at, MARKS))
        rest->at++;
    bool found = take_until(rest, MARKS, token);
    join_no_data(rest, token);
    return found;
}

static enum line_kind kind_of_tokens(struct slice line)
{
    size_t values = 0, words = 0;
    bool leads = false;
    for (struct slice token; take_token(&line, &token);) {
        double value;
        bool is_value = cell_value(token, '.', &value);
        leads = values + words == 0 ? is_value : leads;
        values += is_value;
        words += !is_value;
    }
    if (words == 0)
        return values ? LINE_NUMBERS : LINE_EMPTY;
    return (leads && values > words) || (values >= FRAME_MIN_SIDE - 1 && values > 3 * words)
               ? LINE_NUMBERS
               : LINE_WORDS;
}

/* A spreadsheet's #DIV/0! or #### is a cell, in any language, if cells follow it. */
bool is_comment(struct slice line)
{
    struct slice first, text = slice_trim(line, " \t\"");
    if (take_prefix(&text, "//"))
        return true;
    if (!take_until(&text, MARKS, &first) || !is_one_of(*first.at, "#%!") || means_no_data(first))
        return false;
    bool like_error =
        slice_size(first) > 2 && *first.at == '#' && (is_letter(first.at[1]) || first.at[1] == '#');
    return !like_error || text.at == text.end || kind_of_tokens(text) == LINE_WORDS;
}

enum line_kind line_kind(struct slice line)
{
    return is_comment(line) ? LINE_WORDS : kind_of_tokens(line);
}

/* A decimal comma comes at most once between two blanks, and blanks may stand between thousands. */
char separator_of(struct slice numbers)
{
    struct slice rest = numbers, token;
    size_t spaces = 0, commas = 0, inner_tabs = 0, outer_tabs = 0;
    for (const char *mark = ";|"; *mark; mark++)
        if (slice_has(numbers, *mark))
            return *mark;
    for (const char *gap = rest.at; gap < numbers.end; gap = rest.at) {
        bool inner = take_token(&rest, &token) && gap > numbers.at;
        struct slice between = {gap, token.at};
        if (slice_has(between, ','))
            commas++;
        else if (slice_has(between, '\t'))
            ++*(inner ? &inner_tabs : &outer_tabs);
        else
            spaces += inner;
    }
    if (inner_tabs || (outer_tabs && !spaces && commas <= 1))
        return '\t';
    return (char)(commas > spaces + (spaces > 0) ? ',' : BY_BLANKS);
}

static struct slice bare(struct slice cell)
{
    while (cell.at < cell.end && (is_blank(*cell.at) || *cell.at == '"'))
        cell.at++;
    while (cell.at < cell.end && (is_blank(cell.end[-1]) || cell.end[-1] == '"'))
        cell.end--;
    return cell;
}

bool take_cell(struct slice *line, char separator, struct slice *cell)
{
    if (!line->at)
        return false;
    if (separator == BY_BLANKS) {
        bool found = take_word(line, cell);
        join_no_data(line, cell);
        *cell = bare(*cell);
        return found;
    }
    struct slice rest = *line, quoted;
    while (rest.at < rest.end && *rest.at == ' ')
        rest.at++;
    if (rest.at < rest.end && *rest.at == '"') {
        rest.at++;
        take_until(&rest, "\"", &quoted);
    }
    const char *end = rest.at < rest.end ? memchr(rest.at, separator, slice_size(rest)) : NULL;
    *cell = bare((struct slice){line->at, end ? end : line->end});
    line->at = end ? end + 1 : NULL;
    return true;
}

bool resembles_row(struct slice line, struct slice row, char separator)
{
    size_t cells = 0, figures = 0;
    struct slice cell, letters;
    for (bool comment = is_comment(line); !comment && take_cell(&line, separator, &cell); cells++) {
        bool worded = cell.at < cell.end && is_letter(*cell.at);
        take_until(&cell, "0123456789", &letters);
        figures += !worded && cell.at < cell.end;
    }
    bool mostly = 2 * figures > cells;
    while (mostly && take_cell(&row, separator, &cell))
        cells--;
    return mostly && cells == 0;
}

bool groups_thousands(struct slice cell, char mark)
{
    const char *at = cell.at + (cell.at < cell.end && is_one_of(*cell.at, "+-"));
    if (at == cell.end || *at == '0')
        return false;
    for (int groups = 0;; groups++) {
        const char *start = at;
        while (at < cell.end && is_digit(*at))
            at++;
        if (at == start || at - start > 3 || (groups > 0 && at - start < 3))
            return false;
        if (at == cell.end || *at != mark)
            return groups > 0 && (at == cell.end || is_one_of(*at, ".,"));
        at++;
    }
}

bool cell_value(struct slice cell, char decimal, double *value)
{
    if (slice_number(cell, decimal, value))
        return true;
    *value = NAN;
    if (cell.at == cell.end || means_no_data(cell))
        return true;
    char plain[64], *to = plain, group = decimal == '.' ? ',' : '.';
    if (slice_size(cell) >= sizeof plain)
        return false;
    /* Typography's minus; and hard spaces, thin ones and apostrophes between thousands. */
    while (cell.at < cell.end)
        if (take_prefix(&cell, "\u2212"))
            *to++ = '-';
        else if (take_prefix(&cell, HARD_SPACE) || take_prefix(&cell, "\u202F"))
            *to++ = group;
        else
            *to++ = (char)(is_one_of(*cell.at, " '") ? group : *cell.at), cell.at++;
    cell = (struct slice){plain, to};
    to = plain;
    for (bool grouped = groups_thousands(cell, group); cell.at < cell.end; cell.at++) {
        grouped = grouped && *cell.at != decimal;
        *to = *cell.at;
        to += !grouped || *cell.at != group;
    }
    return slice_number((struct slice){plain, to}, decimal, value);
}

VECTORISED bool row_measure_quickly(struct slice line, char separator, struct row_shape *row)
{
    const char mark[] = {separator, '\0'};
    struct slice full = slice_trim(line, separator == BY_BLANKS ? BLANKS : mark);
    if (full.at == full.end || slice_size(line) > UINT_MAX || *full.at == '"' ||
        is_blank(*full.at) || is_blank(full.end[-1]))
        return false;
    unsigned marks = 0, doubled = 0, odd = 0;
    for (size_t i = 1; i < slice_size(full); i++) {
        unsigned char c = full.at[i], before = full.at[i - 1], own = separator,
                      space = before == ' ';
        marks += c == own;
        doubled += (c == own) & (before == own);
        /* A space may follow a separator. After one, D begins the second half of "No Data". */
        odd += (c == '"') | ((c < ' ') & (c != own)) | ((c == ' ') & (c != own) & (before != own)) |
               (space & (((c | ' ') == 'd') | ((c == own) & (c != ' '))));
    }
    size_t before = full.at - line.at, after = line.end - full.end;
    *row = separator == BY_BLANKS
               ? (struct row_shape){marks - doubled + 1, 0, marks - doubled + 1, false}
               : (struct row_shape){before + marks + 1 + after, before, before + marks + 1,
                                    doubled > 0};
    return odd == 0;
}

int take_plain_cells(struct slice *line, char separator, char decimal, int most, double *values)
{
    int count = 0;
    for (struct slice rest = *line; rest.at && count < most; line->at = ++rest.at, count++) {
        while (rest.at < rest.end && *rest.at == ' ')
            rest.at++;
        values[count] = NAN;
        if (slice_size(rest) > 3 && (*rest.at | ' ') == 'n' &&
            means_no_data((struct slice){rest.at, rest.at + 3}))
            rest.at += 3;
        else if (rest.at < rest.end && *rest.at != separator)
            take_number(&rest, decimal, &values[count]);
        if (rest.at == rest.end || *rest.at != separator)
            break;
    }
    return count;
}

bool cell_is_value(struct slice cell)
{
    double value;
    return cell_value(cell, '.', &value) || cell_value(cell, ',', &value);
}
