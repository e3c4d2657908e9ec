#include "daemon/store/result_cache.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <xxhash.h>

enum { BUCKETS = 4096, PATIENCE_MS = 1000 };

/* Results of many terms are ten times the usual size. */
#define MOST_BODY_BYTES (32 * MIB)

struct cached_result {
    TAILQ_ENTRY(cached_result) link, frame_link;
    LIST_ENTRY(cached_result) id_link, key_link;
    long long serial;
    struct buffer *upload; /* NULL once it has gone */
    struct entry entry;
};

TAILQ_HEAD(result_list, cached_result);
LIST_HEAD(bucket, cached_result);

struct result_cache {
    pthread_mutex_t lock;
    pthread_cond_t added;
    struct result_list all, with_frames; /* newest first */
    struct bucket by_id[BUCKETS], by_key[BUCKETS];
    struct result_cache_stats stats;
    long long dropped_serial; /* the last that went for want of room */
    size_t most_results, frame_budget, body_bytes;
};

struct result_cache *result_cache_new(int most_results, size_t frame_budget, long long last_seq)
{
    struct result_cache *results = calloc(1, sizeof *results);
    if (!results)
        return NULL;
    pthread_mutex_init(&results->lock, NULL);
    pthread_cond_init(&results->added, NULL);
    TAILQ_INIT(&results->all);
    TAILQ_INIT(&results->with_frames);
    results->most_results = most_results;
    results->frame_budget = frame_budget;
    results->stats.last_seq = last_seq;
    return results;
}

struct cached_result *cached_result_new(const struct entry *entry)
{
    struct cached_result *cached = calloc(1, sizeof *cached);
    if (cached && entry_copy(&cached->entry, entry, &(struct error){0}))
        return cached;
    cached_result_free(cached);
    return NULL;
}

void cached_result_free(struct cached_result *cached)
{
    if (cached)
        entry_clear(&cached->entry);
    free(cached);
}

static size_t bucket_of(const char *text)
{
    return XXH3_64bits(text, strlen(text)) % BUCKETS;
}

/* The store answers for the keys of what it holds. */
static bool listed_by_key(const struct cached_result *cached)
{
    return *cached->entry.key && cached->entry.seq == 0;
}

static struct cached_result *with_id(struct result_cache *results, const char *id)
{
    struct cached_result *cached = LIST_FIRST(&results->by_id[bucket_of(id)]);
    while (cached && strcmp(cached->entry.id, id) != 0)
        cached = LIST_NEXT(cached, id_link);
    return cached;
}

/* NOLINTBEGIN(clang-analyzer-*): it cannot see that TAILQ_REMOVE changes the list's ends */
static void drop_frame(struct result_cache *results, struct cached_result *cached)
{
    TAILQ_REMOVE(&results->with_frames, cached, frame_link);
    if (--cached->upload->cache_users == 0)
        results->stats.frame_bytes -= cached->upload->capacity;
    buffer_release(cached->upload);
    cached->upload = NULL;
}

static void drop(struct result_cache *results, struct cached_result *cached)
{
    if (!cached)
        return;
    if (cached->upload)
        drop_frame(results, cached);
    if (listed_by_key(cached))
        LIST_REMOVE(cached, key_link);
    LIST_REMOVE(cached, id_link);
    TAILQ_REMOVE(&results->all, cached, link);
    results->stats.results--;
    results->body_bytes -= strlen(cached->entry.body);
    cached_result_free(cached);
}

void result_cache_free(struct result_cache *results)
{
    while (results && results->stats.results > 0)
        drop(results, TAILQ_FIRST(&results->all));
    free(results);
}

void result_cache_add(struct result_cache *results, struct cached_result *cached, long long seq,
                      struct buffer *upload)
{
    pthread_mutex_lock(&results->lock);
    drop(results, with_id(results, cached->entry.id));
    results->body_bytes += strlen(cached->entry.body);
    while (results->stats.results == results->most_results ||
           results->body_bytes > MOST_BODY_BYTES) {
        results->dropped_serial = TAILQ_LAST(&results->all, result_list)->serial;
        drop(results, TAILQ_LAST(&results->all, result_list));
    }
    cached->entry.seq = seq;
    cached->serial = ++results->stats.last_serial;
    results->stats.last_seq = seq > 0 ? seq : results->stats.last_seq;
    pthread_cond_broadcast(&results->added);
    results->stats.results++;
    TAILQ_INSERT_HEAD(&results->all, cached, link);
    LIST_INSERT_HEAD(&results->by_id[bucket_of(cached->entry.id)], cached, id_link);
    if (listed_by_key(cached))
        LIST_INSERT_HEAD(&results->by_key[bucket_of(cached->entry.key)], cached, key_link);
    if (upload && upload->capacity <= results->frame_budget) {
        cached->upload = buffer_hold(upload);
        TAILQ_INSERT_HEAD(&results->with_frames, cached, frame_link);
        if (upload->cache_users++ == 0)
            results->stats.frame_bytes += upload->capacity;
    }
    while (results->stats.frame_bytes > results->frame_budget)
        drop_frame(results, TAILQ_LAST(&results->with_frames, result_list));
    pthread_mutex_unlock(&results->lock);
}
/* NOLINTEND(clang-analyzer-*) */

