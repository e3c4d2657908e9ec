/* FITS images, in any header unit, plain or tile-compressed, and the mask that may follow one. */
#include "daemon/decoder/fits_keys.h"

#include "proto/options/option.h"

#include <errno.h>

enum { BLOCK = 2880, MOST_AXES = 8 };

static const struct {
    int bitpix;
    enum sample_type type;
} types[] = {{BYTE_IMG, SAMPLE_U8},      {SHORT_IMG, SAMPLE_I16}, {LONG_IMG, SAMPLE_I32},
             {LONGLONG_IMG, SAMPLE_I64}, {FLOAT_IMG, SAMPLE_F32}, {DOUBLE_IMG, SAMPLE_F64}};

void fits_prepare(void)
{
    fits_init_cfitsio();
}

fitsfile *fits_open_upload(const struct decoder_input *upload, struct error *err)
{
    /* The library keeps these addresses, and reads whole blocks even if the file ends sooner. */
    static void *memory;
    static size_t size;
    memory = (void *)upload->file.data;
    size = round_up(upload->file.size, BLOCK);
    fitsfile *file;
    int status = errno = 0;
    return fits_open_memfile(&file, "frame", READONLY, &memory, &size, 0, NULL, &status) == 0 ||
                   upload_refuse(upload, "its FITS header", err)
               ? file
               : NULL;
}

int fits_seek_image(fitsfile *file, int wanted)
{
    int count = 0, kind, axes, status = 0;
    for (int unit = 1; count <= wanted && fits_movabs_hdu(file, unit, &kind, &status) == 0; unit++)
        count += kind == IMAGE_HDU && fits_get_img_dim(file, &axes, &status) == 0 && axes >= 2;
    return count;
}

/* Has the library scale the samples into new memory, with NaN for no data. */
static bool copy_image(const struct decoder_input *upload, fitsfile *file, enum sample_type type,
                       struct header *header, struct error *err)
{
    header->samples.type = type;
    void *samples = upload_take_samples(upload, header, err);
    bool narrow = type == SAMPLE_F32;
    int status = errno = 0;
    return samples && (fits_read_img(file, narrow ? TFLOAT : TDOUBLE, 1,
                                     (LONGLONG)header->samples.width * header->samples.height,
                                     narrow ? (void *)&(float){NAN} : &(double){NAN}, samples,
                                     &(int){0}, &status) == 0 ||
                       upload_refuse(upload, "its FITS image", err));
}

/* With `to_change`, the samples are a copy in floats, which the caller may alter. */
static bool read_image(const struct decoder_input *upload, fitsfile *file, bool to_change,
                       struct header *header, struct error *err)
{
    int status = 0, bitpix = 0, axes = 0;
    size_t type = 0;
    LONGLONG shape[MOST_AXES] = {0}, start = 0, end = 0;
    fits_get_img_paramll(file, MOST_AXES, &bitpix, &axes, shape, &status);
    fits_get_hduaddrll(file, NULL, &start, &end, &status);
    while (type < COUNT_OF(types) && types[type].bitpix != bitpix)
        type++;
    if (status != 0 || type == COUNT_OF(types))
        return upload_refuse(upload, "its FITS image's header", err);
    for (int axis = 2; axis < axes; axis++)
        if (axis >= MOST_AXES || shape[axis] != 1)
            return error_set(err, ERR_BAD_SHAPE,
                             "the FITS image is %d-dimensional; a frame has 2, and a camera's "
                             "frames need interferogram=stack",
                             axes);
    bool compressed = fits_is_compressed_image(file, &status);
    if (!header_shape(header, types[type].type, (double)shape[0], (double)shape[1], err))
        return false;
    if ((compressed ? (size_t)end : start + samples_size(&header->samples)) > upload->file.size)
        return upload_refuse(upload, "the end of its FITS image", err);
    double gain = fits_number(file, "BSCALE", 1), zero = fits_number(file, "BZERO", 0);
    bool narrow = !compressed && bitpix == FLOAT_IMG && gain == 1 && zero == 0;
    if (compressed || to_change)
        return copy_image(upload, file, narrow ? SAMPLE_F32 : SAMPLE_F64, header, err);
    header->samples.big_endian = true;
    header->data = upload->file.data + start;
    header->gain = gain;
    header->zero = zero;
    header->marker = bitpix > 0 ? fits_number(file, "BLANK", NAN) : NAN;
    return true;
}

static size_t pixels_in(const struct header *header)
{
    return (size_t)header->samples.width * header->samples.height;
}

/* The image after this one, if it has the same shape and only zeros and ones; or else NULL. */
static const uint8_t *find_mask(const struct decoder_input *upload, fitsfile *file, int image)
{
    int status = 0;
    long shape[2], next[2];
    fits_seek_image(file, image);
    if (fits_get_img_size(file, 2, shape, &status) != 0 ||
        fits_seek_image(file, image + 1) <= image + 1 ||
        fits_get_img_size(file, 2, next, &status) != 0 || memcmp(shape, next, sizeof shape) != 0)
        return NULL;
    struct header mask = header_blank(NULL);
    struct error ignored;
    uint8_t *marks = header_shape(&mask, SAMPLE_U8, (double)shape[0], (double)shape[1], &ignored)
                         ? upload_take_samples(upload, &mask, &ignored)
                         : NULL;
    double values[FRAME_MAX_SIDE];
    for (size_t at = 0; marks && at < pixels_in(&mask); at += shape[0]) {
        if (fits_read_img(file, TDOUBLE, (LONGLONG)at + 1, shape[0], NULL, values, &(int){0},
                          &status) != 0)
            return NULL;
        for (long i = 0; i < shape[0]; i++) {
            if (values[i] != 0 && values[i] != 1)
                return NULL;
            marks[at + i] = values[i] == 1;
        }
    }
    return marks;
}

