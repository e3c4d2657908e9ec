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

/*
 * For each of some rising columns, the first row from `row` on, by `step`, at which the rows so far
 * reach over it. No earlier row can have it, so the mask itself is hardly read.
 */
static void first_reached(const struct span *extents, int row, int step, const int *columns,
                          int count, int *rows)
{
    int right = 0;
    while (right < count && columns[right] < extents[row].first)
        right++;
    for (int left = right - 1; left >= 0 || right < count; row += step) {
        struct span extent = extents[row];
        while (left >= 0 && extent.last >= 0 && extent.first <= columns[left])
            rows[left--] = row;
        while (right < count && extent.last >= columns[right])
            rows[right++] = row;
    }
}

void rim_sample(const struct bitmask *mask, const struct span *extents, struct bounds bounds,
                struct rim *rim)
{
    struct span rows = bounds.rows;
    rim->first = (struct position){rows.first, extents[rows.first].first};
    rim->count = 0;
    for (int i = 0, lines = min_int(RIM_LINES, span_length(rows)); i < lines; i++) {
        int row = spaced(rows, i, lines);
        add_line(rim, (struct position){row, extents[row].first}, (struct position){0, 1},
                 extents[row].last - extents[row].first);
    }
    int lines = min_int(RIM_LINES, span_length(bounds.columns));
    int columns[RIM_LINES], tops[RIM_LINES], bottoms[RIM_LINES];
    for (int i = 0; i < lines; i++)
        columns[i] = spaced(bounds.columns, i, lines);
    first_reached(extents, rows.first, 1, columns, lines, tops);
    first_reached(extents, rows.last, -1, columns, lines, bottoms);
    for (int i = 0; i < lines; i++) {
        struct span ends = {tops[i], bottoms[i]};
        while (ends.first < ends.last && !bit_at(bitmask_row(mask, ends.first), columns[i]))
            ends.first++;
        while (ends.first < ends.last && !bit_at(bitmask_row(mask, ends.last), columns[i]))
            ends.last--;
        add_line(rim, (struct position){ends.first, columns[i]}, (struct position){1, 0},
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
