/* Everything that the routes share. Modules below them are each given only the part that they use.
 */
#pragma once

#include "daemon/api/request.h"
#include "daemon/jobs/runner.h"

struct service {
    struct config config; /* as at the start */
    struct lifecycle lifecycle;
    struct access *access;
    struct prometheus *prometheus;
    struct key_locks locks;
    struct pool *pool;
    char fallback_reason[MESSAGE_SIZE]; /* why backend=auto took the CPU */

    struct compute compute;
    struct archive archive;
    struct retention retention;
    struct loader loader;
    struct jobs jobs;

    struct gateway gateway;
    struct admission admission;
    struct events *events;
    struct cache *pictures;
    struct pool *pages; /* large pages of history that have not yet been read */
    struct thread_pool
        *workers; /* a thread for each admitted request that changes or computes something */
    struct thread_pool *readers;   /* a few more, so that a full queue does not hold up polls */
    struct thread_pool *followers; /* for each intake, while its body arrives */
    atomic_int requests;           /* admitted work whose answer has not yet left */
};

/* Starts from a zeroed service with its config and archive.announce. Call the next two afterwards,
 * whatever happens. */
bool service_open(struct service *service, struct error *err);

/* Refuses new work, and gives what was admitted until the drain timeout to finish. */
void service_drain(struct service *service);

/* The transports must have stopped. */
void service_close(struct service *service);

/* Takes what can change without a restart: access and retention. On failure nothing changes. */
bool service_reload(struct service *service, const struct config *config, struct error *err);
