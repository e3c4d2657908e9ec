/* The one route table, which serves HTTP and ZeroMQ. */
#pragma once

#include "daemon/request.h"

/* Either sees to it that the request is answered, now or later, or fails and leaves that undone. */
typedef bool route_handler(struct request *request, struct error *err);

struct route {
    const char *method, *path;
    route_handler *handle;
    const char *summary;
    const struct option_table *options; /* parsed into request->options; NULL for none */
    bool takes_body;
    bool needs_lane; /* refused while the daemon is stopping, and waited for before it stops */
};

extern const struct route routes[];
extern const size_t route_count;

/* Finds the route and checks the options, which can be done before the body has come. */
bool routes_admit(struct request *request, struct error *err);

/* Answers an admitted request. Never waits. */
void routes_run(struct request *request);
