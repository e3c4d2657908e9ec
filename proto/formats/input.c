#include "proto/formats/input.h"

#include "proto/formats/counts.h"
#include "proto/formats/derived.h"
#include "proto/formats/scale.h"
#include "proto/options/option.h"

#include <float.h>
#include <stdalign.h>

#define LEAST_RAW_HEIGHT 1e-20

bool input_options_check(const struct input_options *options, struct error *err)
{
    if (options->width == OPTION_UNSET)
        return options->height == OPTION_UNSET ||
               error_set(err, ERR_BAD_OPTION,
                         "height is for raw pixels, and needs width beside it");
    int height = options->height == OPTION_UNSET ? options->width : options->height;
    return format_check_shape(options->width, height, err);
}

static int int_or(int given, int otherwise)
{
    return given == OPTION_UNSET ? otherwise : given;
}

static double number_or(double given, double otherwise)
{
    return isnan(given) ? otherwise : given;
}

static struct samples raw_samples(const struct input_options *options)
{
    return (struct samples){
        .type = int_or(options->dtype, SAMPLE_F32),
        .width = options->width,
        .height = int_or(options->height, options->width),
        .big_endian = options->byte_order == ORDER_BIG,
        .by_columns = options->layout == LAYOUT_COLUMNS,
    };
}

static int raw_frames(const struct input_options *options)
{
    return is_interferogram(options) ? int_or(options->frames, 1) : 1;
}

bool input_check_length(const struct input_options *options, size_t length, struct error *err)
{
    if (length == 0)
        return error_set(err, ERR_EMPTY_BODY,
                         "the body is empty; send a frame, with curl as --data-binary @FILE");
    struct samples raw = raw_samples(options);
    int frames = raw_frames(options);
    return options->width == OPTION_UNSET || length == frames * samples_size(&raw) ||
           error_set(
               err, ERR_LENGTH_MISMATCH,
               "width=%d, height=%d and dtype=%s make %zu bytes, but the body has %zu; check all "
               "three%s, and with curl use --data-binary",
               raw.width, raw.height, sample_types[raw.type].name, frames * samples_size(&raw),
               length, options->interferogram == INTERFEROGRAM_STACK ? " and frames" : "");
}

static void describe_raw(struct input *input, struct bytes bytes)
{
    struct input_options *options = &input->in_force;
    input->header = header_blank("raw");
    input->header.samples = raw_samples(options);
    input->header.data = bytes.data;
    input->header.frames = raw_frames(options);
    options->height = input->header.samples.height;
    options->dtype = input->header.samples.type;
    options->byte_order = int_or(options->byte_order, ORDER_LITTLE);
    options->layout = int_or(options->layout, LAYOUT_ROWS);
}

static void drop_idle_options(struct input *input, struct warnings *warnings)
{
    struct input_options *options = &input->in_force;
    const struct {
        int *field;
        const char *name, *formats;
    } particular[] = {
        {&options->dtype, "dtype", "raw"},
        {&options->byte_order, "byte_order", "raw"},
        {&options->layout, "layout", "raw 4d-json"},
        {&options->frames, "frames",
         options->interferogram == INTERFEROGRAM_STACK ? input->header.format : "raw"},
        {&options->decimal, "decimal", "csv"},
        {&options->skip_rows, "skip_rows", "csv"},
        {&options->skip_columns, "skip_columns", "csv"},
        {&options->empty_rows, "empty_rows", "csv"},
        {&options->axes, "axes", "csv fits mat npz"},
        {&options->points, "points", "csv"},
        {&options->image, "image", "fits 4d 4d-h5 zygo-datx mat npz tiff x3p sur"},
        {&options->file_mask, "file_mask", "fits 4d-h5 codev-int"},
    };
    if (options->channel != OPTION_UNSET && input->header.channel == OPTION_UNSET &&
        !input->header.derivation.history.derived)
        warning_add(warnings, WARN_OPTION_IGNORED,
                    "channel is for a camera's pictures in colour, and this is not one");
    options->channel = input->header.channel;
    for (size_t i = 0; i < COUNT_OF(particular); i++) {
        if (*particular[i].field == OPTION_UNSET ||
            slice_among(slice_of(input->header.format), particular[i].formats))
            continue;
        if (!input->header.derivation.history
                 .derived) /* a profile's were for the maps in an average */
            warning_add(warnings, WARN_OPTION_IGNORED, "%s is for %s pixels, and this is %s",
                        particular[i].name, particular[i].formats, input->header.format);
        *particular[i].field = OPTION_UNSET;
    }
}

