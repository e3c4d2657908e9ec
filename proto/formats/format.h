/* The file formats, behind one table. A file is recognised by its content, never by its name. */
#pragma once

#include "optics/combine/scatter.h"
#include "optics/map/cloud.h"
#include "optics/map/map.h"
#include "proto/formats/date.h"
#include "proto/formats/samples.h"
#include "proto/formats/units.h"
#include "proto/options/input_options.h"

struct bytes {
    const uint8_t *data;
    size_t size;
};

static inline struct bytes text_bytes(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

static inline struct slice bytes_text(struct bytes bytes)
{
    return (struct slice){(const char *)bytes.data, (const char *)bytes.data + bytes.size};
}

/* What a file says of itself. A number that it does not give is NaN. */
struct header {
    const char *format;
    struct samples samples;
    const uint8_t *data; /* within the file, or in memory from the reader */
    /* For an interferogram: how many such frames there are; 0 counts as 1. They follow each other,
     * or with `frames_vary_fastest`, a pixel's counts do. */
    int frames;
    bool frames_vary_fastest;
    int channel; /* the colour that these counts are of, or OPTION_UNSET */
    bool bottom_up;
    int axes, points; /* it was read as these values of those options have it; or OPTION_UNSET */
    bool masked;      /* a mask that the file holds beside its heights was applied */
    bool width_is_doubtful; /* by one column with no data */
    bool top_is_doubtful;   /* its first rows with no data may be blank lines */
    double marker, no_data_from;

    double zero, gain;      /* the stored value is zero + gain * sample */
    struct unit_info unit;  /* of the stored value; it has no name unless the file gives one */
    char unknown_unit[24];  /* one that it names, and that only an option can replace */
    bool wedge_is_doubtful; /* it holds a wavefront, and does not say of how many reflections */
    bool sign_is_doubtful;  /* it has a mark for inverted heights, which may be in them already */
    bool is_wavefront;      /* it says that its heights are not of a surface */
    double wavelength_nm, wedge, pixel_mm, pixel_aspect;
    double obliquity; /* a further factor on the wedge, which `unit` holds too; or 0 */
    double radius_mm; /* of a mirror's curvature, or 0 */
    struct date measured_at;

    /* The unit circle of its own program, in pixels from the top left. The radius is 0 for none. */
    struct {
        double cx, cy, radius;
    } circle;

    bool located;
    int offset_px[2]; /* the window's column and row on the camera */
    int camera_rows;  /* or 0 */

    /* Only scattered points have these. The places lie in the same memory as the samples. */
    struct cloud cloud;
    struct {
        double x, y, pitch; /* of the picture's top left pixel, and its size, in the unit of x */
    } picture;

    /*
     * Only a map that flatd derived from others has these; see derived.h. Its pixels are
     * nanometres, top row first, whatever the options.
     */
    struct derivation {
        char kind[32]; /* or empty */
        struct bytes notes, deviations;
        struct map_history history;
        struct scatter scatter;
        double thickness_mm;        /* of a blank whose index it maps, or 0 */
        double aperture_mm;         /* of a stitch's widest map, or 0 */
        double mismatch_nm;         /* in its overlaps */
        double blurred_mismatch_nm; /* 0 if it was not recorded */
    } derivation;
};

static inline size_t header_bytes(const struct header *header)
{
    return samples_size(&header->samples) * max_int(header->frames, 1);
}

enum { MOST_OFFSET_PX = 100000 };
#define LEAST_PIXEL_ASPECT 0.01
#define MOST_PIXEL_ASPECT 100

static inline bool offset_in_range(double offset)
{
    return fabs(offset) <= MOST_OFFSET_PX;
}

/* The most pieces of memory that one file takes: inflated, decoded, its cells, a grid, a cloud. */
enum { READER_MOST_TAKES = 5 };

/* What a format's reader gets from its caller: options, a place for warnings, and memory. */
struct reader {
    const struct input_options *options;
    struct warnings *warnings;
    size_t room; /* the most that `take` could ever give */

    /* Aligned memory that lasts as long as the header is used. NULL on failure. */
    void *(*take)(struct reader *reader, size_t size, struct error *err);

    /* Reads a format whose library cannot be trusted with the daemon's own process. */
    bool (*isolate)(struct reader *reader, struct bytes bytes, struct header *header,
                    struct error *err);
};

struct format {
    const char *name;
    struct bytes signature;
    bool (*has_signature)(struct bytes bytes); /* for one that is not a fixed beginning */
    bool (*recognises)(struct slice text);     /* for text that has no signature */

    /* Fills in a blank header, having checked that the samples are all there. NULL to isolate. */
    bool (*read)(struct reader *reader, struct bytes bytes, struct header *header,
                 struct error *err);

    const char *picture; /* what to call one that can hold only a camera's counts */
};

/* A bundle of a stack's files, in their order. */
#define STACK_SIGNATURE "FLATDST1"

#define SIGNED(text) .signature = {(const uint8_t *)(text), sizeof(text) - 1}

/* Every format, each defined as format_NAME. The first match wins, and the last takes any text. */
/* clang-format off */
#define FORMATS(X) \
    X(npy) X(average) X(derived) X(zygo_dat) X(zygo_asc) X(zygo_xyz) X(zygo_datx) X(4sight) \
    X(4d) X(fits) X(wyko) X(npz) X(x3p) X(tiff) X(png) X(jpeg) X(bmp) X(stack) X(sur) \
    X(mat) X(wyko_ascii) X(sdf) X(4sight_json) X(zemax_wavefront) X(codev) X(zemax) X(json) \
    X(dftfringe) X(table)
/* clang-format on */

#define X(name) extern const struct format format_##name;
FORMATS(X)
#undef X

#define X(name) +1 /* NOLINT(bugprone-macro-parentheses) */
extern const struct format *const formats[0 FORMATS(X)];
#undef X

struct header header_blank(const char *format);
bool format_matches(const struct format *format, struct bytes bytes);
bool format_read(struct reader *reader, struct bytes bytes, struct header *header,
                 struct error *err);

/* What the formats share. */

/* Converts the bytes to UTF-8. They are not copied if they are that already, or are not text. */
bool format_decode_text(struct reader *reader, struct bytes *bytes, struct error *err);

bool format_check_shape(double width, double height, struct error *err);

/* Checks the shape, and gives the header rows of this type. */
bool header_shape(struct header *header, enum sample_type type, double width, double height,
                  struct error *err);

/* Whether a number by which a file scales its heights is within these bounds. */
bool format_check_factor(const char *name, double value, double least, double most,
                         struct error *err);

/* Sets the header's unit, or notes that this spelling is unknown. */
void header_name_unit(struct header *header, struct slice text);

/* Makes the samples float64 rows, for a file that has `room` for that many at most. */
double *header_take_rows(struct header *header, struct reader *reader, double width, double height,
                         size_t room, struct error *err);

/* As header_take_rows, and fills the rows with the numbers that come next in *rest. */
double *header_read_rows(struct header *header, struct reader *reader, double width, double height,
                         struct slice whole, struct slice *rest, struct error *err);

/* For text whose heights stop too soon, where `rest` begins. Always false. */
bool header_refuse_heights(const struct header *header, struct slice whole, struct slice rest,
                           size_t found, struct error *err);

/* Gives the header its pixels' size and aspect. A step of 0 is one that is not known. */
bool header_set_steps(struct header *header, double x_nm, double y_nm, struct error *err);

/* Which of a file's maps the option `image` asks for, from 0. */
bool format_choose_image(int image, int count, int *chosen, struct error *err);

/* Whether to apply a mask that the file holds. A result that does not say so was made without it.
 */
bool format_applies_mask(const struct input_options *options);
