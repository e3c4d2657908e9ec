/* The one route table, which serves every transport. */
#pragma once

#include "daemon/api/request.h"

/* Either answers the request, or fails and leaves that undone. */
typedef bool route_handler(struct request *request, struct error *err);

/* Which thread runs the handler. */
enum executor {
    EXECUTOR_NETWORK, /* it never waits */
    EXECUTOR_READER,  /* it may wait for the disk */
    EXECUTOR_WORKER,  /* it may wait for anything, and takes a place in the queue */
};

enum route_body { BODY_NONE, BODY_FRAME, BODY_JSON, BODY_BYTES };

struct route {
    const char *method, *path;
    const char *operation_id; /* generated clients take their functions' names from it */
    route_handler *handle;
    enum executor executor;
    enum role role;
    const char *summary;
    const char *returns; /* a schema in openapi.json, a media type, or NULL for 204 */
    const struct option_table *options; /* parsed into request->options; NULL for none */
    enum route_body body;
    int kind;          /* an enum resource_kind or curve_kind, for a handler that serves several */
    const char *takes; /* the schema of a JSON body */
    size_t most_bytes; /* of a body that has a limit below the pool's, or 0 */
    const struct procedure *procedure; /* for post_job and delete_job */
};

extern const struct route routes[];
extern const size_t route_count;

/* Finds the route, and checks the caller and the options: all before the body has come. */
bool routes_admit(struct request *request, struct error *err);

/* Admits this much of the body. `whole` says that there will be no more. */
bool routes_admit_body(struct request *request, size_t size, bool whole, struct error *err);

/* Sees to it that an admitted request is answered. Never waits. */
void routes_run(struct request *request);

/* The same for a thread that may wait, and has a task's stack. It may be given the work to do. */
void routes_run_here(struct request *request);
