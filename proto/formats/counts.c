#include "proto/formats/counts.h"

#include "optics/base/cancel.h"
#include "proto/options/option.h"

/* Float32 can still square and sum counts below this. */
#define LARGEST_COUNT 1e12

static bool check_frames(const struct header *header, int kind, struct error *err)
{
    int frames = max_int(header->frames, 1);
    if (header->cloud.places || header->unit.name || header->masked)
        return error_set(
            err, ERR_BAD_OPTION,
            "the %s file holds heights, and not a camera's counts; leave interferogram out",
            header->format);
    if (kind == INTERFEROGRAM_STACK)
        return (frames >= LEAST_FRAMES && frames <= MOST_FRAMES) ||
               error_set(err, ERR_BAD_SHAPE, "a stack takes %d to %d frames, and this has %d%s",
                         LEAST_FRAMES, MOST_FRAMES, frames,
                         strcmp(header->format, "raw") == 0 ? "; give frames" : "");
    return frames == 1 ||
           error_set(err, ERR_BAD_SHAPE,
                     "a mosaic or a single frame is one picture, and this has %d", frames);
}

static double greatest_of(enum sample_type type)
{
    const struct sample_info *info = &sample_types[type];
    return *info->name == 'f'
               ? LARGEST_COUNT
               : fmin(ldexp(1, 8 * (int)info->size - (*info->name == 'i')) - 1, LARGEST_COUNT);
}

static float linear(double count, double gamma)
{
    return (float)(gamma == 1 ? count : copysign(pow(fabs(count), gamma), count));
}

static bool convert(const struct header *header, double gamma, float *counts, struct error *err)
{
    const struct samples *samples = &header->samples;
    size_t frames = max_int(header->frames, 1), width = samples->width, height = samples->height,
           size = sample_types[samples->type].size;
    for (size_t frame = 0; frame < frames; frame++)
        for (size_t row = 0; row < height; row++) {
            if (!cancel_check(err))
                return false;
            for (size_t column = 0; column < width; column++) {
                size_t pixel = samples->by_columns ? column * height + row : row * width + column,
                       at = header->frames_vary_fastest ? pixel * frames + frame
                                                        : frame * width * height + pixel;
                *counts++ = linear(
                    sample_at(header->data + at * size, samples->type, samples->big_endian), gamma);
            }
        }
    return true;
}

bool counts_describe(struct reader *reader, struct input *input, struct error *err)
{
    struct header *header = &input->header;
    struct input_options *options = &input->in_force;
    const struct samples *samples = &header->samples;
    double gamma = isnan(options->gamma) ? 1 : options->gamma;
    if (!check_frames(header, options->interferogram, err))
        return false;
    if (options->interferogram == INTERFEROGRAM_STACK && options->frames != OPTION_UNSET &&
        options->frames != header->frames)
        return error_set(err, ERR_BAD_SHAPE,
                         "frames is %d, and the stack has %d; look for a missing or a stray frame",
                         options->frames, header->frames);
    if (options->unit != OPTION_UNSET || isfinite(options->invalid))
        warning_add(reader->warnings, WARN_OPTION_IGNORED,
                    "unit and invalid do not apply to an interferogram");
    options->unit = options->default_unit = OPTION_UNSET;
    options->invalid = NAN;
    header->unit = units[UNIT_FRINGES];
    header->zero = 0;
    header->gain = 1;

    enum sample_type type = samples->type;
    size_t size = sample_types[type].size;
    struct stack *stack = &input->stack;
    *stack = (struct stack){header->data,
                            type == SAMPLE_U8    ? COUNT_U8
                            : type == SAMPLE_U16 ? COUNT_U16
                                                 : COUNT_F32,
                            samples->width,
                            samples->height,
                            max_int(header->frames, 1),
                            false,
                            fminf(linear(greatest_of(type), gamma), (float)LARGEST_COUNT)};
    if ((stack->type != COUNT_F32 || type == SAMPLE_F32) && gamma == 1 && !samples->by_columns &&
        !header->frames_vary_fastest && (size == 1 || !samples->big_endian) &&
        (uintptr_t)header->data % size == 0)
        return true;
    stack->type = COUNT_F32;
    float *counts = reader->take(reader, stack_bytes(stack), err);
    if (!counts || !convert(header, gamma, counts, err))
        return false;
    stack->counts = header->data = (const uint8_t *)counts;
    header->samples = (struct samples){SAMPLE_F32, stack->width, .height = stack->height};
    header->frames_vary_fastest = false;
    return true;
}
