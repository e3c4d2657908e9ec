/* Everything that the routes share. */
#pragma once

#include "daemon/config.h"
#include "daemon/lanes.h"
#include "daemon/pool.h"
#include "daemon/recent.h"

#include <stdatomic.h>

enum service_state { SERVICE_WARMING, SERVICE_READY, SERVICE_STOPPING };

struct service {
    struct config config;
    struct backend *backend;
    char fallback_reason[MESSAGE_SIZE]; /* why backend=auto took the CPU */
    struct cache *cache;
    struct pool *pool;
    struct recent *recent;
    struct lanes *lanes;
    struct publisher *publisher; /* NULL when it is off */
    _Atomic enum service_state state;
    atomic_int requests; /* admitted work whose answer has not yet left */
    double started_ms;
};

/* Starts from a zeroed service with its config. Call service_close afterwards, whatever happens. */
bool service_open(struct service *service, struct error *err);

/* Refuses new work, and gives the admitted requests until the drain timeout to finish. */
void service_drain(struct service *service);

/* The transports must have stopped. */
void service_close(struct service *service);
