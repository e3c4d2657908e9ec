/* Finds the reader for a camera's file, or for each file of a stack. */
#include "daemon/decoder/camera/camera.h"

#include "proto/formats/bundle.h"

#include <errno.h>

static const struct camera_format {
    const struct format *format;
    bool (*read)(struct frames *frames, struct error *err);
} readers[] = {{&format_png, png_frames},   {&format_jpeg, jpeg_frames}, {&format_bmp, bmp_frames},
               {&format_tiff, tiff_frames}, {&format_fits, fits_frames}, {&format_npy, npy_frames}};

static const struct camera_format *reader_of(struct bytes file)
{
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        if (format_matches(readers[i].format, file))
            return &readers[i];
    return NULL;
}

bool camera_reads(struct bytes file)
{
    return format_matches(&format_stack, file) || reader_of(file);
}

static bool read_file(struct frames *frames, struct error *err)
{
    const struct camera_format *reader = reader_of(frames->upload->file);
    struct header *header = frames->header;
    if (!reader)
        return error_set(err, ERR_UNKNOWN_FORMAT, "it is not PNG, TIFF, JPEG, BMP, FITS or .npy");
    if (header->format && header->format != reader->format->name)
        return error_set(err, ERR_BAD_SHAPE,
                         "it is %s, and the first is %s; a stack's files must be of one format",
                         reader->format->name, header->format);
    header->format = reader->format->name;
    errno = 0;
    return reader->read(frames, err);
}

static bool read_stack(struct frames *frames, struct decoder_input *each, struct error *err)
{
    struct bytes files[MOST_FRAMES];
    int count = MOST_FRAMES;
    if (!bundle_open(STACK_SIGNATURE, each->file, files, &count, err))
        return false;
    for (int i = 0; i < count; i++) {
        struct error cause;
        each->file = files[i];
        if (!read_file(frames, &cause))
            return error_set(err, cause.code, "file %d of %d: %.400s", i + 1, count, cause.message);
        if (count > 1 && frames->header->frames != i + 1)
            return error_set(err, ERR_BAD_SHAPE,
                             "file %d of %d holds %d frames; send one file that holds them all, or "
                             "one frame in each",
                             i + 1, count, frames->header->frames - i);
    }
    return true;
}

bool camera_read(const struct decoder_input *upload, struct header *header, struct error *err)
{
    struct decoder_input each = *upload;
    struct frames frames = {.upload = &each, .header = header};
    *header = header_blank(NULL);
    if (!(format_matches(&format_stack, upload->file) ? read_stack(&frames, &each, err)
                                                      : read_file(&frames, err)))
        return false;
    frames_finish(&frames);
    return true;
}
