#include "optics/metrics/curves.h"

#include <stdlib.h>

struct curve *curve_new(struct curve shape, struct error *err)
{
    struct curve *curve = alloc_zeroed(sizeof *curve + sizeof *curve->rows * shape.row_count, err);
    if (curve)
        *curve = shape;
    return curve;
}

static bool check_place(const struct frame *map, struct place at, struct error *err)
{
    return (at.column >= 0 && at.column <= map->width - 1 && at.row >= 0 &&
            at.row <= map->height - 1) ||
           error_set(
               err, ERR_BAD_OPTION,
               "(%g, %g) is off the map, whose columns run from 0 to %d and rows from 0 to %d",
               at.column, at.row, map->width - 1, map->height - 1);
}

/* A line is the projection of a map on to one row. *line is in the host's memory. */
static bool read_line(const struct workspace *ws, const struct frame *map, struct place from,
                      struct place step, int count, struct frame *line, struct error *err)
{
    struct patch image = image_in(map), row;
    if (!image_alloc(ws, count, 1, &row, err))
        return false;
    ws->image->project(
        ws, &image,
        &(struct projection){{{step.column, 0, from.column}, {step.row, 0, from.row}, {0, 0, 1}}},
        &row);
    *line = patch_frame(&row);
    return ws->image->fetch(ws, line, err);
}

struct curve *curve_profile(const struct workspace *ws, const struct frame *map, struct place from,
                            struct place to, double pixel_mm, double aspect, struct error *err)
{
    if (!check_place(map, from, err) || !check_place(map, to, err))
        return NULL;
    double across = to.column - from.column, down = to.row - from.row;
    int steps = (int)ceil(hypot(across, down) - WARP_SNAP_PX);
    double parts = max_int(steps, 1);
    struct frame line;
    if (!read_line(ws, map, from, (struct place){across / parts, down / parts}, steps + 1, &line,
                   err))
        return NULL;
    struct curve *curve = curve_new((struct curve){{{"column", false},
                                                    {"row", false},
                                                    {"distance_px", false},
                                                    {"distance_mm", false},
                                                    {"value", true}},
                                                   5,
                                                   steps + 1},
                                    err);
    for (int i = 0; curve && i <= steps; i++) {
        double *row = curve->rows[i];
        row[0] = from.column + across * i / parts;
        row[1] = from.row + down * i / parts;
        row[2] = hypot(across, down * aspect) * i / parts;
        row[3] = row[2] * pixel_mm;
        row[4] = map->offset_nm + map->scale_nm * line.pixels[i];
    }
    return curve;
}

struct curve *curve_histogram(const struct workspace *ws, const struct frame *map, int bins,
                              struct error *err)
{
    struct extremes ends;
    if (!ws->image->reduce(ws, map, &(struct patch){&(float){0}, {0, 0, 1, 1}}, &ends, err))
        return NULL;
    double one = map->scale_nm * ends.low, other = map->scale_nm * ends.high,
           low = fmin(one, other), high = fmax(one, other);
    if (!isfinite(high - low)) {
        error_set(err, ERR_TOO_LARGE,
                  "the map's values pass the range of float32; check unit and pixel_mm");
        return NULL;
    }
    bins = high > low ? bins : 1;
    struct even_bins even = {map->scale_nm, low, (high - low) / bins, bins};
    struct patch image = image_in(map);
    unsigned counts[LOG_HISTOGRAM_BINS];
    if (!ws->image->histogram(ws, &image, &even, counts, err))
        return NULL;
    struct curve *curve =
        curve_new((struct curve){{{"from", true}, {"to", true}, {"pixels", false}}, 3, bins}, err);
    for (int bin = 0; curve && bin < bins; bin++) {
        curve->rows[bin][0] = map->offset_nm + (low + bin * even.width);
        curve->rows[bin][1] = map->offset_nm + (low + (bin + 1) * even.width);
        curve->rows[bin][2] = counts[bin];
    }
    return curve;
}

struct curve *curve_radial_psd(const struct workspace *ws, const struct spectrum *spectrum,
                               struct error *err)
{
    const double *step = spectrum->step, width = fmax(step[0], step[1]);
    double highest = fmin(step[0] * spectrum->size.width, step[1] * spectrum->size.height) / 2;
    int count = (int)(highest / width + 1e-9);
    double *edges = malloc(sizeof *edges * (count + 1));
    struct ring *rings = malloc(sizeof *rings * count);
    bool ok = (edges && rings) || error_no_memory(err);
    for (int i = 0; ok && i <= count; i++)
        edges[i] = (i + 0.5) * width;
    struct curve shape = {
        {{"frequency_per_mm", false}, {"period_mm", false}, {"value", true}, {"rms_nm", false}},
        4,
        count};
    struct curve *curve = ok && ws->image->sum_rings(ws, spectrum, edges, count, rings, err)
                              ? curve_new(shape, err)
                              : NULL;
    for (int i = 0; curve && i < count; i++) {
        double *row = curve->rows[i];
        row[0] = (i + 1) * width;
        row[1] = 1 / row[0];
        row[2] = rings[i].sum / rings[i].count;
        row[3] = sqrt(rings[i].sum * step[0] * step[1]);
    }
    free(edges);
    free(rings);
    return curve;
}
