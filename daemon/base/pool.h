/*
 * The memory that frames live in, within one byte budget. Buffers are reused: a fresh 64 MiB one
 * costs more in page faults than the upload that fills it.
 */
#pragma once

#include "optics/backend/backend.h"
#include "proto/formats/format.h"

struct pool;

/* One owner writes it; after that it is shared, and never changes. */
struct buffer {
    uint8_t *data;
    size_t size;     /* in use */
    size_t capacity; /* counted against the budget */
    int cache_users; /* the result cache's entries that share it, under that cache's lock */
};

struct pool_stats {
    size_t budget_bytes, used_bytes, idle_bytes;
};

/* Asked to release buffers when the budget is short. False if it cannot release enough. */
typedef bool pool_reclaimer(void *context, size_t short_bytes);

/*
 * `reclaim` may be NULL. NULL when memory runs out. Release every buffer before freeing the pool.
 */
struct pool *pool_new(size_t budget_bytes, struct backend *backend, pool_reclaimer *reclaim,
                      void *context);
void pool_free(struct pool *pool);

/* A buffer of this size, with stale contents. NULL if it exceeds the budget or the room left. */
struct buffer *pool_take(struct pool *pool, size_t size, struct error *err);

/* The same for a caller that holds `beside` bytes: too large unless both could ever fit. */
struct buffer *pool_take_beside(struct pool *pool, size_t size, size_t beside, struct error *err);

/*
 * Counts someone else's memory against the budget. On success, drop(owner) comes at its release, or
 * for a large buffer just after and on another thread.
 */
struct buffer *pool_adopt(struct pool *pool, void *data, size_t size, void (*drop)(void *),
                          void *owner, struct error *err);

/*
 * A buffer for bytes that nobody has admitted yet, which therefore takes no room from those that
 * have been. NULL if it exceeds the budget, or memory runs out.
 */
struct buffer *pool_take_uncounted(struct pool *pool, size_t size);

/* Makes such a buffer count like any other. */
bool buffer_count(struct buffer *buffer, struct error *err);

/* Whether a buffer of this size could ever be shared. Together they may take half of the budget. */
bool pool_could_share(const struct pool *pool, size_t size, struct error *err);

/*
 * Maps and counts a file of pool_cost(size) bytes that cannot shrink. Unlike any other buffer, this
 * one may be changed at any moment by another process. NULL on failure.
 */
struct buffer *pool_share(struct pool *pool, int file, size_t size, struct error *err);

/* What a buffer of this size takes from the budget. */
size_t pool_cost(size_t size);

/* The least pool_mib that holds this many bytes. */
size_t pool_mib_for(size_t size);

/* Whether this many bytes could ever be held at once. */
bool pool_could_hold(const struct pool *pool, size_t size, struct error *err);

struct pool_stats pool_stats(struct pool *pool);

struct buffer *buffer_hold(struct buffer *buffer);
void buffer_release(struct buffer *buffer); /* accepts NULL */

/* Readies it for transfers to the back end. Slow the first time, so lanes do it. */
void buffer_pin(struct buffer *buffer);

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return buffer ? (struct bytes){buffer->data, buffer->size} : (struct bytes){NULL, 0};
}
