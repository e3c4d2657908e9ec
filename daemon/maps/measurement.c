#include "daemon/maps/measurement.h"

#include "daemon/maps/unpack.h"
#include "optics/screen/cloud_engine.h"
#include "proto/formats/average.h"
#include "proto/formats/scale.h"
#include "proto/measurement/cloud_options.h"

#include <stdlib.h>

/* Heights may be this many times their range before float32 costs a noticeable share of it. */
#define PEDESTAL_LIMIT 4

#define LARGEST_EXACT_INTEGER 0x1p52

/* Each round gains float32's 24 bits, and float64 has 53. */
enum { MOST_ROUNDS = 3 };

/*
 * What a measurement holds at once beside its upload, in float32 frames: the decoded, corrected and
 * conditioned ones, the surface, and six for a padded PSD or the sorting for PVq.
 */
enum { MOST_IMAGES = 10 };

static size_t held_bytes(const struct measurement *measurement)
{
    const struct buffer *held[] = {measurement->upload, measurement->samples, measurement->decoded,
                                   measurement->corrected};
    size_t bytes = measurement->charged;
    for (size_t i = 0; i < COUNT_OF(held); i++)
        bytes += pool_cost(buffer_bytes(held[i]).size);
    return bytes;
}

static size_t image_bytes(const struct measurement *measurement)
{
    return sizeof(float) * window_size(input_grid(&measurement->result.input).window);
}

/* Whether the decoded frame fits in the pool. Also works out what would be enough for the rest. */
static bool check_room(struct measurement *measurement, struct error *err)
{
    double resize = fmax(measurement->result.options.conditioning.resize, 1);
    size_t image = pool_cost((size_t)((double)image_bytes(measurement) * resize * resize));
    struct loans *loans = &measurement->loans;
    loans->beside = held_bytes(measurement);
    loans->enough = loans->beside + MOST_IMAGES * image;
    return loans_could_add(loans, input_decoded_size(&measurement->result.input), err);
}

static bool is_average(const struct measurement *measurement)
{
    return measurement->result.input.header.notes.data != NULL;
}

/* A profile that served the maps is given again, and must not do its work twice. */
static bool open_average(struct measurement *measurement, struct error *err)
{
    struct result *result = &measurement->result;
    const struct treatment *maps = &measurement->treatment;
    const struct input_options *given = &result->options.input;
    json_t *summary = average_summary(&result->input.header, &result->warnings, err);
    if (!summary)
        return false;
    json_decref(summary);
    if (maps->thresholded && result->options.conditioning.threshold_nm.count > 0) {
        result->options.conditioning.threshold_nm.count = 0;
        warning_add(&result->warnings, WARN_OPTION_IGNORED,
                    "threshold_nm is not applied again, as the maps had one");
    }
    const char *unheeded =
        given->invert && !maps->inverted                        ? "invert"
        : given->origin == ORIGIN_BOTTOM && !maps->bottom_first ? "origin"
        : !isnan(given->wedge + maps->wedge) && !settings_agree(given->wedge, maps->wedge) ? "wedge"
                                                                                           : NULL;
    return !unheeded ||
           error_set(err, ERR_BAD_OPTION,
                     "%s applies to the maps, and not to their average; reanalyze them with it",
                     unheeded);
}

/* A design program's figures are on a circle that its file gives. */
static void take_own_circle(struct result *result)
{
    const struct header *header = &result->input.header;
    struct aperture *aperture = &result->options.fit.plan.pupil.aperture;
    if (header->circle.radius > 0 && aperture->kind == APERTURE_AUTO &&
        !reshaping_given(&result->options.conditioning.reshaping))
        *aperture = (struct aperture){APERTURE_GIVEN, header->circle.cx, header->circle.cy,
                                      header->circle.radius};
}

