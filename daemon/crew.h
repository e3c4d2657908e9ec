/* Threads for work that may wait, started as they are needed. */
#pragma once

#include "optics/error.h"

#include <sys/queue.h>

struct crew;

struct task {
    void (*run)(struct task *task);
    STAILQ_ENTRY(task) link;
};

/* NULL when memory runs out. */
struct crew *crew_new(int most_threads, int most_waiting);

/* On failure the task is never run. */
bool crew_submit(struct crew *crew, struct task *task, struct error *err);

/* Refuses more, and returns once every task has run. Both accept NULL. */
void crew_stop(struct crew *crew);
void crew_free(struct crew *crew);
