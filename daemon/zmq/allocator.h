/*
 * Gives libzmq buffers of the pool for its large messages. By itself it calls malloc for each,
 * which maps fresh pages that a GPU cannot read directly, and that cost more to touch than to fill.
 * It has no option for an allocator, so its own calls of malloc and free are redirected, and nobody
 * else's.
 */
#pragma once

#include "daemon/base/pool.h"

/*
 * Before any context is made. The pool must outlast them all. On failure libzmq keeps to malloc,
 * which only costs time.
 */
bool allocator_install(struct pool *pool);

/* The uncounted buffer that libzmq holds at this address, or NULL. It lasts as long as its message.
 */
struct buffer *allocator_buffer_at(const void *address);