bool measurement_open(struct measurement *measurement, struct service *service,
                      struct buffer *upload, const struct measure_options *options,
                      struct error *err)
{
    struct result *result = &measurement->result;
    result->options = *options;
    result->warnings = (struct warnings){0};
    measurement->upload = upload ? buffer_hold(upload) : NULL;
    memset(result->correction_scales, 0, sizeof result->correction_scales);
    measurement->decoded = NULL;
    measurement->loans.pool = service->pool;
    if (!unpack_frame(service, buffer_bytes(upload), &options->input, &result->input,
                      &result->warnings, &measurement->samples, err) ||
        !treatment_of_input(&result->input, &measurement->treatment, err))
        return false;
    if (is_average(measurement) && !open_average(measurement, err))
        return false;
    if (result->input.header.width_is_doubtful &&
        options->fit.plan.pupil.aperture.kind == APERTURE_INSCRIBED)
        warning_add(
            &result->warnings, WARN_LAYOUT_ASSUMED,
            "every row ends in an empty cell, which may or may not be a column, and the frame was "
            "taken to be %d wide; give the circle as aperture=CX,CY,RADIUS",
            result->input.header.samples.width);
    if (result->input.header.top_is_doubtful &&
        (options->fit.plan.pupil.aperture.kind != APERTURE_AUTO ||
         options->fit.plan.pupil.rectangle.kind != RECTANGLE_NONE || *options->mask ||
         *options->reference || *options->subtract))
        warning_add(&result->warnings, WARN_LAYOUT_ASSUMED,
                    "the rows of bare separators under the title were read as rows with no data; "
                    "add empty_rows=keep, or empty_rows=skip if they are blank lines");
    take_own_circle(result);
    result->options.fit.plan.pupil.pixel_aspect = result->input.in_force.pixel_aspect;
    measure_options_take_light(&result->options, &result->input.in_force);
    result->options.metrics.cloud = result->input.header.cloud;
    return cloud_options_check(&result->options, &result->input.header, err) &&
           measure_options_check_frame(&result->options, input_grid(&result->input),
                                       &result->warnings, err) &&
           check_room(measurement, err);
}

static bool on_pedestal(double middle, double range)
{
    return fabs(middle) > PEDESTAL_LIMIT * range;
}

static bool is_corrected(const struct measurement *measurement)
{
    return measurement->corrections[CORRECTION_REFERENCE] ||
           measurement->corrections[CORRECTION_SUBTRACTED];
}

static bool take_buffers(struct measurement *measurement, struct error *err)
{
    size_t size = input_decoded_size(&measurement->result.input);
    if ((size > 0 && !(measurement->decoded = measurement_take(measurement, size, err))) ||
        (is_corrected(measurement) &&
         !(measurement->corrected = measurement_take(measurement, image_bytes(measurement), err))))
        return false;
    measurement->loans.beside = held_bytes(measurement);
    buffer_pin(measurement->corrected ? measurement->corrected
               : measurement->decoded ? measurement->decoded
               : measurement->samples ? measurement->samples
                                      : measurement->upload);
    return true;
}

/* The first value that is no data needs no copy of the frame, as the back end can pass it over. */
static bool drop_padding(struct measurement *measurement, struct padding padding, struct error *err)
{
    struct frame *frame = &measurement->original;
    float value = pixel_at(frame, padding.at);
    if (isnan(frame->marker) && padding.kept_within == 0) {
        frame->marker = value;
        return true;
    }
    if (!measurement->decoded) {
        if (!(measurement->decoded = measurement_take(measurement, image_bytes(measurement), err)))
            return false;
        measurement->loans.beside = held_bytes(measurement);
    }
    padding_blank(frame, value, padding.kept_within, (float *)measurement->decoded->data);
    return true;
}

/* *rounded says whether `level` could matter. */
static bool decode(struct measurement *measurement, double level, bool *rounded, struct error *err)
{
    const struct input *input = &measurement->result.input;
    float *decoded = measurement->decoded ? (float *)measurement->decoded->data : NULL;
    *rounded =
        input_decode(input, level, decoded, &measurement->original) || is_corrected(measurement);
    for (int i = 0; i < input->in_force.paddings; i++)
        if (!drop_padding(measurement, input->in_force.padding[i], err))
            return false;
    return true;
}

