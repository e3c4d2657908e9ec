/* A map as a file for other programs. */
#pragma once

#include "optics/metrics/views.h"
#include "proto/formats/format.h"

/* In the view's unit, as float32 or float64, row 0 first, with NaN for no data. */
struct export_map {
    struct samples samples;
    const uint8_t *data;
    struct grid grid;
    double wavelength_nm; /* NaN when it is unknown */
    enum map_view view;
    bool is_wavefront;
    struct place centre; /* of the part's circle */
};

struct exporter {
    const char *name, *extension, *media_type;
    size_t most_a_pixel; /* bytes, beside EXPORT_SLACK */

    /* Gives the end of what it wrote, or NULL when the format cannot hold the map. */
    uint8_t *(*write)(const struct export_map *map, uint8_t *out, struct error *err);
    bool only_heights; /* programs that read it would take any map for a surface */
};

enum { EXPORT_NPY, EXPORT_PNG = 8, EXPORT_COUNT, EXPORT_SLACK = 8192 };

/*
 * The first is .npy, in which maps are drawn, and the last is PNG, which proto/picture writes.
 * Neither has a `write`.
 */
extern const struct exporter exporters[EXPORT_COUNT];

/* What the writers share. */

void export_row(const struct export_map *map, int row, double values[FRAME_MAX_SIDE]);
double export_largest_nm(const struct export_map *map);

/* With the digits that the map's type has. */
uint8_t *export_number(const struct export_map *map, double value, uint8_t *out);

/* For a format that has no way to say otherwise. */
bool export_check_square(const struct export_map *map, const char *format, struct error *err);

/*
 * For the title or comment of a file whose other fields cannot say what the heights are of, or that
 * the wavelength which scales them is not the instrument's. The second function reads it back.
 */
const char *export_label(const struct export_map *map, bool wavelength_is_real);
void header_take_label(struct header *header, struct slice label);

uint8_t *zygo_write(const struct export_map *map, uint8_t *out, struct error *err);
uint8_t *codev_write(const struct export_map *map, uint8_t *out, struct error *err);
uint8_t *zemax_write(const struct export_map *map, uint8_t *out, struct error *err);
uint8_t *fits_write(const struct export_map *map, uint8_t *out, struct error *err);
uint8_t *x3p_write(const struct export_map *map, uint8_t *out, struct error *err);
