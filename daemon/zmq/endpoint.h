/* A bound ZeroMQ socket, with a context of its own and CURVE if that is configured. */
#pragma once

#include "daemon/zmq/zap.h"

/* Start zeroed. */
struct endpoint {
    void *context, *socket;
    struct zap zap;
};

/* The ROUTER or the PUB socket. Call endpoint_close afterwards, whatever happens. */
bool endpoint_open(struct endpoint *endpoint, enum listener listener, const struct config *config,
                   struct access *access, struct error *err);

/* Waits a moment for messages that have not yet left. */
void endpoint_close(struct endpoint *endpoint);
