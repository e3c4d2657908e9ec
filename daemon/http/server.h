/* The HTTP transport. */
#pragma once

#include "daemon/api/request.h"

struct http_server;

/* NULL on failure. */
struct http_server *http_start(struct gateway *gateway, struct error *err);

/* Call this about once a second. */
void http_enforce_deadlines(struct http_server *server);

/* After service_drain, when no connection is still waiting for an answer. Accepts NULL. */
void http_stop(struct http_server *server);