/* Makes *frame the corrected one, and notes in *losses what that cost. */
static bool correct(struct measurement *measurement, double level, struct frame *frame,
                    struct losses *losses, struct error *err)
{
    const struct result *result = &measurement->result;
    *frame = measurement->original;
    if (!is_corrected(measurement))
        return true;
    free(measurement->uncovered);
    if (!(measurement->uncovered = bitmask_new(frame->width, frame->height)))
        return error_no_memory(err);
    level = input_decoded_size(&result->input) > 0 ? 0 : level; /* decoding has taken it off */
    for (int kind = 0; kind < CORRECTION_KINDS; kind++) {
        const struct correction *correction = measurement->corrections[kind];
        if (!correction)
            continue;
        struct subtrahend taken = correction->heights;
        taken.scale = result->correction_scales[kind];
        patch_subtract(frame, input_grid(&result->input).window, &taken, level,
                       (float *)measurement->corrected->data, measurement->uncovered);
        losses->margin = max_int(losses->margin, correction->treatment.trim);
        level = 0;
    }
    if (bitmask_count(measurement->uncovered) > 0) {
        losses->uncovered = measurement->uncovered;
        losses->hash = bitmask_hash(measurement->uncovered);
    }
    return true;
}

static struct screening screening_of(const struct measurement *measurement)
{
    const struct input *input = &measurement->result.input;
    const struct input_options *options = &input->in_force;
    return (struct screening){
        &measurement->original,
        .finds_padding =
            !options->recorded && options->invalid != INVALID_NONE && !is_average(measurement),
        .allows_wrapped = measurement->result.options.accept & warning_bit(WARN_WRAPPED_PHASE),
        .fringe_nm = options->wavelength_nm * (isnan(input->wedge) ? DEFAULT_WEDGE : input->wedge)};
}

/* Makes the padding that was found no data, now and whenever the frame is decoded again. */
static bool take_padding(struct measurement *measurement, struct screening *screening,
                         struct error *err)
{
    struct input_options *options = &measurement->result.input.in_force;
    if (options->paddings == MOST_PADDINGS)
        return error_set(err, ERR_AMBIGUOUS,
                         "more than %d exact values look like marks for no data; save the map with "
                         "NaN for no data, or if they are heights add invalid=none",
                         MOST_PADDINGS);
    const struct input *input = &measurement->result.input;
    for (int i = 0; i < options->paddings; i++) /* what was kept of it was padding after all */
        if (input_stored_value(input, options->padding[i].at) ==
            input_stored_value(input, screening->padding.at))
            screening->padding.kept_within = 0;
    options->padding[options->paddings++] = screening->padding;
    return drop_padding(measurement, screening->padding, err);
}

/* A frame is screened on the camera's grid, so one that will be reshaped has a fit for that alone.
 */
static bool fit_unshaped(struct inspector *inspector, const struct frame *frame,
                         struct fit_spec spec, struct error *err)
{
    struct pupil_spec *pupil = &spec.plan.pupil;
    pupil->rectangle = (struct rectangle){0};
    pupil->aperture = (struct aperture){0};
    pupil->clear_aperture = 1;
    pupil->obscuration = 0;
    spec.plan.remove = 1 << ABERRATION_PISTON;
    fit_spec_plain(&spec, TERMS_AUTO);
    return fitter_load(inspector->fitter, frame, err) &&
           fitter_fit(inspector->fitter, &spec, inspector->fit, &(struct warnings){0}, err);
}

