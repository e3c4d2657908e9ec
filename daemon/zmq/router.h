/* The ZeroMQ transport for requests. */
#pragma once

#include "daemon/api/request.h"

struct router;

/* NULL on failure. */
struct router *router_start(struct gateway *gateway, struct error *err);

/* After service_drain, when no request is still with another thread. Accepts NULL. */
void router_stop(struct router *router);
