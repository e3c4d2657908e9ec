/* Writing a FITS image: cards of 80 bytes, then big-endian rows from the bottom up. */
#include "proto/formats/export.h"

#include <stdio.h>

enum { CARD = 80, BLOCK = 2880 };

/* Text starts in column 11, and anything else ends in column 30. */
static uint8_t *card(uint8_t *out, const char *key, const char *value, const char *comment)
{
    char text[CARD + 1];
    int used = snprintf(text, sizeof text, *value == '\'' ? "%-8s= %-20s / %s" : "%-8s= %20s / %s",
                        key, value, comment);
    memcpy(out, text, min_int(used, CARD));
    return out + CARD;
}

static uint8_t *number_card(uint8_t *out, const char *key, double value, const char *comment)
{
    char text[32];
    snprintf(text, sizeof text, value == floor(value) ? "%.0f" : "%.14E", value);
    return card(out, key, text, comment);
}

static void write_cards(const struct export_map *map, uint8_t *out)
{
    const struct grid *grid = &map->grid;
    bool sized = !isnan(grid->pixel_mm);
    double pitch = sized ? grid->pixel_mm : 1;
    memset(out, ' ', BLOCK);
    out = card(out, "SIMPLE", "T", "");
    out = number_card(out, "BITPIX", map->samples.type == SAMPLE_F32 ? -32 : -64, "NaN is no data");
    out = number_card(out, "NAXIS", 2, "");
    out = number_card(out, "NAXIS1", map->samples.width, "columns");
    out = number_card(out, "NAXIS2", map->samples.height, "rows, from the bottom up");
    char unit[CARD / 4];
    snprintf(unit, sizeof unit, "'%-8s'", views[map->view].unit);
    out = card(out, "BUNIT", unit,
               views[map->view].derived ? views[map->view].name : "heights; a bump is positive");
    out = card(out, "QUANTITY", map->is_wavefront ? "'wavefront'" : "'surface '",
               "what was measured");
    out = number_card(out, "CDELT1", pitch, "pitch of the columns");
    out = number_card(out, "CDELT2", pitch * grid->aspect, "pitch of the rows");
    const char *axes = views[map->view].axes;
    snprintf(unit, sizeof unit, "'%-8s'", axes ? axes : "mm");
    for (int axis = 0; sized && axis < 2; axis++)
        out = card(out, axis ? "CUNIT2" : "CUNIT1", unit, "");
    if (axes) {
        out = number_card(out, "CRPIX1", map->centre.column + 1, "zero");
        out = number_card(out, "CRPIX2", map->samples.height - map->centre.row, "zero");
    }
    if (!isnan(map->wavelength_nm))
        out = number_card(out, "WAVE_NM", map->wavelength_nm, "the interferometer's wavelength");
    memcpy(out, (char[]){'E', 'N', 'D'}, 3);
}

uint8_t *fits_write(const struct export_map *map, uint8_t *out, struct error *err)
{
    (void)err;
    write_cards(map, out);
    out += BLOCK;
    double values[FRAME_MAX_SIDE];
    for (int row = map->samples.height - 1; row >= 0; row--) {
        export_row(map, row, values);
        for (int i = 0; i < map->samples.width; i++)
            out = sample_put_big(out, map->samples.type, values[i]);
    }
    size_t size = samples_size(&map->samples), padding = round_up(size, BLOCK) - size;
    return (uint8_t *)memset(out, 0, padding) + padding;
}
