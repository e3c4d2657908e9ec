#include "daemon/compute/held.h"

#include <string.h>

bool held_take(struct held *held, const struct compute *compute, size_t count, bool zeros,
               struct error *err)
{
    struct backend *backend = held->backend = compute->backend;
    size_t bytes = sizeof(float) * count;
    if (backend->alloc)
        held->floats = backend->alloc(backend, bytes, err);
    else if ((held->buffer = pool_take(compute->pool, bytes, err)))
        held->floats = memset(held->buffer->data, 0, zeros ? bytes : 0);
    if (!held->floats && err->code == ERR_BACKEND_LOST)
        compute_lose_backend(compute, err);
    return held->floats != NULL;
}

void held_release(struct held *held)
{
    if (held->floats && !held->buffer)
        held->backend->free(held->backend, held->floats);
    buffer_release(held->buffer);
    *held = (struct held){0};
}
