/* Windows bitmaps that are not compressed: 8 bits with a palette, 24 bits, or 32. */
#include "daemon/decoder/camera/camera.h"

enum {
    PIXELS_AT = 10,
    INFO_AT = 14,
    WIDTH_AT = 18,
    HEIGHT_AT = 22,
    BITS_AT = 28,
    COMPRESSION_AT = 30,
    PALETTE_SIZE_AT = 46,
    MASKS_AT = 54,
    MASKS_END = 66,
    LEAST_INFO = 40,
    ENTRY_SIZE = 4,
};
enum { PLAIN = 0, BIT_FIELDS = 3 };

static size_t word_at(struct bytes file, size_t at)
{
    return (size_t)sample_at(file.data + at, SAMPLE_U32, false);
}

static bool is_plain(struct bytes file, int bits)
{
    size_t compression = word_at(file, COMPRESSION_AT);
    if (word_at(file, INFO_AT) < LEAST_INFO)
        return false;
    if (compression == BIT_FIELDS)
        return bits == 32 && word_at(file, MASKS_AT) == 0xFF0000 &&
               word_at(file, MASKS_AT + 4) == 0xFF00 && word_at(file, MASKS_AT + 8) == 0xFF;
    return compression == PLAIN && (bits == 8 || bits == 24 || bits == 32);
}

bool bmp_frames(struct frames *frames, struct error *err)
{
    struct bytes file = frames->upload->file;
    if (file.size < MASKS_END)
        return upload_refuse(frames->upload, "its BMP header", err);
    int bits = (int)sample_at(file.data + BITS_AT, SAMPLE_U16, false);
    double width = sample_at(file.data + WIDTH_AT, SAMPLE_I32, false),
           height = sample_at(file.data + HEIGHT_AT, SAMPLE_I32, false);
    if (!is_plain(file, bits))
        return error_set(err, ERR_UNKNOWN_FORMAT,
                         "the BMP picture is compressed, or of a rare kind; save it plain with 8 "
                         "or 24 bits a pixel, or as PNG");
    if (!format_check_shape(width, fabs(height), err))
        return false;
    size_t start = word_at(file, PIXELS_AT), row_size = round_up((size_t)width * bits / 8, 4),
           rows = (size_t)fabs(height), palette_at = INFO_AT + word_at(file, INFO_AT),
           stated = word_at(file, PALETTE_SIZE_AT),
           entries = bits > 8 ? 0
                     : stated ? stated
                              : PALETTE_SIZE;
    if (entries > PALETTE_SIZE || palette_at + entries * ENTRY_SIZE > start ||
        start + rows * row_size > file.size)
        return upload_refuse(frames->upload, "its BMP image", err);

    uint8_t palette[PALETTE_SIZE][COLOURS];
    for (size_t i = 0; i < entries; i++)
        memcpy(palette[i], file.data + palette_at + i * ENTRY_SIZE, COLOURS);
    /* The bottom row comes first unless the height is negative, and blue comes before red. */
    size_t top = start + (height > 0 ? (rows - 1) * row_size : 0);
    struct shot shot = {.samples = {SAMPLE_U8, (int)width, .height = (int)rows},
                        .data = file.data + top + (entries ? 0 : COLOURS - 1),
                        .column_step = bits / 8,
                        .row_step = height > 0 ? -(ptrdiff_t)row_size : (ptrdiff_t)row_size,
                        .colour_step = entries ? 0 : -1,
                        .palette = entries ? (const uint8_t (*)[COLOURS])palette : NULL,
                        .palette_size = (int)entries};
    return frames_add(frames, &shot, err);
}
