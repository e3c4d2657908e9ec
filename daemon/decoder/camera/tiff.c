/* The pages of a TIFF file, grey or in colour, as frames. */
#include "daemon/decoder/camera/camera.h"
#include "daemon/decoder/tiff_file.h"

#include "proto/options/option.h"

#include <stdlib.h>

/* How a page is cut up. A strip is a tile as wide as the page. */
struct pieces {
    size_t across, down, planes, pixel_size;
};

static bool read_pieces(TIFF *tiff, const struct samples *samples, struct pieces pieces,
                        uint8_t *piece, uint8_t *out)
{
    size_t width = samples->width, height = samples->height, size = pieces.pixel_size,
           row_size = pieces.across * size;
    uint32_t index = 0;
    for (size_t plane = 0; plane < pieces.planes; plane++, out += width * height * size)
        for (size_t top = 0; top < height; top += pieces.down)
            for (size_t left = 0; left < width; left += pieces.across, index++) {
                size_t rows = pieces.down < height - top ? pieces.down : height - top,
                       columns = pieces.across < width - left ? pieces.across : width - left;
                tmsize_t wanted = (tmsize_t)((TIFFIsTiled(tiff) ? pieces.down : rows) * row_size);
                if (TIFFGetStrileOffset(tiff, index) == 0 ||
                    (TIFFIsTiled(tiff) ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(
                        tiff, index, piece, wanted) != wanted)
                    return false;
                for (size_t row = 0; row < rows; row++)
                    memcpy(out + ((top + row) * width + left) * size, piece + row * row_size,
                           columns * size);
            }
    return true;
}

/* Its entries have 16 bits, though some programs fill only the lower 8. */
static bool read_palette(TIFF *tiff, uint8_t palette[PALETTE_SIZE][COLOURS])
{
    uint16_t *map[COLOURS], all = 0;
    if (!TIFFGetField(tiff, TIFFTAG_COLORMAP, &map[0], &map[1], &map[2]))
        return false;
    for (int i = 0; i < PALETTE_SIZE * COLOURS; i++)
        all |= map[i % COLOURS][i / COLOURS];
    for (int i = 0; i < PALETTE_SIZE * COLOURS; i++)
        palette[i / COLOURS][i % COLOURS] = map[i % COLOURS][i / COLOURS] >> (all > 255 ? 8 : 0);
    return true;
}

static bool describe_page(TIFF *tiff, struct shot *shot, uint8_t palette[PALETTE_SIZE][COLOURS],
                          bool *in_colour, struct error *err)
{
    unsigned kind = tiff_short(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK),
             channels = tiff_short(tiff, TIFFTAG_SAMPLESPERPIXEL, 1);
    uint32_t width = tiff_long(tiff, TIFFTAG_IMAGEWIDTH, 0),
             height = tiff_long(tiff, TIFFTAG_IMAGELENGTH, 0);
    enum sample_type type;
    if (!tiff_check_compression(tiff, err) || !format_check_shape(width, height, err))
        return false;
    if (!tiff_sample_type(tiff, &type))
        return error_set(err, ERR_UNKNOWN_FORMAT,
                         "the TIFF file has odd samples of %u bits; save its counts with 8 or 16",
                         tiff_short(tiff, TIFFTAG_BITSPERSAMPLE, 1));
    if (kind == PHOTOMETRIC_YCBCR && tiff_short(tiff, TIFFTAG_COMPRESSION, 0) == COMPRESSION_JPEG &&
        TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB))
        kind = PHOTOMETRIC_RGB;
    *in_colour = kind == PHOTOMETRIC_RGB;
    *shot = (struct shot){.samples = {type, (int)width, .height = (int)height},
                          .orientation = tiff_short(tiff, TIFFTAG_ORIENTATION, 0),
                          .white_is_zero = kind == PHOTOMETRIC_MINISWHITE,
                          .palette_size = PALETTE_SIZE};
    if (kind == PHOTOMETRIC_PALETTE && type == SAMPLE_U8 && read_palette(tiff, palette))
        shot->palette = (const uint8_t (*)[COLOURS])palette;
    bool is_grey = kind == PHOTOMETRIC_MINISBLACK || shot->palette ||
                   (shot->white_is_zero && *sample_types[type].name == 'u');
    return (*in_colour ? channels == COLOURS || channels == COLOURS + 1
                       : is_grey && (channels == 1 || channels == 2)) ||
           error_set(err, ERR_UNKNOWN_FORMAT,
                     "the TIFF file has %u channels of %s, with photometric interpretation %u; "
                     "save each frame as a page of grey or RGB",
                     channels, sample_types[type].name, kind);
}