static double height_at(const struct header *header, size_t index)
{
    return header->samples.type == SAMPLE_F32 ? ((const float *)header->data)[index]
                                              : ((const double *)header->data)[index];
}

/*
 * 1 marks no data, as in NumPy's masked arrays. But a picture of a pupil has 1 for data, so the
 * side on which the heights are all alike decides. Failing that, the ones must be few or hold the
 * corners.
 */
static bool choose_mark(const struct header *header, const uint8_t *marks, bool insisted, int *mark,
                        struct error *err)
{
    size_t count = pixels_in(header), width = header->samples.width, ones = 0;
    double seen[2] = {NAN, NAN};
    bool varies[2] = {false, false};
    for (size_t i = 0; i < count; i++) {
        double height = height_at(header, i);
        ones += marks[i];
        varies[marks[i]] |= fabs(height - seen[marks[i]]) > 0;
        seen[marks[i]] = isnan(height) ? seen[marks[i]] : height;
    }
    *mark = varies[0] || !varies[1];
    return !(varies[0] && varies[1]) || insisted || ones < count / 20 ||
           (marks[0] && marks[width - 1] && marks[count - width] && marks[count - 1]) ||
           error_set(err, ERR_AMBIGUOUS,
                     "the FITS file's next image is a mask, but its ones may be the part or what "
                     "is left out; add file_mask=apply if 1 is no data, or file_mask=ignore");
}

static bool apply_mask(const struct input_options *options, const uint8_t *marks,
                       struct header *header, struct error *err)
{
    int mark;
    if (!choose_mark(header, marks, options->file_mask == FILE_MASK_APPLY, &mark, err))
        return false;
    for (size_t i = 0; i < pixels_in(header); i++)
        if (marks[i] == mark && header->samples.type == SAMPLE_F32)
            ((float *)header->data)[i] = NAN;
        else if (marks[i] == mark)
            ((double *)header->data)[i] = NAN;
    return header->masked = true;
}

/* At the last header unit. A file that may have extensions, and ends early, may have lost a mask.
 */
static bool is_cut(const struct decoder_input *upload, fitsfile *file, bool may_extend)
{
    LONGLONG end = 0;
    fits_get_hduaddrll(file, NULL, NULL, &end, &(int){0});
    return (size_t)end > upload->file.size
               ? may_extend
               : (size_t)end < upload->file.size && upload->file.data[end] == 'X';
}

/* Which image is the map, and the mask to apply to it or NULL. */
static bool choose(const struct decoder_input *upload, fitsfile *file, int *chosen,
                   const uint8_t **marks, struct error *err)
{
    const struct input_options *options = upload->options;
    int may_extend = 0, count, last;
    fits_read_key(file, TLOGICAL, "EXTEND", &may_extend, NULL, &(int){0});
    if ((count = fits_seek_image(file, INT_MAX - 1)) == 0)
        return error_set(err, ERR_BAD_SHAPE,
                         "the FITS file is truncated, or holds no image of 2 dimensions");
    if (format_applies_mask(options) &&
        is_cut(upload, file, may_extend || fits_get_hdu_num(file, &last) > 1))
        return error_set(err, ERR_DAMAGED_FRAME,
                         "the FITS file is truncated, and may have lost a mask; copy it again, or "
                         "add file_mask=ignore");
    bool is_pair =
        count == 2 && options->image == OPTION_UNSET && (*marks = find_mask(upload, file, 0));
    if (!format_choose_image(options->image, count - is_pair, chosen, err))
        return false;
    *marks = !format_applies_mask(options) ? NULL
             : is_pair                     ? *marks
                                           : find_mask(upload, file, *chosen);
    return true;
}

bool fits_read(const struct decoder_input *upload, struct header *header, struct error *err)
{
    int chosen;
    const uint8_t *marks = NULL;
    fitsfile *file = fits_open_upload(upload, err);
    if (!file)
        return false;
    struct date of_file = fits_date(file);
    if (!choose(upload, file, &chosen, &marks, err))
        return false;
    fits_seek_image(file, chosen);
    header->measured_at = fits_date(file);
    if (header->measured_at.kind == DATE_UNKNOWN)
        header->measured_at = of_file;
    if (!fits_describe(file, upload->options, header, err) ||
        !read_image(upload, file, marks || header->axes == AXES_MIRRORED, header, err) ||
        (marks && !apply_mask(upload->options, marks, header, err)))
        return false;
    if (header->axes == AXES_MIRRORED)
        samples_mirror(&header->samples, (uint8_t *)header->data);
    return true;
}
