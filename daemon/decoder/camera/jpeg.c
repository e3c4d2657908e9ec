/* JPEG, grey or in colour. */
#include "daemon/decoder/camera/camera.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#include <jerror.h>
#include <jpeglib.h>

enum { EXIF_MARKER = JPEG_APP0 + 1, LONGEST_MARKER = 0xFFFF };

static void fail(j_common_ptr jpeg)
{
    longjmp(*(jmp_buf *)jpeg->client_data, 1);
}

/* Of missing or corrupt data the library only warns, and goes on with grey. */
static void fail_on_warning(j_common_ptr jpeg, int level)
{
    if (level < 0 && jpeg->err->msg_code != JWRN_JFIF_MAJOR)
        fail(jpeg);
}

static unsigned find_orientation(j_decompress_ptr jpeg)
{
    static const char title[] = "Exif\0";
    for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next)
        if (marker->data_length >= sizeof title && memcmp(marker->data, title, sizeof title) == 0)
            return exif_orientation(
                (struct bytes){marker->data + sizeof title, marker->data_length - sizeof title});
    return 0;
}

static bool read_picture(struct frames *frames, j_decompress_ptr jpeg, struct error *err)
{
    jpeg_mem_src(jpeg, frames->upload->file.data, frames->upload->file.size);
    jpeg_save_markers(jpeg, EXIF_MARKER, LONGEST_MARKER);
    jpeg_read_header(jpeg, TRUE);
    if (jpeg->out_color_space != JCS_GRAYSCALE && jpeg->out_color_space != JCS_RGB)
        return error_set(
            err, ERR_UNKNOWN_FORMAT,
            "the JPEG picture has %d channels, as for printing; save it as grey or RGB",
            jpeg->num_components);
    if (!format_check_shape(jpeg->image_width, jpeg->image_height, err))
        return false;
    jpeg_start_decompress(jpeg);
    struct shot shot = {
        .samples = {SAMPLE_U8, (int)jpeg->output_width, .height = (int)jpeg->output_height},
        .column_step = jpeg->output_components,
        .row_step = (ptrdiff_t)jpeg->output_width * jpeg->output_components,
        .colour_step = jpeg->output_components == COLOURS,
        .orientation = find_orientation(jpeg)};
    uint8_t *rows = frames_scratch(frames, (double)shot.row_step * jpeg->output_height, err);
    if (!rows)
        return false;
    while (jpeg->output_scanline < jpeg->output_height)
        jpeg_read_scanlines(jpeg, &(JSAMPROW){rows + jpeg->output_scanline * shot.row_step}, 1);
    jpeg_finish_decompress(jpeg);
    shot.data = rows;
    bool ok = frames_add(frames, &shot, err);
    free(rows);
    return ok;
}

bool jpeg_frames(struct frames *frames, struct error *err)
{
    jmp_buf escape;
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct jpeg = {.err = jpeg_std_error(&errors), .client_data = &escape};
    errors.error_exit = fail;
    errors.emit_message = fail_on_warning;
    if (setjmp(escape))
        return upload_refuse(frames->upload, "its JPEG image", err);
    jpeg_create_decompress(&jpeg);
    bool ok = read_picture(frames, &jpeg, err);
    jpeg_destroy_decompress(&jpeg);
    return ok;
}
