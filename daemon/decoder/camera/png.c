/* PNG, with no transformation of its counts. */
#include "daemon/decoder/camera/camera.h"

#include <png.h>
#include <stdlib.h>

static void read_bytes(png_structp png, png_bytep to, size_t size)
{
    struct bytes *rest = png_get_io_ptr(png);
    if (size > rest->size)
        png_error(png, "truncated");
    memcpy(to, rest->data, size);
    *rest = (struct bytes){rest->data + size, rest->size - size};
}

/* With the chunks for display passed over, whatever the library objects to is damage. */
static void be_strict(png_structp png)
{
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT, (png_const_bytep) "eXIf", 1);
    png_set_crc_action(png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
    png_set_benign_errors(png, 0);
}

static bool read_picture(struct frames *frames, png_structp png, png_infop info, struct error *err)
{
    png_read_info(png, info);
    int bits = png_get_bit_depth(png, info), kind = png_get_color_type(png, info);
    uint32_t width = png_get_image_width(png, info), height = png_get_image_height(png, info);
    if (bits < 8 && kind != PNG_COLOR_TYPE_PALETTE)
        return error_set(err, ERR_UNKNOWN_FORMAT,
                         "the PNG picture has counts of %d bits; save it with 8 or 16", bits);
    if (!format_check_shape(width, height, err))
        return false;
    png_set_packing(png);
    png_set_swap(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    ptrdiff_t size = bits == 16 ? 2 : 1, channels = png_get_channels(png, info);
    struct shot shot = {
        .samples = {size == 2 ? SAMPLE_U16 : SAMPLE_U8, (int)width, .height = (int)height},
        .column_step = channels * size,
        .row_step = (ptrdiff_t)png_get_rowbytes(png, info),
        .colour_step = channels >= COLOURS ? size : 0};
    uint8_t *rows = frames_scratch(frames, (double)shot.row_step * height, err);
    if (!rows)
        return false;
    for (int pass = 0; pass < passes; pass++)
        for (uint32_t row = 0; row < height; row++)
            png_read_row(png, rows + row * shot.row_step, NULL);
    png_read_end(png, info);

    png_colorp palette = NULL;
    png_bytep exif = NULL;
    png_uint_32 exif_size = 0;
    if (kind == PNG_COLOR_TYPE_PALETTE)
        png_get_PLTE(png, info, &palette, &shot.palette_size);
    png_get_eXIf_1(png, info, &exif_size, &exif);
    shot.data = rows;
    shot.palette = (const uint8_t (*)[COLOURS])palette;
    shot.orientation = exif_orientation((struct bytes){exif, exif_size});
    bool ok = frames_add(frames, &shot, err);
    free(rows);
    return ok;
}

static void fail(png_structp png, png_const_charp message)
{
    (void)message;
    png_longjmp(png, 1);
}

bool png_frames(struct frames *frames, struct error *err)
{
    struct bytes rest = frames->upload->file;
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, fail, NULL);
    png_infop info = png_create_info_struct(png);
    if (!info)
        return error_no_memory(err);
    if (setjmp(png_jmpbuf(png)))
        return upload_refuse(frames->upload, "its PNG image", err);
    png_set_read_fn(png, &rest, read_bytes);
    be_strict(png);
    bool ok = read_picture(frames, png, info, err);
    png_destroy_read_struct(&png, &info, NULL);
    return ok;
}
