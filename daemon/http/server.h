/* The HTTP transport. */
#pragma once

#include "daemon/service.h"

struct http_server;

/* NULL on failure. */
struct http_server *http_start(struct service *service, struct error *err);

/* After service_drain, when no request is still with a lane. Accepts NULL. */
void http_stop(struct http_server *server);
