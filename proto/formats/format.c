#include "proto/formats/format.h"

#include "proto/base/encoding.h"
#include "proto/formats/foreign.h"
#include "proto/formats/gzip.h"
#include "proto/options/option.h"

#define HDF5 SIGNED("\x89HDF\r\n\x1A\n")
#define ZIP SIGNED("PK\3\4")

static bool starts_with(struct bytes bytes, struct bytes start)
{
    return bytes.size >= start.size && memcmp(bytes.data, start.data, start.size) == 0;
}

/* In either byte order, and with offsets of 32 or 64 bits. */
static bool is_tiff(struct bytes bytes)
{
    static const uint8_t starts[][4] = {
        {'I', 'I', 42, 0}, {'M', 'M', 0, 42}, {'I', 'I', 43, 0}, {'M', 'M', 0, 43}};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (starts_with(bytes, (struct bytes){starts[i], sizeof starts[i]}))
            return true;
    return false;
}

/* Free text comes first, then the version and the byte order. */
static bool is_mat(struct bytes bytes)
{
    enum { VERSION_AT = 124 };
    static const uint8_t ends[][4] = {
        {0, 1, 'I', 'M'}, {1, 0, 'M', 'I'}, {0, 2, 'I', 'M'}, {2, 0, 'M', 'I'}};
    for (size_t i = 0; i < COUNT_OF(ends) && bytes.size >= VERSION_AT + sizeof ends[i]; i++)
        if (memcmp(bytes.data + VERSION_AT, ends[i], sizeof ends[i]) == 0)
            return is_letter((char)bytes.data[0]);
    return false;
}

/* Its size follows the letters, and then four bytes that are reserved. */
static bool is_bmp(struct bytes bytes)
{
    return bytes.size >= 10 && starts_with(bytes, text_bytes("BM")) &&
           sample_at(bytes.data + 6, SAMPLE_U32, false) == 0;
}

/* These are read by the decoder, which also says which kind an HDF5 file or a zip archive is. */
const struct format format_zygo_datx = {"zygo-datx", HDF5}, format_4sight = {"4d-h5", HDF5},
                    format_4d = {"4d", HDF5}, format_fits = {"fits", SIGNED("SIMPLE  =")},
                    format_npz = {"npz", ZIP}, format_x3p = {"x3p", ZIP},
                    format_mat = {"mat", .has_signature = is_mat},
                    format_tiff = {"tiff", .has_signature = is_tiff},
                    format_png = {"png", SIGNED("\x89PNG"), .picture = "a PNG picture"},
                    format_jpeg = {"jpeg", SIGNED("\xFF\xD8\xFF"), .picture = "a JPEG picture"},
                    format_bmp = {"bmp", .has_signature = is_bmp, .picture = "a BMP picture"},
                    format_stack = {"stack", SIGNED(STACK_SIGNATURE), .picture = "several files"};

#define X(name) &format_##name,
const struct format *const formats[] = {FORMATS(X)};

struct header header_blank(const char *format)
{
    return (struct header){
        .format = format,
        .axes = OPTION_UNSET,
        .points = OPTION_UNSET,
        .channel = OPTION_UNSET,
        .marker = NAN,
        .no_data_from = FRAME_NO_DATA_FROM,
        .gain = 1,
        .wavelength_nm = NAN,
        .wedge = NAN,
        .pixel_mm = NAN,
        .pixel_aspect = NAN,
    };
}

/* So many bytes are enough to tell text from anything else. */
enum { SAMPLE = 1024 };

static bool is_text(struct bytes bytes)
{
    for (size_t i = 0; i < bytes.size && i < SAMPLE; i++)
        if (bytes.data[i] < ' ' && !is_blank((char)bytes.data[i]))
            return false;
    return true;
}

static bool is_signed_as(const struct format *format, struct bytes bytes)
{
    return format->has_signature
               ? format->has_signature(bytes)
               : format->signature.size > 0 && starts_with(bytes, format->signature);
}

bool format_matches(const struct format *format, struct bytes bytes)
{
    return is_signed_as(format, bytes) ||
           (format->recognises && is_text(bytes) && format->recognises(bytes_text(bytes)));
}

static bool refuse_format(size_t size, struct error *err)
{
    char known[300];
    int used = 0;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        used +=
            snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "", formats[i]->name);
    return error_set(
        err, ERR_UNKNOWN_FORMAT,
        "the body (%zu bytes) is in none of the formats that flatd reads (%s); for raw "
        "pixels give width and height, and with curl use --data-binary",
        size, known);
}

