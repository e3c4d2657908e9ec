/* The threads that compute, and the bounded queue in front of them. */
#pragma once

#include "optics/fit.h"

#include <sys/queue.h>

struct lanes;

struct job {
    /* Called once, on a lane's thread; or with no fitter when the daemon stops first. */
    void (*run)(struct job *job, struct fitter *fitter);
    TAILQ_ENTRY(job) link;
};

struct lanes_stats {
    int queued, running;
};

/* Jobs may be submitted at once, and wait until lanes_start. NULL on failure. */
struct lanes *lanes_new(int count, int queue_limit, struct backend *backend, struct cache *cache,
                        struct error *err);

/* For warming, before lanes_start. */
struct fitter *lanes_fitter(struct lanes *lanes, int index);

bool lanes_start(struct lanes *lanes, struct error *err);

/* On failure the job is never run. */
bool lanes_submit(struct lanes *lanes, struct job *job, struct error *err);

struct lanes_stats lanes_stats(struct lanes *lanes);

/* Finishes the running jobs, cancels the waiting ones, and refuses any more. */
void lanes_stop(struct lanes *lanes);

void lanes_free(struct lanes *lanes);
