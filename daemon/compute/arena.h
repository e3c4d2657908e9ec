/* The pool's memory that one task on a lane uses for images. All of it is freed when the task ends.
 */
#pragma once

#include "daemon/base/pool.h"

enum { ARENA_BUFFERS = 16 };

struct arena {
    struct pool *pool;
    size_t beside; /* what the job holds apart from these, which must fit as well */
    size_t enough; /* a pool that would serve the whole job, for a refusal to name */
    bool pins;     /* its buffers are readied for transfers to the back end */
    struct buffer *buffers[ARENA_BUFFERS];
};

/* Its buffers, with what is beside them. */
size_t arena_bytes(const struct arena *arena);

/* Whether this many more bytes could ever fit beside those. */
bool arena_could_add(const struct arena *arena, size_t bytes, struct error *err);

/* A buffer that fits beside them and outlasts the task, for the caller to release. NULL on failure.
 */
struct buffer *arena_take_beside(const struct arena *arena, size_t bytes, struct error *err);

/* These two make a struct allocator. */
void *arena_alloc(void *arena, size_t bytes, struct error *err);
void arena_free(void *arena, const void *memory);

void arena_clear(struct arena *arena);
