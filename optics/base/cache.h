/* The cache of all that is kept warm between frames, such as plans and basis images. It is
 * bounded and shared between lanes, and evicts the least recently used entry first. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

struct cache;

struct cache_kind {
    /* NULL if the hash alone tells entries apart. */
    bool (*matches)(const void *entry, const void *key);
    void (*destroy)(void *entry);
};

/* The first member of whatever is cached, so that a pointer to the one is a pointer to the other.
 * The functions below take and give that pointer. An entry never changes once it has been added. */
struct cache_entry {
    const struct cache_kind *kind;
    uint64_t hash;
    size_t bytes;
    struct cache *cache;
    int users; /* the cache counts as one */
    TAILQ_ENTRY(cache_entry) link;
};

struct cache_stats {
    size_t entries, bytes;
};

enum { CACHE_MAX_ENTRIES = 256 };

/* NULL when memory runs out. Release every entry before freeing the cache. */
struct cache *cache_new(size_t budget_bytes);
void cache_free(struct cache *cache);

/* The entry for this key, for the caller to release, or NULL. */
void *cache_find(struct cache *cache, const struct cache_kind *kind, uint64_t hash,
                 const void *key);

/* Evicts ahead of making something large. False when the whole budget is too small. */
bool cache_make_room(struct cache *cache, size_t bytes);
size_t cache_budget(const struct cache *cache);

/* The caller sets kind, hash and bytes, and releases the entry as if it had found it. */
void cache_add(struct cache *cache, void *cached);

/* In place of cache_add, for what is not worth keeping: it goes when the caller releases it. */
void cache_pass_over(struct cache *cache, void *cached);

/* Accepts NULL. */
void cache_release(void *cached);

void cache_empty(struct cache *cache);
struct cache_stats cache_stats(struct cache *cache);