static bool check_if_given(const char *name, double value, double least, double most,
                           struct error *err)
{
    return isnan(value) || format_check_factor(name, value, least, most, err);
}

/* A pixel size that cannot be one means that the instrument was not calibrated. */
static bool check_header(struct header *header, struct error *err)
{
    if (!(header->pixel_mm >= 1e-9 && header->pixel_mm <= 1e6))
        header->pixel_mm = NAN;
    return check_if_given("wavelength in nm", header->wavelength_nm, 1e-3, 1e7, err) &&
           check_if_given("scale factor", header->wedge, 1e-3, 1e3, err) &&
           check_if_given("pixel aspect", header->pixel_aspect, LEAST_PIXEL_ASPECT,
                          MOST_PIXEL_ASPECT, err) &&
           format_check_factor("unit", header->unit.name ? fabs(header->unit.factor) : 1, 1e-30,
                               1e30, err) &&
           format_check_factor("gain", fabs(header->gain), 1e-30, 1e30, err) &&
           format_check_factor("zero", header->zero, -1e30, 1e30, err) &&
           format_check_factor("window's column", header->offset_px[0], -MOST_OFFSET_PX,
                               MOST_OFFSET_PX, err) &&
           format_check_factor("window's row", header->offset_px[1], -MOST_OFFSET_PX,
                               MOST_OFFSET_PX, err) &&
           format_check_factor("camera's height", header->camera_rows, 0, MOST_OFFSET_PX, err);
}

static const struct format *first_match(struct bytes bytes, bool by_signature)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if ((by_signature ? is_signed_as : format_matches)(formats[i], bytes))
            return formats[i];
    return NULL;
}

bool format_decode_text(struct reader *reader, struct bytes *bytes, struct error *err)
{
    struct encoded text;
    if (!encoding_detect(bytes->data, bytes->size, &text, err))
        return false;
    if (!text.charset) {
        *bytes = (struct bytes){(const uint8_t *)text.data, text.size};
        return true;
    }
    char start[SAMPLE] = "";
    size_t size;
    struct encoded sample = {text.charset, text.data, text.size < SAMPLE ? text.size : SAMPLE};
    if (!encoding_convert(sample, start, sizeof start, &size, err))
        return false;
    if (!is_text((struct bytes){(const uint8_t *)start, size}))
        return true;
    char *decoded =
        encoding_convert(text, NULL, 0, &size, err) ? reader->take(reader, size, err) : NULL;
    *bytes = (struct bytes){(const uint8_t *)decoded, size};
    return decoded && encoding_convert(text, decoded, size, &size, err);
}

/* A stored result's frame is read as what it was then taken for. */
static const struct format *recorded_format(const struct input_options *options)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(formats[i]->name, options->recorded_format) == 0)
            return formats[i];
    return NULL;
}

/* Decoding may spoil a signature, or uncover one. What was measured once is not refused now. */
static bool decode_unless_foreign(struct reader *reader, struct bytes *bytes, struct error *err)
{
    bool recorded = reader->options->recorded;
    return (recorded || foreign_check(*bytes, err)) && format_decode_text(reader, bytes, err) &&
           (recorded || foreign_check(*bytes, err));
}

bool format_read(struct reader *reader, struct bytes bytes, struct header *header,
                 struct error *err)
{
    if (is_gzip(bytes) && !gzip_inflate(reader, &bytes, err))
        return false;
    /* What was then read as text stays so, whatever signature has become known since. */
    const struct format *then = recorded_format(reader->options),
                        *format = then && then->recognises ? NULL : first_match(bytes, true);
    if (!format && !decode_unless_foreign(reader, &bytes, err))
        return false;
    if (!format && !(format = then) && !(format = first_match(bytes, false)))
        return refuse_format(bytes.size, err);
    if (format->picture && !is_interferogram(reader->options))
        return error_set(
            err, ERR_UNKNOWN_FORMAT,
            "the body is %s, which without the option interferogram flatd does not "
            "read; for a camera's fringes add interferogram=stack, mosaic or single, or else "
            "export the heights from the program that drew it",
            format->picture);
    *header = header_blank(format->name);
    return (format->read ? format->read : reader->isolate)(reader, bytes, header, err) &&
           check_header(header, err);
}

