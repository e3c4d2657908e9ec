/* A piece of work on a lane: its turn in the queue, and what is done when the back end fails. */
#pragma once

#include "daemon/api/service.h"

struct errand {
    bool (*run)(void *context, struct fitter *fitter, struct error *err);
    void *context;
    struct lane_request request;
    bool watched;                /* a crash meanwhile is a strike against request.id */
    double queue_ms, compute_ms; /* set by errand_run */
};

/* When memory runs out, it tries once more, alone, with every lane's memory given back. */
bool errand_run(struct service *service, struct errand *errand, struct error *err);

/* The same for work that is no measurement's own. */
bool errand_aside(struct service *service, bool (*run)(void *, struct fitter *, struct error *),
                  void *context, struct error *err);
