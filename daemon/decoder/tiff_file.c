#include "daemon/decoder/tiff_file.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>

static struct bytes file;
static size_t position;

/* The library passes over a tag or a page that it cannot read, and either may matter. */
static bool damaged;

static tmsize_t read_bytes(thandle_t handle, void *to, tmsize_t size)
{
    (void)handle;
    if (position > file.size || (size_t)size > file.size - position) {
        damaged = true;
        return 0;
    }
    memcpy(to, file.data + position, size);
    position += size;
    return size;
}

static toff_t seek(thandle_t handle, toff_t offset, int whence)
{
    (void)handle;
    return position = offset + (whence == SEEK_CUR ? position : whence == SEEK_END ? file.size : 0);
}

static toff_t file_size(thandle_t handle)
{
    (void)handle;
    return file.size;
}

static int close_nothing(thandle_t handle)
{
    (void)handle;
    return 0;
}

unsigned tiff_short(TIFF *tiff, uint32_t tag, uint16_t otherwise)
{
    TIFFGetField(tiff, tag, &otherwise);
    return otherwise;
}

uint32_t tiff_long(TIFF *tiff, uint32_t tag, uint32_t otherwise)
{
    TIFFGetField(tiff, tag, &otherwise);
    return otherwise;
}

int tiff_seek_page(TIFF *tiff, int wanted)
{
    int count = 0;
    for (bool more = TIFFSetDirectory(tiff, 0); more; more = TIFFReadDirectory(tiff)) {
        count += !(tiff_long(tiff, TIFFTAG_SUBFILETYPE, 0) & FILETYPE_REDUCEDIMAGE);
        if (count > wanted || TIFFLastDirectory(tiff))
            return count;
    }
    damaged = true;
    return count;
}

TIFF *tiff_open(const struct decoder_input *upload, int *pages, struct error *err)
{
    file = upload->file;
    position = 0;
    errno = 0;
    TIFFSetErrorHandler(NULL);
    TIFFSetWarningHandler(NULL);
    TIFF *tiff = TIFFClientOpen("upload", "rm", NULL, read_bytes, read_bytes, seek, close_nothing,
                                file_size, NULL, NULL);
    *pages = tiff ? tiff_seek_page(tiff, INT_MAX) : 0;
    return (*pages > 0 && !damaged) || upload_refuse(upload, "its TIFF directory", err) ? tiff
                                                                                        : NULL;
}

static void note_damage(const char *module, const char *format, va_list arguments)
{
    (void)module, (void)format, (void)arguments;
    damaged = true;
}

void tiff_heed_warnings(bool heed)
{
    TIFFSetErrorHandler(heed ? note_damage : NULL);
    TIFFSetWarningHandler(heed ? note_damage : NULL);
}

bool tiff_is_damaged(void)
{
    return damaged;
}

bool tiff_check_compression(TIFF *tiff, struct error *err)
{
    unsigned compression = tiff_short(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    if (!TIFFIsCODECConfigured(compression))
        return error_set(err, ERR_UNKNOWN_FORMAT,
                         "the TIFF file has compression %u, which flatd cannot undo; save it "
                         "plain, or with LZW or deflate",
                         compression);
    return true;
}

bool tiff_sample_type(TIFF *tiff, enum sample_type *type)
{
    unsigned bits = tiff_short(tiff, TIFFTAG_BITSPERSAMPLE, 1),
             format = tiff_short(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
    char name[16];
    snprintf(name, sizeof name, "%c%u", format <= SAMPLEFORMAT_IEEEFP ? "?uif"[format] : '?', bits);
    for (*type = 0; *type < SAMPLE_TYPE_COUNT; ++*type)
        if (strcmp(sample_types[*type].name, name) == 0)
            return true;
    return false;
}
