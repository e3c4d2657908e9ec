/*
 * Padding is a plateau on the pupil's rim. Coarsely quantised heights have plateaus too, but
 * theirs end in another small terrace, where padding ends in a cliff or in real texture.
 */
#include "optics/padding.h"

enum { LEAST_PLATEAUS = 4 };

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

void rim_sample(const struct bitmask *mask, struct bounds bounds, struct rim *rim)
{
    struct span rows = bounds.rows, columns = bounds.columns;
    rim->first = (struct position){rows.first, bitmask_extent(mask, rows.first).first};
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

bool padding_find(const struct rim *rim, const struct glance *glance, struct position *found)
{
    const struct plateau *plateaus = glance->plateaus;
    int most = 0, commonest = 0;
    for (int i = 0; i < rim->count; i++) {
        int equal = 0;
        for (int j = i; !isnan(plateaus[i].value) && j < rim->count; j++)
            equal += plateaus[j].value == plateaus[i].value;
        if (equal > most) {
            most = equal;
            commonest = i;
        }
    }
    if (most < LEAST_PLATEAUS)
        return false;
    int verdict = 0;
    for (int i = 0; i < rim->count; i++)
        if (plateaus[i].value == plateaus[commonest].value)
            verdict += plateaus[i].ending;
    *found = rim->pixels[commonest].at;
    /* A small part can lie between the sampled lines, so that no plateau was seen to end. */
    return verdict > 0 || (verdict == 0 && 10 * most >= 9 * rim->count);
}
