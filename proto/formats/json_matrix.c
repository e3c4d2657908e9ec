/* A JSON array of rows. jansson would take tens of bytes a number, and refuses Python's NaN. */
#include "proto/formats/json_matrix.h"

#include "proto/formats/format.h"

bool take_mark(struct slice *rest, char mark)
{
    while (rest->at < rest->end && is_blank(*rest->at))
        rest->at++;
    bool found = rest->at < rest->end && *rest->at == mark;
    rest->at += found;
    return found;
}

/* JSON has none, but people add them. */
static bool take_comment(struct slice *rest)
{
    struct slice line;
    take_mark(rest, ' ');
    if (!take_prefix(rest, "/*"))
        return (take_prefix(rest, "//") || take_prefix(rest, "#")) && take_line(rest, &line);
    const char *end = memmem(rest->at, slice_size(*rest), "*/", 2);
    rest->at = end ? end + 2 : rest->end;
    return true;
}

static void skip_comments(struct slice *rest)
{
    while (take_comment(rest))
        continue;
}

/* As a script's "z = ". */
static void skip_assignment(struct slice *rest)
{
    struct slice unread = *rest, name;
    if (take_until(&unread, "=[{\r\n", &name) && take_mark(&unread, '='))
        *rest = unread;
}

/* Rows that are written as MATLAB's are, with no comma at their ends, are a table's. */
static bool is_flat(struct slice after_bracket)
{
    struct slice rest = slice_trim(after_bracket, BLANKS), line = rest;
    take_line(&rest, &line);
    line = slice_trim(line, BLANKS);
    return take_number(&line, '.', &(double){0}) && take_mark(&line, ',') &&
           is_one_of(line.end[-1], ",]");
}

/* Also takes what is only like JSON, since that is no table either. A title may have brackets. */
static bool recognises(struct slice text)
{
    struct slice rest = slice_trim(text, ";" BLANKS);
    bool is_object = take_mark(&text, '{');
    if ((is_object || take_mark(&text, '[')) && take_mark(&text, is_object ? '"' : '['))
        return true;
    skip_comments(&rest);
    skip_assignment(&rest);
    if (take_mark(&rest, '{'))
        return rest.end[-1] == '}';
    if (!take_mark(&rest, '[') || rest.end[-1] != ']')
        return false;
    skip_comments(&rest);
    return take_mark(&rest, '[') || take_mark(&rest, '{') || is_flat(rest);
}

bool take_height(struct slice *rest, double *height)
{
    struct slice word;
    take_mark(rest, ' ');
    if (take_number(rest, '.', height))
        return true;
    *height = NAN;
    return take_until(rest, ",]" BLANKS, &word) && means_no_data(slice_trim(word, "\""));
}

size_t count_of(struct slice text, char mark)
{
    size_t count = 0;
    for (; text.at < text.end; text.at++)
        count += *text.at == mark;
    return count;
}

static bool take_rows(struct slice *rest, const struct samples *samples, double *heights, int *row)
{
    take_mark(rest, '[');
    for (*row = 0; *row < samples->height; ++*row) {
        if (!take_mark(rest, '['))
            return false;
        for (int left = samples->width - 1; left >= 0; left--)
            if (!take_height(rest, heights++) || !take_mark(rest, left ? ',' : ']'))
                return false;
        if (!take_mark(rest, *row + 1 < samples->height ? ',' : ']'))
            return false;
    }
    return slice_size(slice_trim(*rest, BLANKS)) == 0;
}

static bool read_array(struct reader *reader, struct slice whole, struct header *header,
                       struct error *err)
{
    struct slice rest = whole, first;
    take_until(&rest, "]", &first);
    if (count_of(first, '[') != 2)
        return error_set(err, ERR_BAD_SHAPE,
                         "the JSON array has %s than 2 dimensions; it must be an array of rows",
                         count_of(first, '[') < 2 ? "fewer" : "more");
    if (count_of(first, ',') == 0 && take_mark(&first, '[') && take_mark(&first, '[') &&
        take_numbers(&first, 2, (double[2]){0}) == 2)
        return error_set(err, ERR_DAMAGED_FRAME,
                         "the array has no commas, as when NumPy prints one; use numpy.save");
    double *heights =
        header_take_rows(header, reader, (double)count_of(first, ',') + 1,
                         (double)count_of(whole, '[') - 1, slice_size(whole) / 2, err);
    int row;
    rest = whole;
    return heights &&
           (take_rows(&rest, &header->samples, heights, &row) ||
            error_set(err, ERR_DAMAGED_FRAME,
                      "the JSON is truncated or damaged in row %d, before \"%.*s\"; each row needs "
                      "%d numbers or nulls, as the first has",
                      min_int(row + 1, header->samples.height), QUOTE(rest),
                      header->samples.width));
}

/* Where the first comment begins, or NULL. A spreadsheet's #N/A is none. */
static const char *find_comment(struct slice text)
{
    for (const char *first = slice_trim(text, BLANKS).at; text.at < text.end; text.at++) {
        struct slice rest = text;
        if (take_prefix(&rest, "//") || take_prefix(&rest, "/*") ||
            (take_prefix(&rest, "#") && (text.at == first || !take_prefix(&rest, "N"))))
            return text.at;
    }
    return NULL;
}

static bool read_file(struct reader *reader, struct bytes bytes, struct header *header,
                      struct error *err)
{
    struct slice whole = bytes_text(bytes), rest = whole, start = whole;
    skip_comments(&rest);
    bool is_array = take_mark(&rest, '[');
    if (!is_array || take_mark(&rest, '{'))
        return error_set(err, ERR_UNKNOWN_FORMAT,
                         "the body %s; a frame in JSON is a bare array of rows, or 4Sight Focus's "
                         "reply as it came, and its options go in the query",
                         is_array                ? "is a JSON array of objects"
                         : take_mark(&rest, '{') ? "is a JSON object"
                                                 : "has a name before its brackets");
    if (take_mark(&start, '[') && read_array(reader, whole, header, err))
        return true;
    const char *comment = find_comment(whole);
    if (comment)
        error_format(err, ERR_DAMAGED_FRAME,
                     "line %zu has a comment, which JSON does not allow; take it out",
                     line_number(whole, comment));
    return false;
}

const struct format format_json = {"json", .recognises = recognises, read_file};
