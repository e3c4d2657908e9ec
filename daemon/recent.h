/*
 * The latest results, and the uploads of as many of them as fit. The oldest go first. Every result
 * passes through here, in the order of its commit, and those with keep=none live nowhere else.
 */
#pragma once

#include "daemon/pool.h"
#include "daemon/store/entries.h"

struct recent;
struct record;

struct recent_stats {
    size_t results, frame_bytes;
    long long last_seq;
    long long last_serial; /* serials count every result, with or without a seq */
};

/* NULL when memory runs out. */
struct recent *recent_new(int most_results, size_t frame_budget, long long last_seq);
void recent_free(struct recent *recent);

/* Made before the commit, so that nothing can fail after it. NULL when memory runs out. */
struct record *record_new(const struct entry *entry);
void record_free(struct record *record);

/* Takes the record, in place of any with its id, and holds the upload if there is one. */
void recent_add(struct recent *recent, struct record *record, long long seq, struct buffer *upload);

/* These copy what they find, and otherwise leave entry->id empty. */
bool recent_find(struct recent *recent, const char *id, struct entry *entry, struct error *err);
bool recent_find_unstored(struct recent *recent, const char *key, struct entry *entry,
                          struct error *err);
/* An empty source stands for any. */
bool recent_latest(struct recent *recent, const char *source, struct entry *entry,
                   struct error *err);

/*
 * The first result after *serial, which becomes its own. *missed tells of any dropped in between.
 */
bool recent_next(struct recent *recent, long long *serial, bool *missed, struct entry *entry,
                 struct error *err);

/* A measurement's upload, for the caller to release, or NULL. */
struct buffer *recent_frame(struct recent *recent, const char *id);
bool recent_has_frame(struct recent *recent, const char *id);

/* Follow the store's changes. */
void recent_set_frame(struct recent *recent, const struct entry *entry);
void recent_forget(struct recent *recent, const char *id);

/* False when it holds none. */
bool recent_drop_frame(struct recent *recent);

struct recent_stats recent_stats(struct recent *recent);
