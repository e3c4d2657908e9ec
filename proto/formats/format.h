/* The file formats, behind one table. A file is recognised by its content, never by its name. */
#pragma once

#include "optics/error.h"
#include "proto/formats/samples.h"

#include <string.h>

struct bytes {
    const uint8_t *data;
    size_t size;
};

static inline struct bytes text_bytes(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

/* What a file says of itself. A number that it does not give is NaN. */
struct header {
    const char *format;
    struct samples samples;
    size_t data_offset;
    double no_data_from;
    double fringes_per_count; /* in a file that settles its own unit */
    double wavelength_nm, wedge, pixel_mm, pixel_aspect;
    bool located;
    int offset_px[2]; /* the window's column and row on the camera */
    int camera_rows;  /* or 0 */

    /* Only an average has these. Its pixels are nanometres, top row first, whatever the options. */
    struct bytes notes, scatter;
};

enum { MOST_OFFSET_PX = 100000 };
#define LEAST_PIXEL_ASPECT 0.01
#define MOST_PIXEL_ASPECT 100

static inline bool offset_in_range(double offset)
{
    return fabs(offset) <= MOST_OFFSET_PX;
}

struct format {
    const char *name;
    struct bytes signature;
    /* Fills in a blank header, having checked that the samples lie within the bytes. */
    bool (*read_header)(struct bytes bytes, struct header *header, struct error *err);
};

extern const struct format format_npy, format_zygo_dat, format_average;
extern const struct format *const formats[3];

struct header header_blank(const char *format);
bool format_matches(const struct format *format, struct bytes bytes);
bool format_read_header(struct bytes bytes, struct header *header, struct error *err);
bool format_check_shape(long long width, long long height, struct error *err);
