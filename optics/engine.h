/* What one thread needs to do per-pixel work. */
#pragma once

#include "optics/backend.h"
#include "optics/cache.h"

struct engine {
    struct backend *backend;   /* shared */
    struct cache *cache;       /* shared */
    struct backend_lane *lane; /* this thread's */
};
