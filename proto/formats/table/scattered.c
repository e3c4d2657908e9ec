/* Lays out points that are on no grid, as optics/map/cloud.h describes. */
#include "proto/formats/table/points.h"
#include "proto/options/option.h"

/* The picture has this many pixels at least, and one for each point. */
enum { LEAST_PIXELS = 256 * 256, MARGINS = 2 * CLOUD_MARGIN_PX + 1 };

/* Narrower than this share of its length, a list is a profile. */
#define NARROWEST 1e-3

struct reach {
    double least[2], most[2];
    size_t count;
};

static bool has_height(const struct point_list *list, int point)
{
    return isfinite(point_value(list, point, Z));
}

static bool find_reach(const struct point_list *list, struct reach *reach, struct error *err)
{
    *reach = (struct reach){{INFINITY, INFINITY}, {-INFINITY, -INFINITY}, 0};
    for (int i = 0; i < list->cells.rows; i++) {
        for (int role = X; role <= Y && has_height(list, i); role++) {
            double value = point_value(list, i, role);
            if (!(fabs(value) < FRAME_NO_DATA_FROM))
                return error_set(err, ERR_DAMAGED_FRAME, "point %d has a height, but no %c", i + 1,
                                 "xy"[role]);
            reach->least[role] = fmin(reach->least[role], value);
            reach->most[role] = fmax(reach->most[role], value);
        }
        reach->count += has_height(list, i);
    }
    return reach->count > 0 || error_set(err, ERR_NO_VALID_PIXELS, "no point has a height");
}

/* A few places may be probed twice, and a mesh may repeat nodes with their heights. */
static bool check_one_face(const struct point_list *list, struct error *err)
{
    enum { SAMPLES = 16 };
    int tried = 0, doubled = 0;
    for (int sample = 0; sample < SAMPLES; sample++) {
        /* Sampling by the golden ratio cannot fall into step with a pattern of probing. */
        int own = (int)(fmod((sample + 1) * 0.6180339887, 1) * list->cells.rows);
        double x = point_value(list, own, X), y = point_value(list, own, Y),
               z = point_value(list, own, Z);
        bool found = false;
        for (int i = 0; i < list->cells.rows && !found; i++)
            found = point_value(list, i, X) == x && point_value(list, i, Y) == y &&
                    islessgreater(point_value(list, i, Z), z);
        tried += has_height(list, own);
        doubled += found;
    }
    return 2 * doubled <= tried ||
           error_set(err, ERR_AMBIGUOUS,
                     "most places have two heights or more, as from both faces of a mesh or from "
                     "several runs; send one of them, or add points=scattered to fit them all");
}

bool scattered_lay_out(const struct table *table, const struct point_list *list, double y_scale,
                       struct reader *reader, struct header *header, struct error *err)
{
    struct reach reach;
    if (!points_check_count(table, err) || !find_reach(list, &reach, err) ||
        (reader->options->points == OPTION_UNSET && !check_one_face(list, err)))
        return false;
    double across = reach.most[X] - reach.least[X],
           down = (reach.most[Y] - reach.least[Y]) * y_scale,
           pitch = sqrt(across * down / fmax((double)reach.count, LEAST_PIXELS));
    if (!(pitch > 0 && fmin(across, down) >= NARROWEST * fmax(across, down)))
        return error_set(err, ERR_BAD_SHAPE,
                         "the points span %g in x and %g in y, so they are a line and not a "
                         "surface; the columns must be x, y and z, in that order or under those "
                         "headings",
                         across, down / y_scale);
    if (!header_shape(header, SAMPLE_F64, ceil(across / pitch) + MARGINS,
                      ceil(down / pitch) + MARGINS, err))
        return false;
    size_t width = header->samples.width, height = header->samples.height, size = width * height;
    double *heights =
        reader->take(reader, size * sizeof *heights + reach.count * sizeof(struct place), err);
    if (!heights)
        return false;
    struct place *places = (struct place *)(heights + size);
    int origin = reader->options->origin;
    bool rises = origin == OPTION_UNSET ? header->bottom_up : origin == ORIGIN_BOTTOM;
    double margin = CLOUD_MARGIN_PX * pitch, row_pitch = (rises ? -pitch : pitch) / y_scale;
    header->picture.x = reach.least[X] - margin;
    header->picture.y = (rises ? reach.most : reach.least)[Y] - CLOUD_MARGIN_PX * row_pitch;
    header->picture.pitch = pitch;
    header->pixel_aspect = 1;
    header->data = (const uint8_t *)heights;
    header->cloud = (struct cloud){places, 0};
    for (size_t i = 0; i < size; i++)
        heights[i] = NAN;
    for (int i = 0; i < list->cells.rows; i++) {
        if (!has_height(list, i))
            continue;
        /* The list starts on the frame's top row, wherever that is stored. */
        size_t point = header->cloud.count++, row = point / width;
        heights[(rises ? height - 1 - row : row) * width + point % width] = point_value(list, i, Z);
        places[point] = (struct place){(point_value(list, i, X) - header->picture.x) / pitch,
                                       (point_value(list, i, Y) - header->picture.y) / row_pitch};
    }
    return true;
}
