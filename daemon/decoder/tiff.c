/* TIFF pages of one channel, of floats or of integers of 16 bits or more. */
#include "daemon/decoder/tiff_file.h"

enum {
    TAG_GEO_STEPS = 33550,
    TAG_GEO_MATRIX = 34264,
    TAG_GDAL_METADATA = 42112,
    TAG_GDAL_NODATA = 42113
};

/* A tag that this version of the library does not know comes with its length. */
static struct slice text_tag(TIFF *tiff, uint32_t tag)
{
    const TIFFField *field = TIFFFindField(tiff, tag, TIFF_ASCII);
    uint32_t length = UINT32_MAX;
    const char *text = NULL;
    if (field && TIFFFieldPassCount(field))
        TIFFGetField(tiff, tag, &length, &text);
    else if (field)
        TIFFGetField(tiff, tag, &text);
    return text ? (struct slice){text, text + strnlen(text, length)} : slice_of("");
}

/* What follows the key, to the end of its line or element. */
static struct slice value_after(struct slice text, const char *key)
{
    const char *at = memmem(text.at, slice_size(text), key, strlen(key));
    struct slice value = {at ? at + strlen(key) : text.end, text.end};
    for (const char *end = value.at; end < value.end; end++)
        if (is_one_of(*end, "\n<"))
            value.end = end;
    return value;
}

