/* An input's samples as the pipeline's source: float32, with its padding made no data. */
#pragma once

#include "daemon/compute/arena.h"
#include "optics/pipeline.h"
#include "proto/formats/input.h"

struct decoding {
    struct map_source source;
    struct input *input; /* whose options in force gain each padding that is found */
    struct arena *arena;
    float *decoded; /* in the arena; NULL while the samples are used as they lie */
};

/* `samples` is the buffer that the input's samples lie in. */
bool decoding_start(struct decoding *decoding, struct input *input, struct buffer *samples,
                    struct arena *arena, struct error *err);

/* Warns of the padding, and refuses a pedestal that the samples' type could not hold exactly. */
bool decoding_finish(const struct decoding *decoding, double level, struct warnings *warnings,
                     struct error *err);

/* The whole frame in float64, as input_write_heights gives it but with no data for its padding. */
void decoding_write_heights(const struct decoding *decoding, double *heights_nm);
