/* The latest results, and the uploads of as many of them as fit. The oldest go first. */
#pragma once

#include "daemon/pool.h"
#include "proto/result.h"

struct recent;

struct recent_stats {
    size_t results, frame_bytes;
};

/* Hears of each result as it is added, in order. */
typedef void recent_listener(void *context, const char *source, const char *document);

/* NULL when memory runs out. */
struct recent *recent_new(int most_results, size_t frame_budget, recent_listener *listener,
                          void *context);
void recent_free(struct recent *recent);

/* Numbers the result, and holds the upload. Returns the document for the caller to free, or NULL.
 */
char *recent_add(struct recent *recent, const struct result *result, struct buffer *upload,
                 struct error *err);

/* A result's document, for the caller to free, or NULL. An empty source stands for any. */
char *recent_by_id(struct recent *recent, const char *id, struct error *err);
char *recent_latest(struct recent *recent, const char *source, struct error *err);

/* A measurement's upload, for the caller to release, and the options that it came with; or NULL. */
struct buffer *recent_frame(struct recent *recent, const char *id, struct measure_options *options,
                            struct error *err);

/* False when it holds none. */
bool recent_drop_frame(struct recent *recent);

struct recent_stats recent_stats(struct recent *recent);
