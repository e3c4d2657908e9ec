/* An input's samples as the pipeline's source, with its padding made no data. */
#pragma once

#include "daemon/compute/arena.h"
#include "optics/pipeline.h"
#include "proto/formats/input.h"

struct decoding {
    struct map_source source;
    struct input *input; /* whose options in force gain each padding that is found */
    struct arena *arena;
    struct encoding encoding; /* its room is in the arena, once the host needs the pixels */
};

/* `samples` is the buffer that the input's samples lie in. `on_device` says that the back end has
 * memory of its own. */
bool decoding_start(struct decoding *decoding, struct input *input, struct buffer *samples,
                    struct arena *arena, bool on_device, struct error *err);

/* Makes the source's pixels here and now, if it is still encoded. */
bool decoding_on_host(struct decoding *decoding, struct error *err);

/* Warns of the padding, and refuses a pedestal that the samples' type could not hold exactly. */
bool decoding_finish(const struct decoding *decoding, double level, struct warnings *warnings,
                     struct error *err);

/* The whole frame in float64, as input_write_heights gives it but with no data for its padding. */
void decoding_write_heights(const struct decoding *decoding, double *heights_nm);
