#include "daemon/measure.h"

#include "proto/formats/npy.h"

/* Heights may be this many times their range before float32 costs a noticeable share of it. */
#define PEDESTAL_LIMIT 4

/* Each round gains float32's 24 bits, and float64 has 53. */
enum { MOST_ROUNDS = 3 };

bool measurement_open(struct measurement *measurement, struct pool *pool, struct buffer *upload,
                      const struct measure_options *options, struct error *err)
{
    struct result *result = &measurement->result;
    result->options = *options;
    result->warnings = (struct warnings){0};
    measurement->upload = upload ? buffer_hold(upload) : NULL;
    measurement->decoded = NULL;
    struct bytes bytes = buffer_bytes(upload);
    if (!input_describe(bytes, &options->input, &result->input, &result->warnings, err))
        return false;
    result->options.fit.plan.pupil.pixel_aspect = result->input.in_force.pixel_aspect;
    size_t size = input_decoded_size(&result->input, bytes);
    return pool_could_hold(pool, pool_cost(bytes.size) + size, err);
}

static bool on_pedestal(double middle, double range)
{
    return fabs(middle) > PEDESTAL_LIMIT * range;
}

/*
 * Float64 or integer heights may sit on a pedestal that float32 cannot see past. Only the pixels
 * that take part can say so, since the rest may hold anything, and only the fit knows which those
 * are. So such a frame is decoded again with the pedestal taken off.
 */
bool measurement_run(struct measurement *measurement, struct fitter *fitter, struct pool *pool,
                     struct error *err)
{
    struct result *result = &measurement->result;
    struct fit_result *fit = &result->fit;
    struct bytes bytes = buffer_bytes(measurement->upload);
    size_t size = input_decoded_size(&result->input, bytes);
    if (size > 0 && !(measurement->decoded = pool_take(pool, size, err)))
        return false;
    float *decoded = measurement->decoded ? (float *)measurement->decoded->data : NULL;
    buffer_pin(decoded ? measurement->decoded : measurement->upload);

    struct warnings warnings;
    double level = 0;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        struct frame frame;
        bool rounded = input_decode(&result->input, bytes, level, decoded, &frame);
        warnings = (struct warnings){0};
        if (!fitter_load(fitter, &frame, err) ||
            !fitter_fit(fitter, &result->options.fit, fit, &warnings, err))
            return false;
        double middle = (fit->lowest + fit->highest) / 2;
        if (!rounded || !on_pedestal(middle, fit->highest - fit->lowest))
            break;
        level += middle;
    }
    warnings_merge(&result->warnings, &warnings);
    if (fit->padded) {
        char value[NUMBER_TEXT_SIZE];
        warning_add(
            &result->warnings, WARN_CONSTANT_BORDER,
            "the border holds one constant value, which was fitted as surface; if it means no "
            "data, add invalid=%s",
            number_text(input_stored_value(&result->input, bytes, fit->padding), value));
    }
    return true;
}

/* float32, unless a pedestal or sheer size would make that lose the heights. */
static enum sample_type type_for(const struct frame *map, const struct fit_result *fit)
{
    double range_nm = (fit->highest - fit->lowest) * fabs(map->scale_nm);
    double largest_nm = fmax(fabs(fit->lowest), fabs(fit->highest)) * fabs(map->scale_nm);
    bool blurs = fabs(map->offset_nm) * 0x1p-24 > range_nm * 2e-6;
    return blurs || largest_nm > 1e30 ? SAMPLE_F64 : SAMPLE_F32;
}

/* Takes a buffer that must fit beside `beside` more bytes and the measurement's own. */
static struct buffer *take_beside(const struct measurement *measurement, struct pool *pool,
                                  size_t size, size_t beside, struct error *err)
{
    size_t held =
        pool_cost(measurement->upload->size) + pool_cost(buffer_bytes(measurement->decoded).size);
    return pool_could_hold(pool, held + pool_cost(beside) + size, err) ? pool_take(pool, size, err)
                                                                       : NULL;
}

struct buffer *measurement_map(const struct measurement *measurement, struct fitter *fitter,
                               enum map_view view, struct pool *pool, struct error *err)
{
    const struct input *input = &measurement->result.input;
    const struct samples *samples = &input->header.samples;
    size_t drawn = view == VIEW_INPUT ? 0 : sizeof(float) * samples->width * samples->height;
    struct buffer *scratch = NULL, *file = NULL;
    if (drawn && !(scratch = take_beside(measurement, pool, drawn, drawn + NPY_HEADER_SIZE, err)))
        return NULL;
    struct frame map;
    if (fitter_render(fitter, view, scratch ? (float *)scratch->data : NULL, &map, err)) {
        /* A pedestal was taken off for the pupil's sake, at the other pixels' expense. */
        bool from_upload = view == VIEW_INPUT && map.offset_nm != 0;
        enum sample_type type = from_upload ? SAMPLE_F64 : type_for(&map, &measurement->result.fit);
        file = take_beside(measurement, pool, npy_size(&map, type), drawn, err);
        if (file && from_upload) {
            npy_write_header(type, map.width, map.height, file->data);
            input_write_heights(input, buffer_bytes(measurement->upload),
                                (double *)(file->data + NPY_HEADER_SIZE));
        } else if (file) {
            npy_write(&map, type, file->data);
        }
    }
    buffer_release(scratch);
    return file;
}

void measurement_rest(struct measurement *measurement)
{
    buffer_release(measurement->decoded);
    measurement->decoded = NULL;
}

void measurement_close(struct measurement *measurement)
{
    measurement_rest(measurement);
    buffer_release(measurement->upload);
    measurement->upload = NULL;
}
