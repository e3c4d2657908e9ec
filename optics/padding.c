/*
 * Padding is a plateau on the pupil's rim. Coarsely quantised heights have plateaus too, but
 * theirs end in another small terrace, where padding ends in a cliff or in real texture.
 */
#include "optics/padding.h"

enum { LEAST_PLATEAUS = 4, TEXTURE_PIXELS = 8 };

static void add_line(struct rim *rim, struct position first, struct position step, int length)
{
    if (length <= 0)
        return;
    struct position last = {first.row + length * step.row, first.column + length * step.column};
    rim->pixels[rim->count++] = (struct rim_pixel){first, step, length};
    rim->pixels[rim->count++] = (struct rim_pixel){last, {-step.row, -step.column}, length};
}

static int spaced(struct span span, int i, int lines)
{
    return span.first + (span.last - span.first) * i / max_int(lines - 1, 1);
}

void rim_sample(const struct bitmask *mask, struct rim *rim)
{
    struct span rows = {mask->height, -1}, columns = {mask->width, -1};
    for (int row = 0; row < mask->height; row++) {
        struct span extent = bitmask_extent(mask, row);
        if (extent.first > extent.last)
            continue;
        rows = (struct span){min_int(rows.first, row), row};
        columns =
            (struct span){min_int(columns.first, extent.first), max_int(columns.last, extent.last)};
    }
    rim->count = 0;
    for (int i = 0, lines = min_int(RIM_LINES, span_length(rows)); i < lines; i++) {
        int row = spaced(rows, i, lines);
        struct span ends = bitmask_extent(mask, row);
        add_line(rim, (struct position){row, ends.first}, (struct position){0, 1},
                 ends.last - ends.first);
    }
    for (int i = 0, lines = min_int(RIM_LINES, span_length(columns)); i < lines; i++) {
        int column = spaced(columns, i, lines);
        struct span ends = rows;
        while (ends.first < ends.last && !bit_at(bitmask_row(mask, ends.first), column))
            ends.first++;
        while (ends.first < ends.last && !bit_at(bitmask_row(mask, ends.last), column))
            ends.last--;
        add_line(rim, (struct position){ends.first, column}, (struct position){1, 0},
                 ends.last - ends.first);
    }
}

/* NaN off the frame. */
static float pixel_at(const struct frame *frame, struct position from, struct position step,
                      int steps)
{
    int row = from.row + steps * step.row, column = from.column + steps * step.column;
    bool inside = row >= 0 && row < frame->height && column >= 0 && column < frame->width;
    return inside ? frame_row(frame, row)[column] : NAN;
}

static bool level_along(const struct frame *frame, struct position at, struct position step)
{
    float here = pixel_at(frame, at, step, 0);
    return pixel_at(frame, at, step, 1) == here || pixel_at(frame, at, step, -1) == here;
}

/* Walks inward to the plateau's end: 1 for padding, -1 for a terrace, 0 when it never ends. */
static int judge_edge(const struct frame *frame, const struct rim_pixel *rim)
{
    int changes = 0, edge = 0;
    float previous = pixel_at(frame, rim->at, rim->inward, 0), cliff = 0;
    for (int i = 1; i <= rim->length; i++) {
        float pixel = pixel_at(frame, rim->at, rim->inward, i);
        if (!pixel_has_data(pixel, frame->marker) || pixel == previous)
            continue;
        float rise = fabsf(pixel - previous);
        previous = pixel;
        if (++changes == 1) {
            cliff = rise;
            edge = i;
        } else if (changes == 2 && cliff > 3.5F * rise) {
            return 1;
        } else if (changes == TEXTURE_PIXELS) {
            /* A line one pixel thick, with no cliff, is only a contour of a tilt. */
            return i - edge < TEXTURE_PIXELS && level_along(frame, rim->at, rim->inward) ? 1 : -1;
        }
    }
    return changes ? -1 : 0;
}

bool padding_find(const struct frame *frame, const struct rim *rim, struct position *found)
{
    const struct rim_pixel *plateaus[COUNT_OF(rim->pixels)];
    float values[COUNT_OF(rim->pixels)];
    int count = 0;
    for (const struct rim_pixel *pixel = rim->pixels; pixel < rim->pixels + rim->count; pixel++)
        if (level_along(frame, pixel->at,
                        (struct position){pixel->inward.column, pixel->inward.row})) {
            values[count] = pixel_at(frame, pixel->at, pixel->inward, 0);
            plateaus[count++] = pixel;
        }

    int most = 0, commonest = 0;
    for (int i = 0; i < count; i++) {
        int equal = 0;
        for (int j = i; j < count; j++)
            equal += values[j] == values[i];
        if (equal > most) {
            most = equal;
            commonest = i;
        }
    }
    if (most < LEAST_PLATEAUS)
        return false;
    int verdict = 0;
    for (int i = 0; i < count; i++)
        if (values[i] == values[commonest])
            verdict += judge_edge(frame, plateaus[i]);
    *found = plateaus[commonest]->at;
    /* A small part can lie between the sampled lines, so that no plateau was seen to end. */
    return verdict > 0 || (verdict == 0 && 10 * most >= 9 * rim->count);
}
