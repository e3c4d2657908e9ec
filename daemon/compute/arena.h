/* The pool's memory that one task on a lane uses for images. All of it is freed when the task ends.
 */
#pragma once

#include "daemon/base/pool.h"

enum { ARENA_BUFFERS = 16 };

struct arena {
    struct pool *pool;
    size_t beside; /* what the job holds apart from these, which must fit as well */
    size_t enough; /* the pool size that would serve the whole job, for the error message */
    bool pins;     /* its buffers are readied for transfers to the back end */
    struct buffer *buffers[ARENA_BUFFERS];
};

/* The bytes of its buffers, plus `beside`. */
size_t arena_bytes(const struct arena *arena);

/* Whether the pool could ever hold this many bytes more than arena_bytes. */
bool arena_could_add(const struct arena *arena, size_t bytes, struct error *err);

/*
 * A buffer that outlasts the task, checked as by arena_could_add. The caller releases it. NULL on
 * failure.
 */
struct buffer *arena_take_beside(const struct arena *arena, size_t bytes, struct error *err);

/* These two make a struct allocator. */
void *arena_alloc(void *arena, size_t bytes, struct error *err);
void arena_free(void *arena, const void *memory);

void arena_clear(struct arena *arena);
