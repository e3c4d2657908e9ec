/* A workspace is what one thread needs for per-pixel work. optics/fit/fit.h makes and frees it. */
#pragma once

#include "optics/backend/backend.h"
#include "optics/base/cache.h"

/* Gives out the host's memory for images. Its owner frees what is left when a task ends. */
struct allocator {
    void *(*alloc)(void *context, size_t bytes, struct error *err); /* NULL on failure */
    void (*free)(void *context, const void *memory); /* ignores memory that is not its own */
    void *context;
};

struct workspace {
    struct backend *backend;       /* shared between threads */
    struct cache *cache;           /* shared between threads */
    struct backend_lane *lane;     /* this thread's own */
    const struct image_ops *image; /* the back end's */
    struct allocator host;         /* set by the workspace's owner */
};