bool format_check_shape(double width, double height, struct error *err)
{
    if (width > FRAME_MAX_SIDE || height > FRAME_MAX_SIDE)
        return error_set(err, ERR_TOO_LARGE,
                         "the frame is %.15g x %.15g pixels; the limit is %d a side", width, height,
                         FRAME_MAX_SIDE);
    if (!(width >= FRAME_MIN_SIDE && height >= FRAME_MIN_SIDE) || width != floor(width) ||
        height != floor(height))
        return error_set(
            err, ERR_BAD_SHAPE,
            "the frame is %.15g x %.15g pixels; it needs at least %d columns and %d rows", width,
            height, FRAME_MIN_SIDE, FRAME_MIN_SIDE);
    return true;
}

bool header_shape(struct header *header, enum sample_type type, double width, double height,
                  struct error *err)
{
    if (!format_check_shape(width, height, err))
        return false;
    header->samples = (struct samples){type, (int)width, .height = (int)height};
    return true;
}

bool format_check_factor(const char *name, double value, double least, double most,
                         struct error *err)
{
    return (value >= least && value <= most) ||
           error_set(err, ERR_DAMAGED_FRAME, "the file gives its %s as %g, which cannot be right",
                     name, value);
}

void header_name_unit(struct header *header, struct slice text)
{
    header->unit = unit_spelt(text);
    snprintf(header->unknown_unit, sizeof header->unknown_unit, "%.*s",
             QUOTE(header->unit.name ? slice_of("") : text));
}

double *header_take_rows(struct header *header, struct reader *reader, double width, double height,
                         size_t room, struct error *err)
{
    if (!header_shape(header, SAMPLE_F64, width, height, err))
        return NULL;
    if (width * height > (double)room) {
        error_format(err, ERR_DAMAGED_FRAME,
                     "the %s file is truncated: it is too short for its %.0f x %.0f pixels",
                     header->format, width, height);
        return NULL;
    }
    double *rows = reader->take(reader, samples_size(&header->samples), err);
    header->data = (const uint8_t *)rows;
    return rows;
}

double *header_read_rows(struct header *header, struct reader *reader, double width, double height,
                         struct slice whole, struct slice *rest, struct error *err)
{
    double *rows = header_take_rows(header, reader, width, height, slice_size(*rest) / 2 + 1, err);
    if (!rows)
        return NULL;
    size_t wanted = (size_t)(width * height), found = take_numbers(rest, wanted, rows);
    return found == wanted || header_refuse_heights(header, whole, *rest, found, err) ? rows : NULL;
}

bool header_refuse_heights(const struct header *header, struct slice whole, struct slice rest,
                           size_t found, struct error *err)
{
    size_t wanted = (size_t)header->samples.width * header->samples.height;
    struct slice word;
    if (take_field(&rest, &word))
        return error_set(err, ERR_DAMAGED_FRAME,
                         "line %zu of the %s file has \"%.*s\" where height %zu of %zu should be",
                         line_number(whole, word.at), header->format, QUOTE(word), found + 1,
                         wanted);
    return error_set(err, ERR_DAMAGED_FRAME,
                     "the %s file is truncated: it has %zu of its %zu heights", header->format,
                     found, wanted);
}

bool header_set_steps(struct header *header, double x_nm, double y_nm, struct error *err)
{
    if (x_nm < 0 || y_nm < 0)
        return error_set(err, ERR_DAMAGED_FRAME,
                         "the file's step in x or y is negative, which its format does not allow, "
                         "so its picture may be turned over; save it with positive steps");
    header->pixel_mm = x_nm / units[UNIT_MM].factor;
    header->pixel_aspect = x_nm > 0 && y_nm > 0 ? y_nm / x_nm : NAN;
    return true;
}

bool format_choose_image(int image, int count, int *chosen, struct error *err)
{
    *chosen = image == OPTION_UNSET ? 0 : image - 1;
    if (image == OPTION_UNSET && count > 1)
        return error_set(err, ERR_AMBIGUOUS,
                         "the file holds %d maps; choose one with image=1 to image=%d, or for a "
                         "camera's frames in TIFF add interferogram=stack",
                         count, count);
    return *chosen < count ||
           error_set(err, ERR_BAD_OPTION, "image cannot be %d: the file holds %d", image, count);
}

bool format_applies_mask(const struct input_options *options)
{
    return options->file_mask == OPTION_UNSET ? !options->recorded
                                              : options->file_mask == FILE_MASK_APPLY;
}
