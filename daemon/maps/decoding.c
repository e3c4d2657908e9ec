#include "daemon/maps/decoding.h"

#define LARGEST_EXACT_INTEGER 0x1p52

static bool make_room(struct decoding *decoding, struct error *err)
{
    struct arena *arena = decoding->arena;
    bool pins = arena->pins;
    arena->pins = true;
    if (!decoding->encoding.room)
        decoding->encoding.room =
            arena_alloc(arena, sizeof(float) * window_size(decoding->source.map.grid.window), err);
    arena->pins = pins;
    return decoding->encoding.room != NULL;
}

bool decoding_on_host(struct decoding *decoding, struct error *err)
{
    struct frame *frame = &decoding->source.map.frame;
    if (frame->encoded && !make_room(decoding, err))
        return false;
    frame_decode(frame);
    return true;
}

/* The first padding value needs no copy of the frame: it becomes the frame's no-data marker. */
static bool blank(struct decoding *decoding, struct padding padding, struct error *err)
{
    struct frame *frame = &decoding->source.map.frame;
    float value = pixel_at(frame, padding.at);
    if (isnan(frame->marker) && padding.kept_within == 0)
        frame->marker = value;
    else if (decoding_on_host(decoding, err) && make_room(decoding, err))
        padding_blank(frame, value, padding.kept_within, decoding->encoding.room);
    else
        return false;
    decoding->source.map = map_with_frame(decoding->source.map, *frame);
    return true;
}

static bool decode(struct map_source *source, double level, struct error *err)
{
    struct decoding *decoding = CONTAINER_OF(source, struct decoding, source);
    const struct input_options *options = &decoding->input->in_force;
    source->map =
        map_with_frame(source->map, input_frame(decoding->input, level, &decoding->encoding));
    for (int i = 0; i < options->paddings; i++)
        if (!blank(decoding, options->padding[i], err))
            return false;
    return !decoding->input->header.cloud.places || decoding_on_host(decoding, err);
}

static bool drop_padding(struct map_source *source, struct padding padding, struct error *err)
{
    struct decoding *decoding = CONTAINER_OF(source, struct decoding, source);
    const struct input *input = decoding->input;
    struct input_options *options = &decoding->input->in_force;
    if (options->paddings == MOST_PADDINGS)
        return error_set(err, ERR_AMBIGUOUS,
                         "more than %d exact values look like marks for no data; save the map with "
                         "NaN for no data, or if they are heights add invalid=none",
                         MOST_PADDINGS);
    for (int i = 0; i < options->paddings; i++) /* what was kept of it was padding after all */
        if (input_stored_value(input, options->padding[i].at) ==
            input_stored_value(input, padding.at))
            padding.kept_within = 0;
    options->padding[options->paddings++] = padding;
    return blank(decoding, padding, err);
}

bool decoding_start(struct decoding *decoding, struct input *input, struct buffer *samples,
                    struct arena *arena, bool on_device, struct error *err)
{
    const struct input_options *options = &input->in_force;
    bool converts = input_decoded_size(input) > 0,
         finds_padding = !options->recorded && options->invalid != INVALID_NONE &&
                         !is_interferogram(options) && !input->header.derivation.history.derived;
    *decoding = (struct decoding){{input_to_map(input), converts ? &decoding->encoding : NULL,
                                   converts ? decode : NULL, finds_padding ? drop_padding : NULL},
                                  input,
                                  .arena = arena};
    buffer_pin(samples);
    return (!converts || on_device || make_room(decoding, err)) &&
           decode(&decoding->source, 0, err);
}

bool decoding_finish(const struct decoding *decoding, double level, struct warnings *warnings,
                     struct error *err)
{
    const struct input *input = decoding->input;
    for (int i = 0; i < input->in_force.paddings; i++) {
        char value[NUMBER_TEXT_SIZE];
        const struct padding *padding = &input->in_force.padding[i];
        warning_add(warnings, WARN_PADDING_DROPPED, "the value %s was taken for no data%s",
                    number_text(input_stored_value(input, padding->at), value),
                    padding->kept_within > 0 ? ", except among heights that are near it" : "");
    }
    enum sample_type type = input->header.samples.type;
    return (type != SAMPLE_I64 && type != SAMPLE_U64) || !(fabs(level) > LARGEST_EXACT_INTEGER) ||
           error_set(
               err, ERR_TOO_LARGE,
               "the heights lie near %.3g, where integers lose digits; take that level off first",
               level);
}

void decoding_write_heights(const struct decoding *decoding, double *heights_nm)
{
    const struct frame *frame = &decoding->source.map.frame;
    input_write_heights(decoding->input, heights_nm);
    for (int row = 0; decoding->input->in_force.paddings > 0 && row < frame->height; row++)
        for (int column = 0; column < frame->width; column++)
            if (!pixel_has_data(frame_pixel(frame, (struct position){row, column}), frame->marker))
                heights_nm[(size_t)row * frame->width + column] = NAN;
}