/* These were applied to the maps that went into it, and a shared profile would apply them twice. */
static void describe_derived(struct input_options *options, const char *what,
                             struct warnings *warnings)
{
    if (int_or(options->unit, UNIT_NM) != UNIT_NM || options->invert ||
        options->origin == ORIGIN_BOTTOM || isfinite(options->invalid) || options->offset_px.given)
        warning_add(warnings, WARN_OPTION_IGNORED,
                    "unit, invert, origin, invalid and offset_px do not apply to %s", what);
    options->unit = UNIT_NM;
    options->invert = false;
    options->origin = ORIGIN_TOP;
    options->invalid = NAN;
    options->offset_px = (struct offset){0};
}

/*
 * Turning a cropped file upside down turns its camera too. Of unknown height, that ends at row -1.
 */
static void resolve_offset(struct input *input)
{
    struct header *header = &input->header;
    struct offset given = input->in_force.offset_px;
    if (given.given) {
        header->offset_px[0] = given.column;
        header->offset_px[1] = given.row;
    } else if (header->located && input->in_force.origin == ORIGIN_BOTTOM) {
        header->offset_px[1] =
            header->camera_rows - (header->offset_px[1] + header->samples.height);
    }
    header->located = header->located || given.given;
}

/* The sample that stands for the option `invalid`, or NaN. */
static double invalid_sample(const struct input *input)
{
    const struct header *header = &input->header;
    return !isfinite(input->in_force.invalid)
               ? NAN
               : sample_nearest(header->samples.type,
                                (input->in_force.invalid - header->zero) / header->gain);
}

/* Whole numbers that are read as floats come out as NaN, or far below any height in any unit. */
static bool check_not_integers(const struct input *input, struct error *err)
{
    const struct samples *samples = &input->header.samples;
    struct bounds bounds = {{0, samples->width - 1}, {0, samples->height - 1}};
    double least = input->in_force.width != OPTION_UNSET ? LEAST_RAW_HEIGHT
                   : samples->type == SAMPLE_F32         ? FLT_MIN
                                                         : DBL_MIN;
    bool tiny = false;
    for (int i = 0; i < LATTICE_PIXELS; i++) {
        /* From the middle on, where a sound frame passes at once. */
        struct position at = lattice_position(bounds, (i + LATTICE_PIXELS / 2) % LATTICE_PIXELS);
        double size = fabs(samples_at(samples, input->header.data, at.row, at.column));
        if (size >= least && size < FRAME_NO_DATA_FROM)
            return true;
        tiny |= size > 0 && size < least;
    }
    return !tiny ||
           error_set(err, ERR_NOT_HEIGHTS,
                     "the values are all below %.0e, as when integers are read as %s; check dtype",
                     least, sample_types[samples->type].name);
}

bool input_describe(struct reader *reader, struct bytes bytes, struct input *input,
                    struct error *err)
{
    const struct input_options *options = reader->options;
    struct warnings *warnings = reader->warnings;
    struct header *header = &input->header;
    struct input_options *in_force = &input->in_force;
    *in_force = *options;
    /* A profile's shape, and its kind of interferogram, were for the maps in such a one. */
    if (format_matches(&format_average, bytes) || format_matches(&format_derived, bytes))
        in_force->width = in_force->height = in_force->interferogram = OPTION_UNSET;
    if (in_force->width != OPTION_UNSET && !options->recorded &&
        format_matches(&format_stack, bytes))
        return error_set(err, ERR_BAD_OPTION,
                         "width is for raw pixels, which come as one body with frames=N, and not "
                         "as several files");
    if (!input_check_length(in_force, bytes.size, err))
        return false;
    if (in_force->width != OPTION_UNSET)
        describe_raw(input, bytes);
    else if (!format_read(reader, bytes, header, err))
        return false;
    drop_idle_options(input, warnings);
    if (header->derivation.history.derived)
        describe_derived(in_force, derived_noun(header), warnings);
    if ((is_interferogram(in_force) && !counts_describe(reader, input, err)) ||
        !scale_resolve(input, warnings, err))
        return false;
    resolve_offset(input);
    if (!options->recorded) /* a result that gives no pixel size was made without one */
        in_force->pixel_mm = number_or(options->pixel_mm, header->pixel_mm);
    in_force->pixel_aspect = number_or(options->pixel_aspect, number_or(header->pixel_aspect, 1));
    in_force->axes = int_or(in_force->axes, header->axes);
    in_force->points =
        options->recorded ? in_force->points : int_or(header->points, in_force->points);
    in_force->file_mask = header->masked ? FILE_MASK_APPLY : in_force->file_mask;
    in_force->origin = int_or(in_force->origin, header->bottom_up ? ORIGIN_BOTTOM : ORIGIN_TOP);
    input->stack.bottom_up = in_force->origin == ORIGIN_BOTTOM;
    if (isfinite(in_force->invalid) && isnan(invalid_sample(input))) {
        warning_add(warnings, WARN_OPTION_IGNORED,
                    "invalid=%.10g is not a value that %s pixels can hold", options->invalid,
                    sample_types[header->samples.type].name);
        in_force->invalid = NAN;
    }
    return in_force->recorded || in_force->unscaled || is_interferogram(in_force) ||
           check_not_integers(input, err);
}

