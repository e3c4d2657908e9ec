/*
 * Server-Sent Events, one for each finished measurement. A stream holds no queue, only its
 * position: it reads on from the result cache or, when it is further behind, from the store.
 */
#pragma once

#include "daemon/base/config.h"
#include "daemon/store/archive.h"

#include <sys/types.h>

struct events;
struct stream;

/* NULL on failure. Release with free(), after events_stop and once every stream is closed. */
struct events *events_start(struct archive *archive, const struct config *config,
                            struct error *err);

/* Ends every stream, and wakes its reader. Clients come back with Last-Event-ID. */
void events_end_streams(struct events *events);

/* Ends every stream, refuses new ones, and stops the thread that fills them. Accepts NULL. */
void events_stop(struct events *events);

void events_notify(struct events *events);
int events_stream_count(struct events *events);

/*
 * Begins after this seq, or from now when it is negative. An empty source stands for any. Unless
 * `every_s` is 0, it gives only the latest result, at once and then at most so often.
 */
struct stream *stream_open(struct events *events, long long after, const char *source,
                           double every_s, struct error *err);
void stream_close(struct stream *stream); /* accepts NULL */

/* Waits until there are bytes to give, and returns their count; -1 at the end. */
ssize_t stream_read(struct stream *stream, char *to, size_t most);
