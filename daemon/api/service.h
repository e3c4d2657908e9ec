/* Everything that the routes share. */
#pragma once

#include "daemon/api/events.h"
#include "daemon/base/access.h"
#include "daemon/base/key_lock.h"
#include "daemon/base/prometheus.h"
#include "daemon/base/thread_pool.h"
#include "daemon/compute/admission.h"
#include "daemon/compute/lanes.h"
#include "daemon/compute/solve_slot.h"
#include "daemon/maps/decoders.h"
#include "daemon/store/result_cache.h"
#include "daemon/store/retention.h"

enum service_state { SERVICE_WARMING, SERVICE_READY, SERVICE_STOPPING };

struct service {
    struct config config; /* as at the start */
    struct access *access;
    _Atomic double retain_days, retain_frames_days;
    atomic_int auto_frames_mib;
    atomic_llong auto_frames_bytes; /* in use, as of the last round of housekeeping */

    struct backend *backend;
    char fallback_reason[MESSAGE_SIZE]; /* why backend=auto took the CPU */
    struct cache *cache, *pictures;
    struct lanes *lanes;
    struct pool *pool;
    struct pool *pages; /* large pages of history that have not yet been read */
    struct decoders *decoders;
    struct admission admission;
    struct claims claims;
    struct solve_slot solve_slot;

    struct store *store;
    struct result_cache *results;
    struct events *events;
    struct publisher *publisher; /* NULL when it is off */
    struct prometheus *prometheus;

    struct thread_pool
        *workers; /* a thread for each admitted request that changes or computes something */
    struct thread_pool
        *readers; /* a few more for reads, so that a full queue does not hold up polls */
    struct task resumption, solve_resumption, chores;
    char *left_over;        /* the ids of jobs that an earlier run did not finish */
    char *solves_left_over; /* the names of such calibrations */
    atomic_bool doing_chores;
    struct retention retention; /* these two are for whoever does the chores */
    double next_scrub_ms;

    _Atomic enum service_state state;
    atomic_bool backend_lost;
    atomic_bool given_up; /* the drain is over, so work that is still running should end */
    atomic_int requests;  /* admitted work whose answer has not yet left */
    double started_ms;
};

/* Starts from a zeroed service with its config. Call the next two afterwards, whatever happens. */
bool service_open(struct service *service, struct error *err);

/* Refuses new work, and gives what was admitted until the drain timeout to finish. */
void service_drain(struct service *service);

/* The transports must have stopped. */
void service_close(struct service *service);

/* Takes what can change without a restart: access and retention. On failure nothing changes. */
bool service_reload(struct service *service, const struct config *config, struct error *err);

/* The bytes that the frames which keep=auto keeps may take. */
long long service_auto_frames_budget(const struct service *service);

/* Only a new process can have a working GPU context again, so this one begins to stop. */
void service_lose_backend(struct service *service, const struct error *cause);
