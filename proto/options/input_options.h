/* What a caller says of a frame's bytes. */
#pragma once

#include "optics/phase/interferogram.h"
#include "optics/screen/padding.h"

enum { ORDER_LITTLE, ORDER_BIG };
enum { LAYOUT_ROWS, LAYOUT_COLUMNS };
enum { ORIGIN_TOP, ORIGIN_BOTTOM };
enum { QUANTITY_SURFACE, QUANTITY_WAVEFRONT };
enum { DECIMAL_POINT, DECIMAL_COMMA };
enum { EMPTY_ROWS_SKIP, EMPTY_ROWS_KEEP };
enum { AXES_PLAIN, AXES_MIRRORED, AXES_SWAPPED };
enum { POINTS_GRID, POINTS_SCATTERED };
enum { CHANNEL_RED, CHANNEL_GREEN, CHANNEL_BLUE };
enum { FILE_MASK_APPLY, FILE_MASK_IGNORE };

struct offset {
    bool given;
    int column, row;
};

/* The option `invalid` when it is none. */
#define INVALID_NONE INFINITY

enum { MOST_PADDINGS = 3, FORMAT_NAME_SIZE = 16 };

/* What is not given is OPTION_UNSET or NaN. */
struct input_options {
    int width, height, dtype, byte_order, layout;
    int decimal, skip_rows, skip_columns, empty_rows, axes, points;
    int image, file_mask;
    int interferogram, frames; /* the first is an enum interferogram_kind */
    int channel;
    double gamma;
    int unit, default_unit, quantity;
    double wavelength_nm, wedge, pixel_mm, pixel_aspect;
    int origin;
    bool invert;
    double invalid;
    struct offset offset_px;
    int paddings; /* that have been found, and are no data as well */
    struct padding padding[MOST_PADDINGS];
    /*
     * These are the settings that a stored result gives, and its map is being drawn again. They win
     * over what the file says, and a file that was measured then is not refused now.
     */
    bool recorded;
    char recorded_format[FORMAT_NAME_SIZE]; /* or empty */
    bool corrected;      /* something will be subtracted, for which the wedge matters in any unit */
    bool counts_fringes; /* it matters in any unit here too: to unwrap, or to find the optical path
                          */
    bool unscaled;       /* the values are not heights, as in a mask, so no unit applies */
};

static inline bool is_interferogram(const struct input_options *options)
{
    return options->interferogram > INTERFEROGRAM_NONE;
}
