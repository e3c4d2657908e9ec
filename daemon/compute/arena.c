#include "daemon/compute/arena.h"

size_t arena_bytes(const struct arena *arena)
{
    size_t bytes = arena->beside;
    for (int i = 0; i < ARENA_BUFFERS; i++)
        bytes += pool_cost(buffer_bytes(arena->buffers[i]).size);
    return bytes;
}

/* The error names `enough`, since a pool of only `needed` would be refused at the next image. */
bool arena_could_add(const struct arena *arena, size_t bytes, struct error *err)
{
    size_t needed = arena_bytes(arena) + bytes;
    if (pool_could_hold(arena->pool, needed, err))
        return true;
    return needed <= arena->enough &&
           error_set(err, ERR_TOO_LARGE,
                     "this needs at least %zu MiB, and pool_mib is %zu; send a smaller frame, or "
                     "raise pool_mib to %zu, which has room for every metric of this one",
                     pool_mib_for(needed), pool_mib_for(pool_stats(arena->pool).budget_bytes),
                     pool_mib_for(arena->enough));
}

struct buffer *arena_take_beside(const struct arena *arena, size_t bytes, struct error *err)
{
    return arena_could_add(arena, bytes, err) ? pool_take(arena->pool, bytes, err) : NULL;
}

void *arena_alloc(void *context, size_t bytes, struct error *err)
{
    struct arena *arena = context;
    for (int i = 0; i < ARENA_BUFFERS; i++)
        if (!arena->buffers[i]) {
            arena->buffers[i] = arena_take_beside(arena, bytes, err);
            if (arena->buffers[i] && arena->pins)
                buffer_pin(arena->buffers[i]);
            return arena->buffers[i] ? arena->buffers[i]->data : NULL;
        }
    error_set(err, ERR_SYSTEM_FAILURE, "a measurement holds more than %d images", ARENA_BUFFERS);
    return NULL;
}

void arena_free(void *context, const void *memory)
{
    struct arena *arena = context;
    for (int i = 0; i < ARENA_BUFFERS; i++)
        if (buffer_bytes(arena->buffers[i]).data == memory) {
            buffer_release(arena->buffers[i]);
            arena->buffers[i] = NULL;
        }
}

void arena_clear(struct arena *arena)
{
    for (int i = 0; i < ARENA_BUFFERS; i++) {
        buffer_release(arena->buffers[i]);
        arena->buffers[i] = NULL;
    }
}
