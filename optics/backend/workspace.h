/* What one thread needs to do per-pixel work. */
#pragma once

#include "optics/backend/backend.h"
#include "optics/base/cache.h"

struct engine {
    struct backend *backend;   /* shared */
    struct cache *cache;       /* shared */
    struct backend_lane *lane; /* this thread's */
};