/* As far as the clipping, unless the screening finds padding first. */
static bool fit_screened(struct measurement *measurement, double level, struct screening *screening,
                         struct warnings *warnings, struct error *err)
{
    struct inspector *inspector = &measurement->inspector;
    const struct result *result = &measurement->result;
    const struct conditioning *steps = &result->options.conditioning;
    bool reshaped = reshaping_given(&steps->reshaping), screens = !result->input.in_force.recorded;
    double pixel_mm = result->input.in_force.pixel_mm;
    struct fit_spec spec = result->options.fit;
    struct frame frame;
    spec.probed = screens && !measurement->cloud_fitter ? &measurement->original : NULL;
    treatment_discount(&measurement->treatment, reshaped, &spec.plan.pupil);
    *warnings = (struct warnings){0};
    if (!correct(measurement, level, &frame, &spec.plan.pupil.losses, err))
        return false;
    const struct bitmask *uncovered = spec.plan.pupil.losses.uncovered;
    bool fits_twice = reshaped && screens;
    if (!(fits_twice ? fit_unshaped(inspector, &frame, spec, err)
                     : conditioning_start(inspector, steps, &frame, &spec, pixel_mm, err)))
        return uncovered && err->code == ERR_NO_VALID_PIXELS &&
               error_set(err, ERR_NO_OVERLAP,
                         "the part lies outside what is to be subtracted from it; check offset_px "
                         "and reference_circle");
    if (screens &&
        !(measurement->cloud_fitter
              ? cloud_screen(screening, level, inspector->fitter, inspector->fit, warnings, err)
              : screen_fitted(screening, &inspector->shop, inspector->fitter, inspector->fit,
                              warnings, err)))
        return false;
    if (screening->padded)
        return true;
    if ((fits_twice && !conditioning_start(inspector, steps, &frame, &spec, pixel_mm, err)) ||
        !conditioning_clip(inspector, steps, &spec, err))
        return false;
    if (uncovered)
        warning_add(warnings, WARN_NOT_COVERED,
                    "%zu of the frame's %zu valid pixels lie outside what was subtracted, and "
                    "became no data",
                    bitmask_count(uncovered),
                    bitmask_count(uncovered) + inspector->fit->valid_pixels);
    return true;
}

/* One round, with `level` taken off the stored values. *rounded says whether that could matter. */
static bool fit_at(struct measurement *measurement, double level, bool *rounded,
                   struct warnings *warnings, struct error *err)
{
    struct screening screening = screening_of(measurement);
    if (!decode(measurement, level, rounded, err))
        return false;
    if (!measurement->cloud_fitter)
        screen_edges(&screening);
    do {
        if ((screening.padded && !take_padding(measurement, &screening, err)) ||
            !fit_screened(measurement, level, &screening, warnings, err))
            return false;
    } while (screening.padded);
    return true;
}

static void note_padding(const struct input *input, struct warnings *warnings)
{
    for (int i = 0; i < input->in_force.paddings; i++) {
        char value[NUMBER_TEXT_SIZE];
        const struct padding *padding = &input->in_force.padding[i];
        warning_add(warnings, WARN_PADDING_DROPPED, "the value %s was taken for no data%s",
                    number_text(input_stored_value(input, padding->at), value),
                    padding->kept_within > 0 ? ", except among heights that are near it" : "");
    }
}

/*
 * Float64 or integer heights may sit on a pedestal that float32 cannot see past. Only the pixels
 * that take part can say so, since the rest may hold anything, and only the fit knows which those
 * are. So such a frame is decoded again with the pedestal taken off.
 */
bool measurement_run(struct measurement *measurement, struct fitter *fitter, struct error *err)
{
    struct result *result = &measurement->result;
    struct fit_result *fit = &result->found.fit;
    struct inspector *inspector = &measurement->inspector;
    struct cloud cloud = result->input.header.cloud;
    if (cloud.places && !(fitter = measurement->cloud_fitter = cloud_fitter_new(cloud, err)))
        return false;
    const struct engine *engine = fitter_engine(fitter);
    inspector->shop = (struct workshop){
        engine->backend->pixels, engine, {loans_borrow, loans_give_back, &measurement->loans}};
    inspector->fitter = fitter;
    inspector->fit = fit;
    inspector->state = &result->conditioned;
    if (!take_buffers(measurement, err))
        return false;

    struct warnings warnings;
    double level = 0;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        bool rounded;
        if (!fit_at(measurement, level, &rounded, &warnings, err))
            return false;
        double middle = (fit->lowest + fit->highest) / 2;
        if (!rounded || !on_pedestal(middle, fit->highest - fit->lowest))
            break;
        level += middle;
    }
    enum sample_type type = result->input.header.samples.type;
    if ((type == SAMPLE_I64 || type == SAMPLE_U64) && fabs(level) > LARGEST_EXACT_INTEGER)
        return error_set(
            err, ERR_TOO_LARGE,
            "the heights lie near %.3g, where integers lose digits; take that level off first",
            level);
    note_padding(&result->input, &warnings);
    if (is_average(measurement) &&
        !average_doubt_unlike(&result->input.header, result->options.fit.plan.remove, fit,
                              &warnings, err))
        return false;
    warnings_merge(&result->warnings, &warnings);
    if (!conditioning_finish(inspector, &result->options.conditioning, err))
        return false;
    warnings_merge(&result->warnings, &inspector->warnings);
    return true;
}