struct grid input_grid(const struct input *input)
{
    const struct header *header = &input->header;
    return (struct grid){
        {header->offset_px[0], header->offset_px[1], header->samples.width, header->samples.height},
        header->located,
        input->in_force.pixel_mm,
        input->in_force.pixel_aspect};
}

struct map input_to_map(const struct input *input)
{
    const struct derivation *derivation = &input->header.derivation;
    struct map map = map_on_grid(input_grid(input));
    map.meaning = (struct meaning){input->in_force.quantity == QUANTITY_WAVEFRONT,
                                   input->in_force.wavelength_nm, input->wedge};
    map.history.inverted = input->in_force.invert;
    map.history.bottom_first = input->in_force.origin == ORIGIN_BOTTOM;
    map.history.mirrored = input->in_force.axes == AXES_MIRRORED;
    map.history.swapped = input->in_force.axes == AXES_SWAPPED;
    map.history.by_columns = input->in_force.layout == LAYOUT_COLUMNS;
    snprintf(map.history.format, sizeof map.history.format, "%s", input->header.format);
    if (derivation->history.derived)
        map.history = derivation->history;
    map.history.scatter = derivation->deviations.data ? &derivation->scatter : NULL;
    return map;
}

bool grid_from_json(json_t *object, struct grid *grid)
{
    struct window *window = &grid->window;
    if (json_unpack(object, "{si si s[ii] sF}", "width", &window->width, "height", &window->height,
                    "offset_px", &window->left, &window->top, "pixel_aspect", &grid->aspect) != 0)
        return false;
    grid->pixel_mm = json_number_or_nan(json_object_get(object, "pixel_mm"));
    grid->located = json_is_true(json_object_get(object, "located")) || window->left || window->top;
    return format_check_shape(window->width, window->height, &(struct error){0}) &&
           offset_in_range(window->left) && offset_in_range(window->top) &&
           grid->aspect >= LEAST_PIXEL_ASPECT && grid->aspect <= MOST_PIXEL_ASPECT;
}

size_t input_decoded_size(const struct input *input)
{
    const struct header *header = &input->header;
    const struct samples *samples = &header->samples;
    bool usable = samples->type == SAMPLE_F32 && !samples->big_endian && !samples->by_columns &&
                  (uintptr_t)header->data % alignof(float) == 0 && isnan(header->marker) &&
                  header->no_data_from == FRAME_NO_DATA_FROM;
    return usable || is_interferogram(&input->in_force)
               ? 0
               : sizeof(float) * samples->width * samples->height;
}

static struct sample_rules rules_at(const struct input *input, double level)
{
    const struct header *header = &input->header;
    return (struct sample_rules){
        {invalid_sample(input), sample_nearest(header->samples.type, header->marker)},
        fmin(header->no_data_from, FRAME_NO_DATA_FROM),
        level};
}

struct frame input_frame(const struct input *input, double level, struct encoding *encoding)
{
    const struct header *header = &input->header;
    struct frame frame = {
        .width = header->samples.width,
        .height = header->samples.height,
        .bottom_up = input->in_force.origin == ORIGIN_BOTTOM,
        .marker = NAN,
        .offset_nm = input->zero_nm,
        .scale_nm = input->scale_nm,
    };
    if (is_interferogram(&input->in_force))
        return frame;
    *encoding =
        (struct encoding){header->samples, header->data, rules_at(input, level), encoding->room};
    if (input_decoded_size(input) == 0) {
        frame.pixels = (const float *)header->data;
        frame.marker = (float)encoding->rules.markers[0];
    } else {
        frame.offset_nm += level * input->scale_nm;
        frame.encoded = encoding;
    }
    return frame;
}

struct frame input_decode(const struct input *input, float *room)
{
    struct encoding encoding = {.room = room};
    struct frame frame = input_frame(input, 0, &encoding);
    frame_decode(&frame);
    return frame;
}

static double sample_of(const struct input *input, struct position position)
{
    const struct samples *samples = &input->header.samples;
    int row =
        input->in_force.origin == ORIGIN_BOTTOM ? samples->height - 1 - position.row : position.row;
    return samples_at(samples, input->header.data, row, position.column);
}

double input_stored_value(const struct input *input, struct position position)
{
    return input->header.zero + input->header.gain * sample_of(input, position);
}

void input_write_heights(const struct input *input, double *heights_nm)
{
    const struct samples *samples = &input->header.samples;
    struct sample_rules rules = rules_at(input, 0);
    for (struct position at = {0, 0}; at.row < samples->height; at.row++)
        for (at.column = 0; at.column < samples->width; at.column++) {
            double value = sample_of(input, at);
            *heights_nm++ =
                sample_has_data(value, &rules) ? input->zero_nm + value * input->scale_nm : NAN;
        }
}
