/* The file formats, behind one table. A file is recognised by its content, never by its name. */
#pragma once

#include "optics/error.h"
#include "proto/formats/samples.h"

struct bytes {
    const uint8_t *data;
    size_t size;
};

/* What a file says of itself. A number that it does not give is NaN. */
struct header {
    const char *format;
    struct samples samples;
    size_t data_offset;
    double no_data_from;
    double fringes_per_count; /* in a file that settles its own unit */
    double wavelength_nm, wedge, pixel_mm;
    int offset_px[2]; /* the window's column and row on the camera */
};

struct format {
    const char *name;
    struct bytes signature;
    /* Fills in a blank header, having checked that the samples lie within the bytes. */
    bool (*read_header)(struct bytes bytes, struct header *header, struct error *err);
};

extern const struct format format_npy, format_zygo_dat;
extern const struct format *const formats[2];

struct header header_blank(const char *format);
bool format_read_header(struct bytes bytes, struct header *header, struct error *err);
bool format_check_shape(long long width, long long height, struct error *err);
