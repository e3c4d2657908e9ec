/*
 * The latest results, and the uploads of as many of them as fit. The oldest go first. Every result
 * passes through here, in the order of its commit, and those with keep=none live nowhere else.
 */
#pragma once

#include "daemon/base/pool.h"
#include "daemon/store/entries.h"

struct result_cache;
struct cached_result;

struct result_cache_stats {
    size_t results, frame_bytes;
    long long last_seq;
    long long last_serial; /* serials count every result, with or without a seq */
};

/* NULL when memory runs out. */
struct result_cache *result_cache_new(int most_results, size_t frame_budget, long long last_seq);
void result_cache_free(struct result_cache *results);

/* Made before the commit, so that nothing can fail after it. NULL when memory runs out. */
struct cached_result *cached_result_new(const struct entry *entry);
void cached_result_free(struct cached_result *cached);

/* Takes over `cached`, in place of any result with its id, and holds the upload if there is one. */
void result_cache_add(struct result_cache *results, struct cached_result *cached, long long seq,
                      struct buffer *upload);

/*
 * A reader of the store can see a result a moment before it is added here. Until then its frame
 * would seem gone, and deleting it would not take it out of memory. This waits up to a second for
 * that.
 */
void result_cache_await(struct result_cache *results, long long seq);

/* These copy what they find, and otherwise leave entry->id empty. */
bool result_cache_find(struct result_cache *results, const char *id, struct entry *entry,
                       struct error *err);
bool result_cache_find_unstored(struct result_cache *results, const char *key, struct entry *entry,
                                struct error *err);
/* An empty source stands for any. */
bool result_cache_latest(struct result_cache *results, const char *source, struct entry *entry,
                         struct error *err);

/*
 * The first result after *serial, which becomes its own. *missed tells of any dropped in between.
 */
bool result_cache_next(struct result_cache *results, long long *serial, bool *missed,
                       struct entry *entry, struct error *err);

/* A measurement's upload, for the caller to release, or NULL. */
struct buffer *result_cache_frame(struct result_cache *results, const char *id);
bool result_cache_has_frame(struct result_cache *results, const char *id);

/* These two keep the cache in step with changes to the store. */
void result_cache_set_frame(struct result_cache *results, const struct entry *entry);
void result_cache_forget(struct result_cache *results, const char *id);

/* Drops the oldest upload. False when it holds none. */
bool result_cache_drop_frame(struct result_cache *results);

struct result_cache_stats result_cache_stats(struct result_cache *results);
