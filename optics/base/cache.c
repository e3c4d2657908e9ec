#include "optics/base/cache.h"

#include <pthread.h>
#include <stdlib.h>

struct cache {
    pthread_mutex_t lock;
    TAILQ_HEAD(entries, cache_entry) entries; /* least recently used first */
    struct cache_stats stats;
    size_t budget_bytes;
};

struct cache *cache_new(size_t budget_bytes)
{
    struct cache *cache = calloc(1, sizeof *cache);
    if (!cache)
        return NULL;
    pthread_mutex_init(&cache->lock, NULL);
    TAILQ_INIT(&cache->entries);
    cache->budget_bytes = budget_bytes;
    return cache;
}

static void drop_user(struct cache_entry *entry)
{
    if (--entry->users == 0)
        entry->kind->destroy(entry);
}

static void evict_oldest(struct cache *cache)
{
    struct cache_entry *entry = TAILQ_FIRST(&cache->entries);
    TAILQ_REMOVE(&cache->entries, entry, link);
    cache->stats.entries--;
    cache->stats.bytes -= entry->bytes;
    drop_user(entry);
}

void cache_empty(struct cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    while (cache->stats.entries > 0)
        evict_oldest(cache);
    pthread_mutex_unlock(&cache->lock);
}

void cache_free(struct cache *cache)
{
    if (!cache)
        return;
    cache_empty(cache);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

void *cache_find(struct cache *cache, const struct cache_kind *kind, uint64_t hash, const void *key)
{
    pthread_mutex_lock(&cache->lock);
    struct cache_entry *entry;
    TAILQ_FOREACH_REVERSE (entry, &cache->entries, entries, link)
        if (entry->kind == kind && entry->hash == hash &&
            (!kind->matches || kind->matches(entry, key)))
            break;
    if (entry) {
        entry->users++;
        TAILQ_REMOVE(&cache->entries, entry, link);
        TAILQ_INSERT_TAIL(&cache->entries, entry, link);
    }
    pthread_mutex_unlock(&cache->lock);
    return entry;
}

/* Call with the lock held. */
static void evict_for(struct cache *cache, size_t bytes)
{
    while (cache->stats.entries == CACHE_MAX_ENTRIES ||
           cache->stats.bytes + bytes > cache->budget_bytes)
        evict_oldest(cache);
}

bool cache_make_room(struct cache *cache, size_t bytes)
{
    if (bytes > cache->budget_bytes)
        return false;
    pthread_mutex_lock(&cache->lock);
    evict_for(cache, bytes);
    pthread_mutex_unlock(&cache->lock);
    return true;
}

size_t cache_budget(const struct cache *cache)
{
    return cache->budget_bytes;
}

void cache_pass_over(struct cache *cache, void *cached)
{
    struct cache_entry *entry = cached;
    entry->cache = cache;
    entry->users = 1;
}

void cache_add(struct cache *cache, void *cached)
{
    struct cache_entry *entry = cached;
    cache_pass_over(cache, cached);
    if (entry->bytes > cache->budget_bytes)
        return;
    pthread_mutex_lock(&cache->lock);
    evict_for(cache, entry->bytes);
    entry->users++;
    TAILQ_INSERT_TAIL(&cache->entries, entry, link);
    cache->stats.entries++;
    cache->stats.bytes += entry->bytes;
    pthread_mutex_unlock(&cache->lock);
}

void cache_release(void *cached)
{
    if (!cached)
        return;
    struct cache *cache = ((struct cache_entry *)cached)->cache;
    pthread_mutex_lock(&cache->lock);
    drop_user(cached);
    pthread_mutex_unlock(&cache->lock);
}

struct cache_stats cache_stats(struct cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    struct cache_stats stats = cache->stats;
    pthread_mutex_unlock(&cache->lock);
    return stats;
}
