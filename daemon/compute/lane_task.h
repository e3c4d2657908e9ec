/*
 * Work on a lane: its turn in the queue, its memory, and what is done when the back end fails.
 *
 *     while (lane_task_next(&task, err))
 *         task.ok = do_something(task.ws, err);
 *
 * The body runs once, or after a lack of memory twice. Do not leave the loop in any other way.
 */
#pragma once

#include "daemon/base/lifecycle.h"
#include "daemon/compute/arena.h"
#include "daemon/compute/lanes.h"

/* What all tasks share. */
struct compute {
    struct backend *backend;
    struct cache *cache;
    struct pool *pool;
    struct lanes *lanes;
    int lane_count;
    struct lifecycle *lifecycle;
};

struct lane_task {
    const struct compute *compute;
    struct lane_request request;
    bool watched;       /* a crash meanwhile counts against request.id */
    struct cloud cloud; /* scattered points get a workspace of their own, on the host */
    struct arena arena;

    struct workspace *ws; /* for the body */
    bool ok;              /* the body sets it; after the loop, whether the task succeeded */
    double queue_ms, compute_ms;

    struct lane *lane;
    bool made_room; /* this is the second try */
    double start_ms;
};

/* A task for work that belongs to no one measurement, such as drawing a calibrated flat. */
struct lane_task system_task(const struct compute *compute);

/*
 * Gives up any lane that the task has, and returns whether it has another for the body. The second
 * try runs alone, with the memory of every lane and of the cache released.
 */
bool lane_task_next(struct lane_task *task, struct error *err);

/* Frees the images that the body has made so far. */
void lane_task_clear(struct lane_task *task);

/* Only a new process can have a working GPU context again, so this one begins to stop. */
void compute_lose_backend(const struct compute *compute, const struct error *cause);
