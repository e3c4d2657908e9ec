/* From uploaded bytes to a frame: the format, the unit, the orientation. */
#pragma once

#include "optics/patch.h"
#include "proto/formats/format.h"
#include "proto/json.h"

enum unit { UNIT_NM, UNIT_UM, UNIT_MM, UNIT_M, UNIT_WAVES, UNIT_FRINGES, UNIT_RAD, UNIT_COUNT };
enum { ORDER_LITTLE, ORDER_BIG };
enum { LAYOUT_ROWS, LAYOUT_COLUMNS };
enum { ORIGIN_TOP, ORIGIN_BOTTOM };

struct unit_info {
    const char *name;
    double factor; /* to nanometres, with these two: */
    bool times_wavelength, times_wedge;
};

extern const struct unit_info units[UNIT_COUNT];

struct offset {
    bool given;
    int column, row;
};

/* What is not given is OPTION_UNSET or NaN. */
struct input_options {
    int width, height, dtype, byte_order, layout;
    int unit;
    double wavelength_nm, wedge, pixel_mm, pixel_aspect;
    int origin;
    bool invert;
    double invalid;
    struct offset offset_px;
};

struct input {
    struct header header;
    struct input_options in_force; /* what applies is set, and nothing else */
    double scale_nm;               /* of one stored unit */
};

/* What can be refused before any of the body has come. */
bool input_options_check(const struct input_options *options, struct error *err);

/* What can be refused once the body's length is known. */
bool input_check_length(const struct input_options *options, size_t length, struct error *err);

/* Reads the header alone, and checks that the bytes hold all that it declares. */
bool input_describe(struct bytes bytes, const struct input_options *options, struct input *input,
                    struct warnings *warnings, struct error *err);

/* Where the decoded frame lies on the camera. */
struct grid input_grid(const struct input *input);

/* From a result's `input` or a calibration's `grid`. False when it is not one. */
bool grid_from_json(json_t *object, struct grid *grid);

/* The memory that input_decode needs; none when the bytes are already float32 rows. */
size_t input_decoded_size(const struct input *input, struct bytes bytes);

/*
 * The frame borrows `decoded`, or the bytes when it needs none. `level` is a stored value to take
 * off before rounding to float32. Returns whether that rounding lost anything.
 */
bool input_decode(const struct input *input, struct bytes bytes, double level, float *decoded,
                  struct frame *frame);

/* The value that is stored for a pixel of the decoded frame. */
double input_stored_value(const struct input *input, struct bytes bytes, struct position position);

/* The whole frame in float64, row 0 first, with NaN for no data. Slow, but it rounds nothing. */
void input_write_heights(const struct input *input, struct bytes bytes, double *heights_nm);
