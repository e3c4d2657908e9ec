/* Measurements wherever they are, in memory or on disk, kept in step. Not for network threads. */
#pragma once

#include "daemon/compute/lanes.h"
#include "daemon/store/result_cache.h"

struct archive {
    struct store *store;
    struct result_cache *results;
    struct pool *pool;
    struct lanes *lanes; /* which say whether a job is running */
    const char *node;

    /* Told of each new result but a draft, in the order of their commits, and with NULL of a
     * deletion. */
    void (*announce)(void *context, const struct entry *added);
    void *context;
};

/* Fails with not_found when there is none. */
bool archive_find(struct archive *archive, const char *id, struct entry *entry, struct error *err);

/* As archive_find, and also fails with not_finished for a job that is queued or running. */
bool archive_find_finished(struct archive *archive, const char *id, struct entry *entry,
                           struct error *err);

/* For a finished measurement that failed, gives its error, as one that is not worth a retry. */
bool archive_check_done(const struct entry *entry, struct error *err);

/* As archive_check_done, for the JSON body of a measurement or of a calibration. */
bool body_check_done(const char *name, const char *text, struct error *err);

/* Leaves entry->id empty when no measurement has this retry key. */
bool archive_find_key(struct archive *archive, const char *key, struct entry *entry,
                      struct error *err);

bool archive_latest(struct archive *archive, const char *source, struct entry *entry,
                    struct error *err);

/* "disk", "memory" or "gone". */
const char *archive_frame_state(struct archive *archive, const struct entry *entry);

/*
 * What clients see of it; the caller frees it. NULL when memory runs out. Does not use the store.
 */
char *archive_document(struct archive *archive, const struct entry *entry);

/* Refuses one whose frame is gone. */
bool archive_check_frame(struct archive *archive, const struct entry *entry, struct error *err);

/* The upload, for the caller to release. NULL on failure. */
struct buffer *archive_frame(struct archive *archive, const struct entry *entry, struct error *err);

/* What is stored beside a result. Either may be empty. */
struct result_extras {
    struct bytes small_map, readings;
};

/*
 * Commits a finished measurement if it is `durable`, which gives it its seq, and announces it.
 * A frame that it keeps must have been written.
 */
bool archive_add(struct archive *archive, struct entry *entry, struct buffer *upload,
                 struct result_extras extras, bool durable, struct error *err);

/*
 * Puts a measurement's frame on disk, out of the reach of keep=auto's budget, and the measurement
 * too if it was only in memory. Does the same for what was subtracted from it.
 */
bool archive_keep(struct archive *archive, const char *id, struct entry *entry, struct error *err);

/*
 * As archive_keep, given another copy of the upload, so that it works even if the frame has gone.
 */
bool archive_keep_copy(struct archive *archive, const char *id, struct buffer *copy,
                       struct entry *entry, struct error *err);

enum removal_kind {
    REMOVE_FRAMES,     /* and keep the results */
    REMOVE_FOR_AGE,    /* so copies of the results elsewhere still stand */
    REMOVE_ON_REQUEST, /* and list them among the deletions */
};

/* The caller holds the store's retention lock. */
bool archive_remove(struct archive *archive, struct entry *entries, int count,
                    enum removal_kind kind, struct error *err);