static bool judge(struct result *result, struct error *err)
{
    return limits_judge(&result->options.limits, &result->found, result->options.accept,
                        &result->warnings, &result->verdict, err);
}

static bool measure_and_judge(struct measurement *measurement, struct error *err)
{
    struct result *result = &measurement->result;
    struct inspector *inspector = &measurement->inspector;
    inspector->warnings = (struct warnings){0};
    if (!metrics_measure(inspector, &result->options.metrics, &result->found.metrics, err))
        return false;
    warnings_merge(&result->warnings, &inspector->warnings);
    return judge(result, err);
}

/* A trim is for a noisy rim, but the drawing counts every pixel of its clear aperture. */
static bool doubt_trim(struct measurement *measurement, struct error *err)
{
    struct result *result = &measurement->result, *trimmed = malloc(sizeof *trimmed);
    struct fitter *fitter = measurement->inspector.fitter;
    if (!trimmed)
        return error_no_memory(err);
    *trimmed = *result;
    measurement_rest(measurement);
    result->options.fit.plan.pupil.trim = 0;
    bool ok = measurement_run(measurement, fitter, err) && measure_and_judge(measurement, err);
    double pv_nm = result->found.fit.surface.pv_nm;
    bool passes = result->verdict.outcome == VERDICT_PASS;
    *result = *trimmed;
    free(trimmed);
    if (ok && !passes)
        warning_add(
            &result->warnings, WARN_TRIM_DECIDES,
            "trim=%d cuts into the clear aperture; without it the PV is %.4g nm, and the part "
            "does not pass",
            result->options.fit.plan.pupil.trim, pv_nm);
    return ok && judge(result, err);
}

bool measurement_judge(struct measurement *measurement, struct error *err)
{
    const struct result *result = &measurement->result;
    return measure_and_judge(measurement, err) &&
           (result->verdict.outcome != VERDICT_PASS || !result->conditioned.trimmed_within ||
            result->options.fit.plan.pupil.trim == 0 || doubt_trim(measurement, err));
}

void measurement_write_input(const struct measurement *measurement, double *heights_nm)
{
    const struct frame *frame = &measurement->original;
    input_write_heights(&measurement->result.input, heights_nm);
    for (int row = 0; measurement->result.input.in_force.paddings > 0 && row < frame->height; row++)
        for (int column = 0; column < frame->width; column++)
            if (!pixel_has_data(frame_row(frame, row)[column], frame->marker))
                heights_nm[(size_t)row * frame->width + column] = NAN;
}

bool measurement_fitted_as_decoded(const struct measurement *measurement)
{
    const struct inspector *inspector = &measurement->inspector;
    return fitter_frame(inspector->fitter)->offset_nm == 0 && !is_corrected(measurement) &&
           !inspector->image.pixels;
}

struct buffer *measurement_take(const struct measurement *measurement, size_t size,
                                struct error *err)
{
    struct loans loans = measurement->loans;
    loans.beside = held_bytes(measurement);
    return loans_take_beside(&loans, size, err);
}

void measurement_rest(struct measurement *measurement)
{
    buffer_release(measurement->decoded);
    buffer_release(measurement->corrected);
    measurement->decoded = measurement->corrected = NULL;
    free(measurement->uncovered);
    measurement->uncovered = NULL;
    selection_clear(&measurement->inspector.selection);
    struct workshop *shop = &measurement->inspector.shop;
    if (shop->ops)
        shop->ops->end_loans(shop);
    *shop = (struct workshop){0};
    cloud_fitter_free(measurement->cloud_fitter);
    measurement->cloud_fitter = NULL;
    loans_end(&measurement->loans);
    measurement->inspector.image.pixels = NULL;
}

void measurement_close(struct measurement *measurement)
{
    measurement_rest(measurement);
    buffer_release(measurement->upload);
    buffer_release(measurement->samples);
    measurement->upload = measurement->samples = NULL;
}
