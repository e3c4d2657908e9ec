#include "daemon/compute/arena.h"

size_t loans_bytes(const struct loans *loans)
{
    size_t bytes = loans->beside;
    for (int i = 0; i < MOST_LOANS; i++)
        bytes += pool_cost(buffer_bytes(loans->buffers[i]).size);
    return bytes;
}

/* The need so far is no use by itself: a pool of that size would be refused at the next image. */
bool loans_could_add(const struct loans *loans, size_t bytes, struct error *err)
{
    size_t needed = loans_bytes(loans) + bytes;
    if (pool_could_hold(loans->pool, needed, err))
        return true;
    return needed <= loans->enough &&
           error_set(err, ERR_TOO_LARGE,
                     "this needs at least %zu MiB, and pool_mib is %zu; send a smaller frame, or "
                     "raise pool_mib to %zu, which has room for every metric of this one",
                     pool_mib_for(needed), pool_mib_for(pool_stats(loans->pool).budget_bytes),
                     pool_mib_for(loans->enough));
}

struct buffer *loans_take_beside(const struct loans *loans, size_t bytes, struct error *err)
{
    return loans_could_add(loans, bytes, err) ? pool_take(loans->pool, bytes, err) : NULL;
}

void *loans_borrow(void *context, size_t bytes, struct error *err)
{
    struct loans *loans = context;
    for (int i = 0; i < MOST_LOANS; i++)
        if (!loans->buffers[i]) {
            loans->buffers[i] = loans_take_beside(loans, bytes, err);
            return loans->buffers[i] ? loans->buffers[i]->data : NULL;
        }
    error_set(err, ERR_SYSTEM_FAILURE, "a measurement holds more than %d images", MOST_LOANS);
    return NULL;
}

void loans_give_back(void *context, const void *memory)
{
    struct loans *loans = context;
    for (int i = 0; i < MOST_LOANS; i++)
        if (buffer_bytes(loans->buffers[i]).data == memory) {
            buffer_release(loans->buffers[i]);
            loans->buffers[i] = NULL;
        }
}

void loans_end(struct loans *loans)
{
    for (int i = 0; i < MOST_LOANS; i++) {
        buffer_release(loans->buffers[i]);
        loans->buffers[i] = NULL;
    }
}
