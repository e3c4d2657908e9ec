/*
 * Padding is a plateau on the pupil's rim. Coarsely quantised heights have plateaus too, but
 * theirs end in another small terrace, where padding ends in a cliff or in real texture.
 */
#include "optics/padding.h"

enum { SAMPLED_ROWS = 24, LEAST_PLATEAUS = 4, TEXTURE_PIXELS = 8 };

struct rim_pixel {
    struct position at;
    int far_column; /* the other end of the pupil's row */
    float value;
};

/* Whether a neighbour in the row and one in the column both equal the pixel. */
static bool on_plateau(const struct frame *frame, int row, int column)
{
    const float *here = frame_row(frame, row) + column;
    return ((column > 0 && here[-1] == *here) || (column + 1 < frame->width && here[1] == *here)) &&
           ((row > 0 && frame_row(frame, row - 1)[column] == *here) ||
            (row + 1 < frame->height && frame_row(frame, row + 1)[column] == *here));
}

/* Walks inward to the plateau's end: 1 for padding, -1 for a terrace, 0 when it never ends. */
static int judge_edge(const struct frame *frame, struct rim_pixel rim)
{
    int step = rim.at.column < rim.far_column ? 1 : -1;
    int changes = 0, edge = 0;
    float previous = rim.value, cliff = 0;
    for (int column = rim.at.column; column != rim.far_column; column += step) {
        float pixel = frame_row(frame, rim.at.row)[column];
        if (!pixel_has_data(pixel, frame->marker))
            continue;
        float rise = fabsf(pixel - previous);
        previous = pixel;
        if (rise == 0)
            continue;
        if (++changes == 1) {
            cliff = rise;
            edge = column;
        } else if (changes == 2 && cliff > 3.5F * rise) {
            return 1;
        } else if (changes == TEXTURE_PIXELS) {
            return (column - edge) * step < TEXTURE_PIXELS ? 1 : -1;
        }
    }
    return changes ? -1 : 0;
}

static int last_row_of(const struct pupil *pupil)
{
    int row = pupil->mask->height - 1;
    while (bitmask_extent(pupil->mask, row).last < 0)
        row--;
    return row;
}

bool padding_find(const struct frame *frame, const struct pupil *pupil, struct position *found)
{
    struct rim_pixel plateaus[2 * SAMPLED_ROWS];
    int count = 0, sampled = 0;
    int rows = last_row_of(pupil) - pupil->first_row, steps = min_int(SAMPLED_ROWS - 1, rows);
    for (int i = 0; steps > 0 && i <= steps; i++) {
        int row = pupil->first_row + rows * i / steps;
        struct span ends = bitmask_extent(pupil->mask, row);
        if (ends.first >= ends.last)
            continue;
        sampled += 2;
        if (on_plateau(frame, row, ends.first))
            plateaus[count++] =
                (struct rim_pixel){{row, ends.first}, ends.last, frame_row(frame, row)[ends.first]};
        if (on_plateau(frame, row, ends.last))
            plateaus[count++] =
                (struct rim_pixel){{row, ends.last}, ends.first, frame_row(frame, row)[ends.last]};
    }

    int most = 0;
    float value = 0;
    for (int i = 0; i < count; i++) {
        int equal = 0;
        for (int j = i; j < count; j++)
            equal += plateaus[j].value == plateaus[i].value;
        if (equal > most) {
            most = equal;
            value = plateaus[i].value;
            *found = plateaus[i].at;
        }
    }
    if (most < LEAST_PLATEAUS)
        return false;
    int verdict = 0;
    for (int i = 0; i < count; i++)
        if (plateaus[i].value == value)
            verdict += judge_edge(frame, plateaus[i]);
    /* A small part can lie between the sampled rows, so that no plateau was seen to end. */
    return verdict > 0 || (verdict == 0 && 10 * most >= 9 * sampled);
}