static bool read_page(struct frames *frames, TIFF *tiff, struct error *err)
{
    struct shot shot;
    uint8_t palette[PALETTE_SIZE][COLOURS];
    bool in_colour;
    if (!describe_page(tiff, &shot, palette, &in_colour, err))
        return false;
    size_t width = shot.samples.width, height = shot.samples.height,
           size = sample_types[shot.samples.type].size,
           channels = tiff_short(tiff, TIFFTAG_SAMPLESPERPIXEL, 1),
           strip_rows = tiff_long(tiff, TIFFTAG_ROWSPERSTRIP, UINT32_MAX);
    bool planar = tiff_short(tiff, TIFFTAG_PLANARCONFIG, 0) == PLANARCONFIG_SEPARATE;
    struct pieces pieces = {width, strip_rows < height ? strip_rows : height, planar ? channels : 1,
                            planar ? size : size * channels};
    if (TIFFIsTiled(tiff)) {
        pieces.across = tiff_long(tiff, TIFFTAG_TILEWIDTH, 0);
        pieces.down = tiff_long(tiff, TIFFTAG_TILELENGTH, 0);
    }
    size_t page_size = width * height * size * channels;
    uint8_t *page = frames_scratch(frames,
                                   (double)page_size + (double)pieces.across * (double)pieces.down *
                                                           (double)pieces.pixel_size,
                                   err);
    if (!page)
        return false;
    tiff_heed_warnings(true);
    bool whole = pieces.across > 0 && pieces.down > 0 &&
                 read_pieces(tiff, &shot.samples, pieces, page + page_size, page);
    tiff_heed_warnings(false);
    shot.data = page;
    shot.column_step = (ptrdiff_t)pieces.pixel_size;
    shot.row_step = (ptrdiff_t)(width * pieces.pixel_size);
    shot.colour_step = in_colour ? (ptrdiff_t)(planar ? width * height * size : size) : 0;
    bool ok = whole && !tiff_is_damaged() ? frames_add(frames, &shot, err)
                                          : upload_refuse(frames->upload, "its TIFF image", err);
    free(page);
    return ok;
}

/* ImageJ keeps each colour of a composite on a page of its own. */
static bool mixes_channels(TIFF *tiff)
{
    const char *notes = NULL, *key = "\nchannels=";
    TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &notes);
    const char *channels = notes ? strstr(notes, key) : NULL;
    return channels && strtol(channels + strlen(key), NULL, 10) > 1 &&
           (strstr(notes, "\nslices=") || strstr(notes, "\nframes="));
}

bool tiff_frames(struct frames *frames, struct error *err)
{
    int pages, first = 0, image = frames->upload->options->image;
    TIFF *tiff = tiff_open(frames->upload, &pages, err);
    if (!tiff || (image != OPTION_UNSET && !format_choose_image(image, pages, &first, err)))
        return false;
    tiff_seek_page(tiff, 0);
    if (image == OPTION_UNSET && mixes_channels(tiff))
        return error_set(err, ERR_AMBIGUOUS,
                         "the TIFF file's pages are of several channels; split them in ImageJ, and "
                         "send one");
    for (int page = first; page < (image == OPTION_UNSET ? pages : first + 1); page++) {
        tiff_seek_page(tiff, page);
        if (!read_page(frames, tiff, err))
            return false;
    }
    TIFFClose(tiff);
    return true;
}
