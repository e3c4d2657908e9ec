/* A struct allocator over malloc. Its context is MOST_IMAGES pointers, which start as NULL. */
#pragma once

#include "optics/backend/workspace.h"

#include <stdlib.h>

enum { MOST_IMAGES = 12 };

static inline void *host_alloc(void *context, size_t bytes, struct error *err)
{
    for (void **image = context; image < (void **)context + MOST_IMAGES; image++)
        if (!*image)
            return *image = aligned_alloc(64, round_up(bytes, 64));
    error_no_memory(err);
    return NULL;
}

static inline void host_free(void *context, const void *memory)
{
    for (void **image = context; image < (void **)context + MOST_IMAGES; image++)
        if (*image == memory) {
            free(*image);
            *image = NULL;
        }
}
