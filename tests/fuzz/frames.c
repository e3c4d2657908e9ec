/* Any bytes as a frame. A header that is accepted must decode within them. */
#include "tests/fuzz/fuzz.h"

#include "proto/measure_options.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct measure_options options;
    struct warnings warnings = {0};
    struct input input;
    struct error err;
    struct bytes bytes = {data, size};
    require(measure_options_parse(&(struct settings){0}, &options, &err));
    if (!input_describe(bytes, &options.input, &input, &warnings, &err))
        return 0;
    float *decoded = malloc(input_decoded_size(&input, bytes) + 1);
    struct frame frame;
    input_decode(&input, bytes, 0, decoded, &frame);
    volatile float last = frame.pixels[frame_size(&frame) - 1];
    (void)last;
    require(isfinite(frame.scale_nm) && frame.scale_nm != 0);
    free(decoded);
    return 0;
}
