/* Memory of the back end that outlasts a lane task. On a back end with none of its own, it comes
 * from the pool. */
#pragma once

#include "daemon/compute/lane_task.h"

/* Start zeroed. */
struct held {
    struct backend *backend;
    float *floats;
    struct buffer *buffer;
};

/* They start as zeros only if that is asked for. */
bool held_take(struct held *held, const struct compute *compute, size_t count, bool zeros,
               struct error *err);

/* What it takes of the pool. */
static inline size_t held_cost(const struct held *held)
{
    return pool_cost(buffer_bytes(held->buffer).size);
}

void held_release(struct held *held);
