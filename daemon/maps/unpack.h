/* Runs the format readers of proto/formats with the pool's memory and the decoder's processes. */
#pragma once

#include "daemon/maps/loader.h"

/*
 * input_describe, for a file that is in the pool. *samples is NULL if they lie within it; else the
 * caller releases that buffer when it has done with the input.
 */
bool unpack_frame(struct loader *loader, struct bytes file, const struct input_options *options,
                  struct input *input, struct warnings *warnings, struct buffer **samples,
                  struct error *err);

struct pool_reader {
    struct reader reader;
    struct loader *loader;
    struct buffer *buffers[READER_MOST_TAKES];
    int count;
    size_t held;
};

/* For reading a file that is in the pool. */
struct pool_reader pool_reader_open(struct loader *loader, struct bytes file);

/* Releases all but the buffer that `wanted` points into, if any does, and gives that one. */
struct buffer *pool_reader_close(const struct pool_reader *own, const uint8_t *wanted);
