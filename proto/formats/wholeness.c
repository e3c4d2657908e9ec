#include "proto/formats/wholeness.h"

#include "optics/base/cancel.h"
#include "proto/formats/gzip.h"
#include "proto/formats/input.h"

#include <stdlib.h>

enum {
    LEAST_UNFILLED = 8,  /* zero bytes; text in UTF-16 and small numbers end in fewer */
    MOST_PADDING = 2880, /* zero bytes, which complete the last block of a FITS file */
};

static const struct appearance whole = {.wholeness = LOOKS_WHOLE};

/* The formats that only flatd-decoder may read all state their size. */
static bool decline(struct reader *reader, struct bytes bytes, struct header *header,
                    struct error *err)
{
    (void)reader, (void)bytes, (void)header;
    return error_set(err, ERR_UNKNOWN_FORMAT, "only the decoder reads this format");
}

/* How far the part reaches along each of a map's lines, in the order in which they are stored. */
struct boundary {
    int lines;
    int first[FRAME_MAX_SIDE], last[FRAME_MAX_SIDE];
};

static void boundary_add(struct boundary *boundary, int line, int place)
{
    boundary->first[line] = boundary->last[line] ? boundary->first[line] : place;
    boundary->last[line] = place + 1;
}

static int chord(const struct boundary *boundary, int line)
{
    return boundary->last[line] - boundary->first[line];
}

struct scan {
    struct boundary along, across;
    size_t pixels;
    bool padded_with_zero;
    int zero_lines; /* at the end */
};

/* Of a stack, the last frame. One value in both of the first line's corners is taken for padding.
 */
static void scan_map(const struct header *header, struct scan *scan)
{
    const struct samples *samples = &header->samples;
    const struct sample_info *type = &sample_types[samples->type];
    int length = scan->across.lines = samples->by_columns ? samples->height : samples->width;
    struct sample_rules rules = {{header->marker, NAN}, .no_data_from = header->no_data_from};
    const uint8_t *data = header->data + header_bytes(header) - samples_size(samples);
    double values[FRAME_MAX_SIDE];
    scan->along.lines = samples->by_columns ? samples->width : samples->height;
    for (int line = 0; line < scan->along.lines; line++) {
        type->read(data + type->size * length * line, length, samples->big_endian, values);
        if (line == 0 && values[0] == values[length - 1])
            rules.markers[1] = values[0];
        bool all_zero = true;
        for (int i = 0; i < length; i++) {
            all_zero &= values[i] == 0;
            if (!sample_has_data(values[i], &rules))
                continue;
            boundary_add(&scan->along, line, i);
            boundary_add(&scan->across, i, line);
            scan->pixels++;
        }
        scan->zero_lines = all_zero ? scan->zero_lines + 1 : 0;
    }
    scan->padded_with_zero = rules.markers[1] == 0;
}

enum order { BY_LINES, BY_POINTS, BY_POINTS_BACKWARDS };

/* Whether the part comes to an end of its own. Points may stop within a line, so that the one
 * before it counts too. */
static enum wholeness ending_of(const struct boundary *boundary, enum order order)
{
    int widest = 0, lines = 0, lines_before = 0, lines_after = 0;
    int opening = 0,
        closing = 0; /* the wider of the part's first two chords, and of its last two */
    int last = 0;
    for (int i = 0; i < boundary->lines; i++) {
        int width = chord(boundary, order == BY_POINTS_BACKWARDS ? boundary->lines - 1 - i : i);
        if (width == 0) {
            lines_before += lines == 0;
            lines_after++;
            continue;
        }
        opening = lines++ < 2 ? max_int(opening, width) : opening;
        closing = max_int(last, width);
        widest = max_int(widest, last = width);
        lines_after = 0;
    }
    if (lines == 0)
        return LOOKS_UNSURE;
    /* A circle's chord at a depth of d lines is 2 sqrt(d diameter) at most. */
    bool tapers = 2 * last <= widest && last <= 2 * sqrt(widest) + 1 &&
                  closing <= 2 * sqrt(2 * widest) + 1,
         ends_as_it_began = 3 * closing <= 4 * opening;
    if (tapers || (lines_after > 0 && ends_as_it_began))
        return LOOKS_WHOLE;
    /* Lines with no data may be the gap behind a spider. */
    return lines_after == 0 && 2 * (order == BY_LINES ? last : closing) > widest &&
                   (lines_before > 0 || !ends_as_it_began)
               ? LOOKS_CUT
               : LOOKS_UNSURE;
}

/* Its points may have come in any order, and so it may be cut on any side. */
static struct appearance list_appearance(const struct scan *scan)
{
    enum wholeness worst = LOOKS_WHOLE;
    for (enum order order = BY_POINTS; order <= BY_POINTS_BACKWARDS; order++)
        worst = max_int(worst,
                        max_int(ending_of(&scan->along, order), ending_of(&scan->across, order)));
    return (struct appearance){worst, .why = "its points end in a straight edge across the part"};
}

