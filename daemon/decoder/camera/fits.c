/* A FITS image as one frame, or a cube as a stack. */
#include "daemon/decoder/camera/camera.h"
#include "daemon/decoder/fits_keys.h"

#include <limits.h>
#include <stdlib.h>

enum { MOST_AXES = 8, MIRRORED = 2 };

/* Integers keep their type, whose greatest value says where the camera saturates. */
static const struct fits_type {
    int bitpix, code;
    enum sample_type type;
} integers[] = {{BYTE_IMG, TBYTE, SAMPLE_U8},
                {USHORT_IMG, TUSHORT, SAMPLE_U16},
                {SHORT_IMG, TSHORT, SAMPLE_I16}},
  floats = {FLOAT_IMG, TFLOAT, SAMPLE_F32};

static const struct fits_type *type_of(fitsfile *file)
{
    int bitpix = 0;
    fits_get_img_equivtype(file, &bitpix, &(int){0});
    for (size_t i = 0; i < COUNT_OF(integers); i++)
        if (integers[i].bitpix == bitpix && isnan(fits_number(file, "BLANK", NAN)))
            return &integers[i];
    return &floats;
}

static bool read_planes(struct frames *frames, fitsfile *file, const LONGLONG *shape,
                        struct error *err)
{
    const struct fits_type *type = type_of(file);
    ptrdiff_t size = (ptrdiff_t)sample_types[type->type].size;
    LONGLONG area = shape[0] * shape[1];
    uint8_t *plane = frames_scratch(frames, (double)(area * size), err);
    struct shot shot = {.samples = {type->type, (int)shape[0], .height = (int)shape[1]},
                        .data = plane,
                        .column_step = size,
                        .row_step = size * shape[0],
                        .orientation = frames->header->axes == AXES_MIRRORED ? MIRRORED : 0,
                        .bottom_up = frames->header->bottom_up};
    bool ok = plane != NULL;
    for (LONGLONG i = 0; ok && i < shape[2]; i++)
        ok = fits_read_img(file, type->code, 1 + i * area, area,
                           type == &floats ? &(float){NAN} : NULL, plane, &(int){0}, &(int){0}) == 0
                 ? frames_add(frames, &shot, err)
                 : upload_refuse(frames->upload, "its FITS image", err);
    free(plane);
    return ok;
}

static bool read_image(struct frames *frames, fitsfile *file, struct error *err)
{
    int status = 0, bitpix = 0, axes = 0;
    LONGLONG shape[MOST_AXES] = {0, 0, 1}, start = 0, end = 0;
    fits_get_img_paramll(file, MOST_AXES, &bitpix, &axes, shape, &status);
    fits_get_hduaddrll(file, NULL, &start, &end, &status);
    bool compressed = fits_is_compressed_image(file, &status);
    if (status != 0 || shape[2] < 1)
        return upload_refuse(frames->upload, "its FITS image's header", err);
    for (int axis = 3; axis < axes; axis++)
        if (axis >= MOST_AXES || shape[axis] != 1)
            return error_set(err, ERR_BAD_SHAPE, "the FITS image is %d-dimensional; a stack has 3",
                             axes);
    if (!format_check_shape((double)shape[0], (double)shape[1], err))
        return false;
    double size = (double)(shape[0] * shape[1]) * (double)shape[2] * abs(bitpix) / 8;
    if ((compressed ? (double)end : (double)start + size) > (double)frames->upload->file.size)
        return upload_refuse(frames->upload, "the end of its FITS image", err);
    return read_planes(frames, file, shape, err);
}

bool fits_frames(struct frames *frames, struct error *err)
{
    const struct input_options *options = frames->upload->options;
    fitsfile *file = fits_open_upload(frames->upload, err);
    if (!file)
        return false;
    int count = fits_seek_image(file, INT_MAX - 1), chosen;
    if (count == 0)
        return error_set(err, ERR_BAD_SHAPE, "the FITS file is truncated, or holds no image");
    if (!format_choose_image(options->image, count, &chosen, err))
        return false;
    fits_seek_image(file, chosen);
    if (frames->header->frames == 0)
        frames->header->measured_at = fits_date(file);
    bool ok = fits_describe(file, options, frames->header, err) && read_image(frames, file, err);
    fits_close_file(file, &(int){0});
    return ok;
}
