#include "optics/inspect/curves.h"

#include <stdlib.h>

static struct curve *curve_new(struct curve shape, struct error *err)
{
    struct curve *curve = calloc(1, sizeof *curve + sizeof *curve->rows * shape.row_count);
    if (curve)
        *curve = shape;
    else
        error_no_memory(err);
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

struct curve *curve_profile(const struct frame *map, struct place from, struct place to,
                            double pixel_mm, double aspect, struct error *err)
{
    if (!check_place(map, from, err) || !check_place(map, to, err))
        return NULL;
    double across = to.column - from.column, down = to.row - from.row;
    int steps = (int)ceil(hypot(across, down) - WARP_SNAP_PX);
    struct curve *curve = curve_new((struct curve){{{"column", false},
                                                    {"row", false},
                                                    {"distance_px", false},
                                                    {"distance_mm", false},
                                                    {"value", true}},
                                                   5,
                                                   steps + 1},
                                    err);
    struct image image = image_of(map->pixels, (struct extent){map->width, map->height});
    for (int i = 0; curve && i <= steps; i++) {
        double *row = curve->rows[i], parts = max_int(steps, 1);
        row[0] = from.column + across * i / parts;
        row[1] = from.row + down * i / parts;
        row[2] = hypot(across, down * aspect) * i / parts;
        row[3] = row[2] * pixel_mm;
        row[4] =
            map->offset_nm + map->scale_nm * image_between(image, (struct place){row[0], row[1]});
    }
    return curve;
}

struct curve *curve_histogram(const struct frame *map, int bins, struct error *err)
{
    double low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < frame_size(map); i++) {
        double value = map->scale_nm * map->pixels[i];
        low = value < low ? value : low;
        high = value > high ? value : high;
    }
    if (!isfinite(high - low)) {
        error_set(err, ERR_TOO_LARGE,
                  "the map's values pass the range of float32; check unit and pixel_mm");
        return NULL;
    }
    bins = high > low ? bins : 1;
    struct curve *curve =
        curve_new((struct curve){{{"from", true}, {"to", true}, {"pixels", false}}, 3, bins}, err);
    if (!curve)
        return NULL;
    double width = (high - low) / bins;
    for (int bin = 0; bin < bins; bin++) {
        curve->rows[bin][0] = map->offset_nm + (low + bin * width);
        curve->rows[bin][1] = map->offset_nm + (low + (bin + 1) * width);
    }
    for (size_t i = 0; i < frame_size(map); i++) {
        double above = map->scale_nm * map->pixels[i] - low;
        if (!isnan(above))
            curve->rows[above > 0 ? min_int((int)(above / width), bins - 1) : 0][2]++;
    }
    return curve;
}

struct curve *curve_radial_psd(const struct spectrum *spectrum, struct error *err)
{
    const double *step = spectrum->step, width = fmax(step[0], step[1]);
    double highest = fmin(step[0] * spectrum->size.width, step[1] * spectrum->size.height) / 2;
    int rings = (int)(highest / width + 1e-9);
    double *edges = calloc(3 * rings + 1, sizeof *edges);
    struct curve *curve = curve_new(
        (struct curve){
            {{"frequency_per_mm", false}, {"period_mm", false}, {"value", true}, {"rms_nm", false}},
            4,
            rings},
        err);
    if (edges && curve) {
        double *sums = edges + rings + 1, *counts = sums + rings;
        for (int i = 0; i <= rings; i++)
            edges[i] = (i + 0.5) * width;
        pixels_sum_rings(spectrum, edges, rings, sums, counts);
        for (int i = 0; i < rings; i++) {
            double *row = curve->rows[i];
            row[0] = (i + 1) * width;
            row[1] = 1 / row[0];
            row[2] = sums[i] / counts[i];
            row[3] = sqrt(sums[i] * step[0] * step[1]);
        }
    } else {
        error_no_memory(err);
        free(curve);
        curve = NULL;
    }
    free(edges);
    return curve;
}
