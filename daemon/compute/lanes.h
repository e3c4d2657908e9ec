/*
 * Lanes, and the queue for them. A lane is a workspace on the back end, and works on one frame at a
 * time. Sources take turns, so one cannot hold up the others.
 */
#pragma once

#include "proto/measurement/result.h"

/* The source under which all system tasks queue. No client's source can have this name. */
#define SOURCE_SYSTEM "\n"

struct lanes;

struct lane {
    int index;
    struct workspace *ws;
};

struct lane_request {
    const char *source;
    const char *id; /* of the measurement, or "" */
    bool alone;     /* no other lane may run meanwhile */
};

struct lanes_stats {
    int queued, running;
    double longest_ms; /* the longest that any running lane has been held */
};

/* Requests wait until lanes_open. NULL on failure. */
struct lanes *lanes_new(int count, struct backend *backend, struct cache *cache, struct error *err);
void lanes_free(struct lanes *lanes);

/* Before lanes_open, or while holding a lane alone. */
struct workspace *lanes_workspace(struct lanes *lanes, int index);

void lanes_open(struct lanes *lanes);

/* Turns away those who wait, and all who come later. */
void lanes_close(struct lanes *lanes);

/* Waits for a lane. NULL once they are closed, or the work is cancelled. */
struct lane *lanes_acquire(struct lanes *lanes, const struct lane_request *request,
                           struct error *err);
void lanes_release(struct lanes *lanes, struct lane *lane);

bool lanes_running(struct lanes *lanes, const char *id);
struct lanes_stats lanes_stats(struct lanes *lanes);