/* In UTF-16, a zero byte may follow it. */
static bool ends_in_line_break(struct bytes text)
{
    size_t size = filled_size(text);
    return size > 0 && (text.data[size - 1] == '\n' || text.data[size - 1] == '\r');
}

static struct appearance matrix_appearance(struct bytes file, const struct scan *scan)
{
    return (struct appearance){ending_of(&scan->along, BY_LINES),
                               "its last row cuts through the part", scan->across.lines,
                               scan->along.lines, ends_in_line_break(file)};
}

struct appearance appearance_beside(struct appearance seen, int usual_rows)
{
    if (seen.rows == 0)
        return seen;
    if (seen.rows == usual_rows && seen.last_row_ended)
        seen.wholeness = LOOKS_WHOLE;
    else if (seen.rows < usual_rows && seen.wholeness == LOOKS_UNSURE)
        seen.wholeness = LOOKS_CUT,
        seen.why = "it has fewer rows than an earlier table of its width";
    else if (seen.rows < usual_rows)
        seen.wholeness = max_int(seen.wholeness, LOOKS_UNSURE);
    return seen;
}

/* For a binary map whose file ends in zero bytes. */
static struct appearance filling_appearance(const struct scan *scan)
{
    return (struct appearance){scan->padded_with_zero ? ending_of(&scan->along, BY_LINES)
                               : scan->zero_lines > 0 ? LOOKS_CUT
                                                      : LOOKS_UNSURE,
                               .why = "it ends in zeros, as if it were not yet filled"};
}

static size_t count_lines(struct bytes text)
{
    size_t feeds = 0, returns = 0;
    for (size_t i = 0; i < text.size; i++) {
        feeds += text.data[i] == '\n';
        returns += text.data[i] == '\r';
    }
    return feeds > returns ? feeds : returns;
}

static struct appearance map_appearance(struct bytes file, const struct header *header,
                                        bool ends_in_zeros)
{
    bool is_table = strcmp(header->format, format_table.name) == 0;
    if (!is_table && !ends_in_zeros)
        return whole;
    if (is_table && ends_in_zeros)
        return (struct appearance){LOOKS_CUT, .why = "its text ends in zero bytes"};
    if (header->cloud.places)
        return (struct appearance){LOOKS_UNSURE,
                                   .why = "scattered points have no outline to close"};
    struct scan *scan = calloc(1, sizeof *scan);
    if (!scan)
        return (struct appearance){LOOKS_CUT, .why = "memory ran out while it was examined"};
    scan_map(header, scan);
    bool is_list = is_table && scan->pixels > 2 * (size_t)scan->along.lines &&
                   count_lines(file) >= scan->pixels;
    struct appearance seen = is_list    ? list_appearance(scan)
                             : is_table ? matrix_appearance(file, scan)
                                        : filling_appearance(scan);
    free(scan);
    return seen;
}

size_t filled_size(struct bytes file)
{
    while (file.size > 0 && file.data[file.size - 1] == 0)
        file.size--;
    return file.size;
}

static bool ends_in(struct bytes file, const char *mark)
{
    return file.size >= strlen(mark) &&
           memcmp(file.data + file.size - strlen(mark), mark, strlen(mark)) == 0;
}

bool appearance_of(struct reader *reader, struct bytes file, struct input_options options,
                   bool is_frame, struct appearance *seen, struct error *err)
{
    *seen = whole;
    if (is_gzip(file)) /* it ends in its own checksum */
        return true;
    /* Some cameras add notes after the closing mark, so the decoder has the last word. */
    if ((format_matches(&format_png, file) && !ends_in(file, "IEND\xAE\x42\x60\x82")) ||
        (format_matches(&format_jpeg, file) && !ends_in(file, "\xFF\xD9"))) {
        *seen = (struct appearance){LOOKS_UNSURE, .why = "the picture lacks its closing mark"};
        return true;
    }
    struct warnings warnings = {0};
    struct input input;
    size_t zeros = file.size - filled_size(file);
    if (is_frame)
        options.interferogram = INTERFEROGRAM_MOSAIC; /* which is a lone frame of counts */
    *reader = (struct reader){&options, &warnings, reader->room, reader->take, decline};
    bool read = input_describe(reader, file, &input, err);
    *reader = (struct reader){.room = reader->room, .take = reader->take};
    if (read)
        *seen = map_appearance(file, &input.header, zeros >= LEAST_UNFILLED);
    else if (zeros > MOST_PADDING)
        *seen = (struct appearance){LOOKS_UNSURE, .why = "it ends in zeros"};
    /* A reading that was broken off says nothing of the file. */
    return (read || (err->code != ERR_BUSY && err->code != ERR_OUT_OF_MEMORY)) && cancel_check(err);
}
