/* A JSON array of rows. jansson would take tens of bytes a number, and refuses Python's NaN. */
#include "proto/formats/format.h"

static bool take_mark(struct slice *rest, char mark)
{
    while (rest->at < rest->end && is_blank(*rest->at))
        rest->at++;
    bool found = rest->at < rest->end && *rest->at == mark;
    rest->at += found;
    return found;
}

static bool recognises(struct slice text)
{
    bool is_object = take_mark(&text, '{');
    return (is_object || take_mark(&text, '[')) && take_mark(&text, is_object ? '"' : '[');
}

static bool take_height(struct slice *rest, double *height)
{
    struct slice word;
    take_mark(rest, ' ');
    if (take_number(rest, '.', height))
        return true;
    *height = NAN;
    return take_until(rest, ",]" BLANKS, &word) && means_no_data(slice_trim(word, "\""));
}

static size_t count_of(struct slice text, char mark)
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

static bool read_file(struct reader *reader, struct bytes bytes, struct header *header,
                      struct error *err)
{
    struct slice whole = bytes_text(bytes), rest = whole, first;
    if (take_mark(&rest, '{'))
        return error_set(err, ERR_UNKNOWN_FORMAT,
                         "the body is a JSON object; a frame in JSON is a bare array of rows, and "
                         "its options go in the query");
    take_until(&rest, "]", &first);
    if (count_of(first, '[') != 2)
        return error_set(err, ERR_BAD_SHAPE, "the JSON array has more than 2 dimensions");
    double *heights = header_take_rows(header, reader, (double)count_of(first, ',') + 1,
                                       (double)count_of(whole, '[') - 1, bytes.size / 2, err);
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

const struct format format_json = {"json", .recognises = recognises, read_file};
