#include "daemon/loans.h"

size_t loans_bytes(const struct loans *loans)
{
    size_t bytes = loans->beside;
    for (int i = 0; i < MOST_LOANS; i++)
        bytes += pool_cost(buffer_bytes(loans->buffers[i]).size);
    return bytes;
}

void *loans_borrow(void *context, size_t bytes, struct error *err)
{
    struct loans *loans = context;
    for (int i = 0; i < MOST_LOANS; i++)
        if (!loans->buffers[i]) {
            loans->buffers[i] = pool_take_beside(loans->pool, bytes, loans_bytes(loans), err);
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
