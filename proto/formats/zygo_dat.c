/* Zygo's binary .dat, from MetroPro and Mx: a big-endian header, intensity, then phase counts. */
#include "proto/formats/format.h"

#include <math.h>

/* Offsets, the same in header formats 1 to 3. */
enum {
    AT_MAGIC = 0,
    AT_HEADER_SIZE = 6,
    AT_INTENSITY_WINDOW = 48, /* x, y, width, height, frames */
    AT_INTENSITY_SIZE = 60,
    AT_PHASE_WINDOW = 64, /* x, y, width, height */
    AT_PHASE_SIZE = 72,
    AT_SCALE_FACTOR = 164,
    AT_WAVELENGTH_M = 168,
    AT_OBLIQUITY = 176,
    AT_PIXEL_M = 184,
    AT_RESOLUTION = 218,
    AT_CAMERA = 234, /* width, height */
};

enum { SHORT_HEADER = 834, LONG_HEADER = 4096, NO_DATA_FROM = 2147483640 };
#define MAGIC_BEFORE_FIRST 0x881B036EU

static double field(struct bytes bytes, int offset, enum sample_type type)
{
    double value;
    sample_types[type].read(bytes.data + offset, 1, true, &value);
    return value;
}

static int window(struct bytes bytes, int offset, int index)
{
    return (int)field(bytes, offset + 2 * index, SAMPLE_U16);
}

static bool locate_phase(struct bytes bytes, struct header *header, struct error *err)
{
    double version = field(bytes, AT_MAGIC, SAMPLE_U32) - MAGIC_BEFORE_FIRST;
    if (version < 1 || version > 3)
        return error_set(err, ERR_UNKNOWN_FORMAT,
                         "the Zygo file has header format %.0f; flatd reads 1, 2 and 3", version);
    size_t header_size = (size_t)field(bytes, AT_HEADER_SIZE, SAMPLE_U32);
    size_t usual_size = version == 3 ? LONG_HEADER : SHORT_HEADER;
    if (header_size != usual_size)
        return error_set(err, ERR_DAMAGED_FRAME,
                         "the Zygo header gives its size as %zu bytes, but format %.0f has %zu",
                         header_size, version, usual_size);

    int width = window(bytes, AT_PHASE_WINDOW, 2), height = window(bytes, AT_PHASE_WINDOW, 3);
    if (width == 0 || height == 0)
        return error_set(err, ERR_DAMAGED_FRAME,
                         "the Zygo file holds no phase map; save it again after a measurement");
    if (!format_check_shape(width, height, err))
        return false;
    header->samples = (struct samples){SAMPLE_I32, width, height, .big_endian = true};
    size_t phase_size = (size_t)field(bytes, AT_PHASE_SIZE, SAMPLE_U32);
    if (phase_size != samples_size(&header->samples))
        return error_set(
            err, ERR_DAMAGED_FRAME,
            "the Zygo header gives %zu bytes of phase, but its %d x %d pixels take %zu", phase_size,
            width, height, samples_size(&header->samples));

    size_t intensity_size = (size_t)field(bytes, AT_INTENSITY_SIZE, SAMPLE_U32);
    header->data_offset = header_size + intensity_size;
    size_t end = header->data_offset + phase_size;
    if (bytes.size < end)
        return error_set(
            err, ERR_DAMAGED_FRAME,
            "the Zygo file is truncated: its header calls for %zu bytes, and it has %zu", end,
            bytes.size);
    /* A wrong size here would shift the whole map. Some writers leave the window out, and then
     * only the file's length can vouch for it. */
    size_t window_size = sizeof(uint16_t) * window(bytes, AT_INTENSITY_WINDOW, 2) *
                         window(bytes, AT_INTENSITY_WINDOW, 3) *
                         window(bytes, AT_INTENSITY_WINDOW, 4);
    bool vouched = bytes.size == end && (window_size == 0 || intensity_size == 0);
    if (intensity_size != window_size && !vouched)
        return error_set(
            err, ERR_DAMAGED_FRAME,
            "the Zygo header gives %zu bytes of intensity, but its intensity window takes %zu",
            intensity_size, window_size);
    return true;
}

static bool check_factor(const char *name, double value, double least, double most,
                         struct error *err)
{
    return (value >= least && value <= most) ||
           error_set(err, ERR_DAMAGED_FRAME,
                     "the Zygo header gives its %s as %g, so its heights cannot be scaled", name,
                     value);
}

static bool read_header(struct bytes bytes, struct header *header, struct error *err)
{
    enum { LAST_RESOLUTION = 2 };
    static const int counts_per_fringe[LAST_RESOLUTION + 1] = {4096, 32768, 131072};
    if (bytes.size < SHORT_HEADER)
        return error_set(
            err, ERR_DAMAGED_FRAME,
            "the Zygo file is truncated: its header takes at least %d bytes, and it has %zu",
            SHORT_HEADER, bytes.size);
    if (!locate_phase(bytes, header, err))
        return false;
    double obliquity = field(bytes, AT_OBLIQUITY, SAMPLE_F32);
    double resolution = field(bytes, AT_RESOLUTION, SAMPLE_U16);
    header->wavelength_nm = field(bytes, AT_WAVELENGTH_M, SAMPLE_F32) * 1e9;
    header->wedge = field(bytes, AT_SCALE_FACTOR, SAMPLE_F32);
    if (!check_factor("wavelength in nm", header->wavelength_nm, 1e-3, 1e7, err) ||
        !check_factor("scale factor", header->wedge, 1e-3, 1e3, err) ||
        !check_factor("obliquity factor", obliquity, 1e-3, 1e3, err) ||
        !check_factor("phase resolution code", resolution, 0, LAST_RESOLUTION, err))
        return false;
    header->fringes_per_count = obliquity / counts_per_fringe[(int)resolution];
    header->no_data_from = NO_DATA_FROM;
    double pixel_mm = field(bytes, AT_PIXEL_M, SAMPLE_F32) * 1e3; /* 0 when not calibrated */
    header->pixel_mm = pixel_mm >= 1e-9 && pixel_mm <= 1e6 ? pixel_mm : NAN;
    header->located = true;
    header->offset_px[0] = window(bytes, AT_PHASE_WINDOW, 0);
    header->offset_px[1] = window(bytes, AT_PHASE_WINDOW, 1);
    header->camera_rows = window(bytes, AT_CAMERA, 1);
    return true;
}

const struct format format_zygo_dat = {
    "zygo-dat", {(const uint8_t *)"\x88\x1B\x03", 3}, read_header};
