/* A body that comes through the Unix socket itself, under the same time limits as over HTTP. */
#pragma once

#include "daemon/api/request.h"

struct inflow {
    int socket;
    size_t left;
    double end_ms; /* for all of it */
    double silence_ms;
};

struct inflow inflow_begin(int socket, size_t size, const struct config *config);

/* Makes it the body of an admitted request. */
bool inflow_receive(struct inflow *inflow, struct request *request, struct error *err);

/* Reads past what is left, since a client only looks for its answer afterwards. */
bool inflow_discard(struct inflow *inflow);
