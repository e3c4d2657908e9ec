#include "proto/formats/export.h"

#include <float.h>
#include <stdio.h>

enum { LONGEST_NUMBER = 25 };

void export_row(const struct export_map *map, int row, double values[FRAME_MAX_SIDE])
{
    const struct sample_info *type = &sample_types[map->samples.type];
    int width = map->samples.width;
    type->read(map->data + type->size * width * row, width, false, values);
}

double export_largest_nm(const struct export_map *map)
{
    double values[FRAME_MAX_SIDE], largest = 0;
    for (int row = 0; row < map->samples.height; row++) {
        export_row(map, row, values);
        for (int i = 0; i < map->samples.width; i++)
            largest = fabs(values[i]) > largest ? fabs(values[i]) : largest;
    }
    return largest;
}

uint8_t *export_number(const struct export_map *map, double value, uint8_t *out)
{
    int digits = map->samples.type == SAMPLE_F32 ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG;
    return isnan(value) ? mempcpy(out, "NaN", 3)
                        : out + snprintf((char *)out, LONGEST_NUMBER, "%.*g", digits, value);
}

bool export_check_square(const struct export_map *map, const char *format, struct error *err)
{
    return map->grid.aspect == 1 ||
           error_set(err, ERR_BAD_OPTION,
                     "the pixels have an aspect of %g, which a %s file would lose; use fits or "
                     "zemax-sag",
                     map->grid.aspect, format);
}

/* Each of a surface, and of a wavefront. */
static const char *const labels[2][2] = {{"flatd surface; the wavelength is only a scale",
                                          "flatd wavefront; the wavelength is only a scale"},
                                         {"flatd surface", "flatd wavefront"}};

const char *export_label(const struct export_map *map, bool wavelength_is_real)
{
    return labels[wavelength_is_real][map->is_wavefront];
}

void header_take_label(struct header *header, struct slice label)
{
    struct slice rest = label;
    header->is_wavefront |= take_prefix(&rest, labels[true][true]);
    if (take_prefix(&label, labels[false][header->is_wavefront]) && header->wavelength_nm > 0) {
        header->unit.factor *= header->wavelength_nm;
        header->unit.times_wavelength = false;
        header->wavelength_nm = NAN;
    }
}

static uint8_t *csv_write(const struct export_map *map, uint8_t *out, struct error *err)
{
    (void)err;
    double values[FRAME_MAX_SIDE];
    for (int row = 0; row < map->samples.height; row++) {
        export_row(map, row, values);
        for (int i = 0; i < map->samples.width; i++)
            *(out = export_number(map, values[i], out)) = ',', out++;
        out = mempcpy(out - 1, "\r\n", 2);
    }
    return out;
}

/* Only the pixels that have data, from the circle's centre, with y up. */
static uint8_t *xyz_write(const struct export_map *map, uint8_t *out, struct error *err)
{
    double values[FRAME_MAX_SIDE], pitch[2];
    grid_pitch_mm(&map->grid, pitch);
    if (!require_pixel_mm(pitch[0], "format=xyz", err))
        return NULL;
    out = (uint8_t *)stpcpy((char *)out, "# x_mm y_mm z_nm\r\n");
    for (int row = 0; row < map->samples.height; row++) {
        export_row(map, row, values);
        for (int i = 0; i < map->samples.width; i++) {
            if (isnan(values[i]))
                continue;
            out +=
                snprintf((char *)out, 2 * LONGEST_NUMBER, "%.9g %.9g ",
                         (i - map->centre.column) * pitch[0], (map->centre.row - row) * pitch[1]);
            out = mempcpy(export_number(map, values[i], out), "\r\n", 2);
        }
    }
    return out;
}

const struct exporter exporters[] = {
    {"npy", "npy", "application/x-npy", 0, NULL, false},
    {"csv", "csv", "text/csv", LONGEST_NUMBER + 1, csv_write, false},
    {"fits", "fits", "application/fits", sizeof(double), fits_write, false},
    {"zygo-dat", "dat", "application/octet-stream", sizeof(int32_t), zygo_write, true},
    {"zemax-sag", "dat", "text/plain", LONGEST_NUMBER + sizeof " 0 0 0 0\r\n", zemax_write, true},
    {"codev-int", "int", "text/plain", sizeof " -32768\r\n", codev_write, true},
    {"x3p", "x3p", "application/zip", sizeof(double), x3p_write, true},
    {"xyz", "xyz", "text/plain", 2 * sizeof "-1.23456789e-100" + LONGEST_NUMBER + 2, xyz_write,
     true},
    {"png", "png", "image/png", 0, NULL, false},
};
