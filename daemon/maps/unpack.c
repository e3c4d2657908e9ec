#include "daemon/maps/unpack.h"

static void *take(struct reader *reader, size_t size, struct error *err)
{
    struct pool_reader *own = CONTAINER_OF(reader, struct pool_reader, reader);
    struct pool *pool = own->loader->pool;
    struct buffer *buffer = pool_take_beside(pool, size, own->held, err);
    if (!buffer)
        return NULL;
    own->held += pool_cost(size);
    own->buffers[own->count++] = buffer;
    return buffer->data;
}

static bool isolate(struct reader *reader, struct bytes file, struct header *header,
                    struct error *err)
{
    return decoders_read(CONTAINER_OF(reader, struct pool_reader, reader)->loader->decoders, reader,
                         file, header, err);
}

struct pool_reader pool_reader_open(struct loader *loader, struct bytes file)
{
    size_t held = pool_cost(file.size), budget = pool_stats(loader->pool).budget_bytes;
    return (struct pool_reader){
        {.room = budget > held ? budget - held : 0, take, isolate}, loader, .held = held};
}

struct buffer *pool_reader_close(const struct pool_reader *own, const uint8_t *wanted)
{
    struct buffer *kept = NULL;
    for (int i = 0; i < own->count; i++)
        if ((uintptr_t)wanted - (uintptr_t)own->buffers[i]->data <= own->buffers[i]->size && !kept)
            kept = own->buffers[i];
        else
            buffer_release(own->buffers[i]);
    return kept;
}

bool unpack_frame(struct loader *loader, struct bytes file, const struct input_options *options,
                  struct input *input, struct warnings *warnings, struct buffer **samples,
                  struct error *err)
{
    struct pool_reader own = pool_reader_open(loader, file);
    own.reader.options = options;
    own.reader.warnings = warnings;
    bool ok = input_describe(&own.reader, file, input, err);
    *samples = pool_reader_close(&own, ok ? input->header.data : NULL);
    return ok;
}
