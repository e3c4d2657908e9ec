#include "proto/formats/format.h"

#include "optics/frame.h"

#include <stdio.h>
#include <string.h>

const struct format *const formats[] = {&format_npy, &format_zygo_dat, &format_average};

struct header header_blank(const char *format)
{
    return (struct header){
        .format = format,
        .no_data_from = FRAME_NO_DATA_FROM,
        .fringes_per_count = NAN,
        .wavelength_nm = NAN,
        .wedge = NAN,
        .pixel_mm = NAN,
        .pixel_aspect = NAN,
    };
}

bool format_matches(const struct format *format, struct bytes bytes)
{
    struct bytes signature = format->signature;
    return bytes.size >= signature.size && memcmp(bytes.data, signature.data, signature.size) == 0;
}

bool format_read_header(struct bytes bytes, struct header *header, struct error *err)
{
    char known[128];
    int used = 0;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (format_matches(formats[i], bytes)) {
            *header = header_blank(formats[i]->name);
            return formats[i]->read_header(bytes, header, err);
        }
        used +=
            snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "", formats[i]->name);
    }
    return error_set(
        err, ERR_UNKNOWN_FORMAT,
        "the body (%zu bytes) is in none of the formats that flatd reads (%s); for raw "
        "pixels give width and height, and with curl use --data-binary",
        bytes.size, known);
}

bool format_check_shape(long long width, long long height, struct error *err)
{
    if (width > FRAME_MAX_SIDE || height > FRAME_MAX_SIDE)
        return error_set(err, ERR_TOO_LARGE,
                         "the frame is %lld x %lld pixels; the limit is %d a side", width, height,
                         FRAME_MAX_SIDE);
    if (width < FRAME_MIN_SIDE || height < FRAME_MIN_SIDE)
        return error_set(
            err, ERR_BAD_SHAPE,
            "the frame is %lld x %lld pixels; it needs at least %d columns and %d rows", width,
            height, FRAME_MIN_SIDE, FRAME_MIN_SIDE);
    return true;
}
