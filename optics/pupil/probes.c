#include "optics/pupil/probes.h"

#include "optics/backend/mask.h"

static void add_line(struct edge_samples *edge, struct position first, struct position step,
                     int length)
{
    if (length <= 0)
        return;
    struct position last = {first.row + length * step.row, first.column + length * step.column};
    edge->pixels[edge->count++] = (struct edge_pixel){first, step};
    edge->pixels[edge->count++] = (struct edge_pixel){last, {-step.row, -step.column}};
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

bool edge_sample(const struct workspace *ws, struct mask *mask, struct edge_samples *edge,
                 struct error *err)
{
    if (!mask_measure(ws, mask, err))
        return false;
    const struct span *extents = mask->extents;
    struct bounds bounds = mask->bounds;
    struct span rows = bounds.rows;
    edge->count = 0;
    for (int i = 0, lines = min_int(EDGE_LINES, span_length(rows)); i < lines; i++) {
        int row = spaced(rows, i, lines);
        add_line(edge, (struct position){row, extents[row].first}, (struct position){0, 1},
                 extents[row].last - extents[row].first);
    }
    int lines = min_int(EDGE_LINES, span_length(bounds.columns));
    int columns[EDGE_LINES], tops[EDGE_LINES], bottoms[EDGE_LINES];
    for (int i = 0; i < lines; i++)
        columns[i] = spaced(bounds.columns, i, lines);
    first_reached(extents, rows.first, 1, columns, lines, tops);
    first_reached(extents, rows.last, -1, columns, lines, bottoms);
    _Static_assert(2 * EDGE_LINES <= MOST_RAYS, "one call traces both ends of each column");
    struct ray rays[2 * EDGE_LINES], *down = rays, *up = rays + lines;
    for (int i = 0; i < lines; i++) {
        down[i] = (struct ray){tops[i], columns[i], 1, 0, max_int(bottoms[i] - tops[i], 0)};
        up[i] = (struct ray){bottoms[i], columns[i], -1, 0, down[i].length};
    }
    if (!mask_trace(ws, mask, rays, 2 * lines, err))
        return false;
    for (int i = 0; i < lines; i++) {
        int top = tops[i] + down[i].length;
        add_line(edge, (struct position){top, columns[i]}, (struct position){1, 0},
                 bottoms[i] - up[i].length - top);
    }
    return true;
}

void edge_of_frame(const struct frame *frame, struct edge_samples *edge)
{
    struct span rows = {0, frame->height - 1}, columns = {0, frame->width - 1};
    edge->count = 0;
    for (int i = 0, lines = min_int(EDGE_LINES, frame->height); i < lines; i++)
        add_line(edge, (struct position){spaced(rows, i, lines), 0}, (struct position){0, 1},
                 columns.last);
    for (int i = 0, lines = min_int(EDGE_LINES, frame->width); i < lines; i++)
        add_line(edge, (struct position){0, spaced(columns, i, lines)}, (struct position){1, 0},
                 rows.last);
}

/* The middle of one of LATTICE_SIDE equal stretches. */
static int lattice_line(struct span span, int index)
{
    return span.first + (span.last - span.first) * (2 * index + 1) / (2 * LATTICE_SIDE);
}

struct position lattice_position(struct bounds bounds, int index)
{
    return (struct position){lattice_line(bounds.rows, index / LATTICE_SIDE),
                             lattice_line(bounds.columns, index % LATTICE_SIDE)};
}

void probes_read(struct probes *probes, const struct frame *frame, const struct edge_samples *edge,
                 struct bounds bounds)
{
    probes->edge = edge;
    probes->bounds = bounds;
    /* Nearly every one misses the cache, so they are all asked for before any is used. */
    for (int i = 0; i < LATTICE_PIXELS + edge->count; i++) {
        struct position at =
            i < LATTICE_PIXELS ? lattice_position(bounds, i) : edge->pixels[i - LATTICE_PIXELS].at;
        __builtin_prefetch(frame_place(frame, at));
    }
    for (int i = 0; i < LATTICE_PIXELS; i++) {
        struct position at = lattice_position(bounds, i);
        probes->lattice[i] = pixel_at(frame, at);
        probes->level[i] = probes->lattice[i] == pixel_along(frame, at, (struct position){0, 1}, 1);
    }
    for (int i = 0; i < edge->count; i++) {
        struct position at = edge->pixels[i].at, inward = edge->pixels[i].inward,
                        along = {inward.column, inward.row};
        float here = pixel_at(frame, at);
        bool level =
            pixel_along(frame, at, along, 1) == here || pixel_along(frame, at, along, -1) == here;
        probes->on_edge[i] = level ? here : NAN;
    }
}