static bool copy_and_unlock(struct result_cache *results, const struct cached_result *cached,
                            struct entry *entry, struct error *err)
{
    entry_clear(entry);
    bool ok = !cached || entry_copy(entry, &cached->entry, err);
    pthread_mutex_unlock(&results->lock);
    return ok;
}

bool result_cache_find(struct result_cache *results, const char *id, struct entry *entry,
                       struct error *err)
{
    pthread_mutex_lock(&results->lock);
    return copy_and_unlock(results, with_id(results, id), entry, err);
}

bool result_cache_find_unstored(struct result_cache *results, const char *key, struct entry *entry,
                                struct error *err)
{
    pthread_mutex_lock(&results->lock);
    struct cached_result *cached = LIST_FIRST(&results->by_key[bucket_of(key)]);
    while (cached && strcmp(cached->entry.key, key) != 0)
        cached = LIST_NEXT(cached, key_link);
    return copy_and_unlock(results, cached, entry, err);
}

bool result_cache_latest(struct result_cache *results, const char *source, struct entry *entry,
                         struct error *err)
{
    pthread_mutex_lock(&results->lock);
    struct cached_result *cached = TAILQ_FIRST(&results->all);
    while (cached && (cached->entry.draft ||
                      (*source && strcmp(cached->entry.labels[LABEL_SOURCE], source) != 0)))
        cached = TAILQ_NEXT(cached, link);
    return copy_and_unlock(results, cached, entry, err);
}

bool result_cache_next(struct result_cache *results, long long *serial, bool *missed,
                       struct entry *entry, struct error *err)
{
    pthread_mutex_lock(&results->lock);
    struct cached_result *next = NULL;
    *missed = results->dropped_serial > *serial;
    for (struct cached_result *cached = TAILQ_FIRST(&results->all);
         !*missed && cached && cached->serial > *serial; cached = TAILQ_NEXT(cached, link))
        next = cached;
    *serial = next ? next->serial : results->stats.last_serial;
    return copy_and_unlock(results, next, entry, err);
}

struct buffer *result_cache_frame(struct result_cache *results, const char *id)
{
    pthread_mutex_lock(&results->lock);
    struct cached_result *cached = with_id(results, id);
    struct buffer *upload = cached && cached->upload ? buffer_hold(cached->upload) : NULL;
    pthread_mutex_unlock(&results->lock);
    return upload;
}

bool result_cache_has_frame(struct result_cache *results, const char *id)
{
    struct buffer *upload = result_cache_frame(results, id);
    buffer_release(upload);
    return upload != NULL;
}

void result_cache_set_frame(struct result_cache *results, const struct entry *entry)
{
    pthread_mutex_lock(&results->lock);
    struct cached_result *cached = with_id(results, entry->id);
    if (cached) {
        cached->entry.frame_kept = entry->frame_kept;
        cached->entry.auto_bytes = entry->auto_bytes;
        memcpy(cached->entry.checksum, entry->checksum, CHECKSUM_SIZE);
    }
    pthread_mutex_unlock(&results->lock);
}

void result_cache_forget(struct result_cache *results, const char *id)
{
    pthread_mutex_lock(&results->lock);
    drop(results, with_id(results, id));
    pthread_mutex_unlock(&results->lock);
}

bool result_cache_drop_frame(struct result_cache *results)
{
    pthread_mutex_lock(&results->lock);
    struct cached_result *oldest = TAILQ_LAST(&results->with_frames, result_list);
    if (oldest)
        drop_frame(results, oldest);
    pthread_mutex_unlock(&results->lock);
    return oldest != NULL;
}

struct result_cache_stats result_cache_stats(struct result_cache *results)
{
    pthread_mutex_lock(&results->lock);
    struct result_cache_stats stats = results->stats;
    pthread_mutex_unlock(&results->lock);
    return stats;
}

void result_cache_await(struct result_cache *results, long long seq)
{
    struct timespec due = timespec_at(monotonic_ms() + PATIENCE_MS);
    pthread_mutex_lock(&results->lock);
    while (seq > results->stats.last_seq &&
           pthread_cond_clockwait(&results->added, &results->lock, CLOCK_MONOTONIC, &due) == 0)
        continue;
    pthread_mutex_unlock(&results->lock);
}