static bool read_type(TIFF *tiff, enum sample_type *type, struct error *err)
{
    unsigned bits = tiff_short(tiff, TIFFTAG_BITSPERSAMPLE, 1),
             channels = tiff_short(tiff, TIFFTAG_SAMPLESPERPIXEL, 1),
             format = tiff_short(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
    if (bits <= 8 || channels != 1 ||
        tiff_short(tiff, TIFFTAG_PHOTOMETRIC, 0) > PHOTOMETRIC_MINISBLACK)
        return error_set(err, ERR_NOT_HEIGHTS,
                         "the TIFF file is a picture, with %u channel%s of %u bits; for a camera's "
                         "fringes add interferogram=stack or mosaic, or else export the "
                         "heights as one grey channel of floats, or of 16 bits or more",
                         channels, channels == 1 ? "" : "s", bits);
    if (!tiff_check_compression(tiff, err))
        return false;
    return tiff_sample_type(tiff, type) ||
           error_set(err, ERR_UNKNOWN_FORMAT,
                     "the TIFF file has %s samples of %u bits; heights must be floats or integers "
                     "of 16, 32 or 64",
                     format >= SAMPLEFORMAT_COMPLEXINT ? "complex" : "odd", bits);
}

/* Plain strips that lie end to end need no copy. */
static bool find_in_place(struct bytes file, TIFF *tiff, struct header *header)
{
    if (TIFFIsTiled(tiff) || tiff_short(tiff, TIFFTAG_COMPRESSION, 1) != COMPRESSION_NONE ||
        tiff_short(tiff, TIFFTAG_FILLORDER, FILLORDER_MSB2LSB) != FILLORDER_MSB2LSB)
        return false;
    size_t start = TIFFGetStrileOffset(tiff, 0), size = samples_size(&header->samples),
           strip_size = TIFFStripSize(tiff);
    for (uint32_t i = 0; i < TIFFNumberOfStrips(tiff); i++)
        if (TIFFGetStrileOffset(tiff, i) != start + i * strip_size)
            return false;
    if (start == 0 || start > file.size || size > file.size - start)
        return false;
    header->data = file.data + start;
    header->samples.big_endian = TIFFIsBigEndian(tiff);
    return true;
}

static bool read_strips(TIFF *tiff, uint8_t *out, size_t size)
{
    for (uint32_t strip = 0; size > 0; strip++) {
        tmsize_t count = TIFFReadEncodedStrip(tiff, strip, out, (tmsize_t)size);
        if (count <= 0)
            return false;
        out += count, size -= count;
    }
    return true;
}

/* Those at the right and the bottom may overhang. */
static bool read_tiles(TIFF *tiff, const struct samples *samples, uint8_t *tile, uint8_t *out)
{
    size_t size = sample_types[samples->type].size, width = samples->width,
           height = samples->height, across = tiff_long(tiff, TIFFTAG_TILEWIDTH, 1),
           down = tiff_long(tiff, TIFFTAG_TILELENGTH, 1);
    for (size_t top = 0; top < height; top += down)
        for (size_t left = 0; left < width; left += across) {
            if (TIFFReadTile(tiff, tile, left, top, 0, 0) < 0)
                return false;
            for (size_t row = 0; row < down && top + row < height; row++)
                memcpy(out + ((top + row) * width + left) * size, tile + row * across * size,
                       (across < width - left ? across : width - left) * size);
        }
    return true;
}

static bool read_samples(const struct decoder_input *upload, TIFF *tiff, struct header *header,
                         struct error *err)
{
    enum sample_type type;
    if (!read_type(tiff, &type, err) ||
        !header_shape(header, type, tiff_long(tiff, TIFFTAG_IMAGEWIDTH, 0),
                      tiff_long(tiff, TIFFTAG_IMAGELENGTH, 0), err))
        return false;
    if (find_in_place(upload->file, tiff, header))
        return true;
    uint8_t *out = upload_take_samples(upload, header, err), *tile = NULL;
    if (!out || (TIFFIsTiled(tiff) && !(tile = upload_take(upload, TIFFTileSize(tiff), err))))
        return false;
    return (tile ? read_tiles(tiff, &header->samples, tile, out)
                 : read_strips(tiff, out, samples_size(&header->samples))) ||
           upload_refuse(upload, "its image", err);
}

/* It writes the micro sign as an escape. */
static struct slice imagej_unit(struct slice notes, const char *key)
{
    struct slice unit = value_after(notes, key);
    return slice_among(unit, "\\u00B5m") ? slice_of("um") : unit;
}

/* Any other program's resolution is for printing, and is seldom the part's. */
static bool read_imagej(TIFF *tiff, struct header *header, struct error *err)
{
    struct slice notes = text_tag(tiff, TIFFTAG_IMAGEDESCRIPTION),
                 lateral = imagej_unit(notes, "\nunit="), unit = imagej_unit(notes, "\nvunit=");
    if (!take_prefix(&notes, "ImageJ="))
        return true;
    float across = NAN, down = NAN; /* pixels in one unit */
    TIFFGetField(tiff, TIFFTAG_XRESOLUTION, &across);
    TIFFGetField(tiff, TIFFTAG_YRESOLUTION, &down);
    if (slice_size(lateral) > 0 && slice_size(value_after(notes, "\nyunit=")) == 0) {
        header->pixel_mm = length_spelt(lateral) / across / units[UNIT_MM].factor;
        header->pixel_aspect = (double)across / down;
    }
    if (!take_prefix(&unit, "Gray Value"))
        header_name_unit(header, unit);
    header->zero = slice_number_or(value_after(notes, "\nc0="), 0);
    header->gain = slice_number_or(value_after(notes, "\nc1="), 1);
    return slice_number_or(value_after(notes, "\ncf="), 0) == 0 ||
           error_set(err, ERR_UNKNOWN_FORMAT,
                     "ImageJ's calibration of the values is not a straight line; convert the image "
                     "to 32 bits there, which applies it");
}

static void read_tags(TIFF *tiff, struct header *header)
{
    struct slice gdal = text_tag(tiff, TAG_GDAL_METADATA),
                 unit = value_after(gdal, "role=\"unittype\">");
    header->measured_at = date_spelt(text_tag(tiff, TIFFTAG_DATETIME), "%Y:%m:%d %H:%M:%S");
    header->marker = slice_number_or(text_tag(tiff, TAG_GDAL_NODATA), NAN);
    header->zero = slice_number_or(value_after(gdal, "role=\"offset\">"), header->zero);
    header->gain = slice_number_or(value_after(gdal, "role=\"scale\">"), header->gain);
    if (unit.at < unit.end)
        header_name_unit(header, unit);
}

/* NULL unless it has at least so many. */
static const double *numbers_tag(TIFF *tiff, uint32_t tag, uint32_t least)
{
    uint32_t count = 0;
    const double *numbers = NULL;
    if (TIFFFindField(tiff, tag, TIFF_DOUBLE))
        TIFFGetField(tiff, tag, &count, &numbers);
    return count >= least ? numbers : NULL;
}

/* GeoTIFF's steps give the aspect and the way in which y runs. Their unit is a map projection's. */
static bool read_geotiff(TIFF *tiff, struct header *header, struct error *err)
{
    const double *matrix = numbers_tag(tiff, TAG_GEO_MATRIX, 16),
                 *steps = numbers_tag(tiff, TAG_GEO_STEPS, 2);
    if (!matrix && !steps)
        return true;
    double across = matrix ? matrix[0] : steps[0], down = matrix ? -matrix[5] : steps[1];
    header->pixel_aspect = fabs(down / across);
    header->bottom_up ^= down < 0;
    return (across > 0 && (!matrix || (matrix[1] == 0 && matrix[4] == 0))) ||
           error_set(err, ERR_UNKNOWN_FORMAT,
                     "the file's GeoTIFF tags give a rotation or a mirror image; save it upright");
}

/* The tag names the sides of the picture where the first row and the first column lie. */
static bool orient(const struct decoder_input *upload, unsigned orientation, struct header *header,
                   struct error *err)
{
    if (orientation >= ORIENTATION_LEFTTOP) {
        header_transpose(header);
        header->pixel_mm *= header->pixel_aspect;
        header->pixel_aspect = 1 / header->pixel_aspect;
        orientation -= ORIENTATION_LEFTTOP - ORIENTATION_TOPLEFT;
    }
    header->bottom_up = orientation == ORIENTATION_BOTRIGHT || orientation == ORIENTATION_BOTLEFT;
    return (orientation != ORIENTATION_TOPRIGHT && orientation != ORIENTATION_BOTRIGHT) ||
           upload_mirror(upload, header, err);
}

bool tiff_read(const struct decoder_input *upload, struct header *header, struct error *err)
{
    int pages, chosen;
    TIFF *tiff = tiff_open(upload, &pages, err);
    if (!tiff || !format_choose_image(upload->options->image, pages, &chosen, err))
        return false;
    tiff_seek_page(tiff, 0); /* where ImageJ describes them all */
    if (!read_imagej(tiff, header, err))
        return false;
    tiff_seek_page(tiff, chosen);
    read_tags(tiff, header);
    return read_samples(upload, tiff, header, err) &&
           orient(upload, tiff_short(tiff, TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT), header,
                  err) &&
           read_geotiff(tiff, header, err);
}
