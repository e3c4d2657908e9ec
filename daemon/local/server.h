/* The transport for clients on this host: a Unix socket, and frames in shared memory. */
#pragma once

#include "daemon/api/request.h"

struct local_server;

/* NULL on failure. */
struct local_server *local_start(struct gateway *gateway, struct error *err);

/* After a reload: ends each connection between requests, so that a buffer outlasts no token. */
void local_end_connections(struct local_server *server);

/* After service_drain, when no request is still with another thread. Accepts NULL. */
void local_stop(struct local_server *server);
