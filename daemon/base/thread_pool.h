/* A pool of worker threads for tasks that may block. Each is started when first needed. */
#pragma once

#include "optics/base/error.h"

#include <sys/queue.h>

enum { TASK_STACK_SIZE = 2 * 1024 * 1024 };

struct thread_pool;

struct task {
    void (*run)(struct task *task);
    STAILQ_ENTRY(task) link;
};

/* NULL when memory runs out. */
struct thread_pool *thread_pool_new(int most_threads, int most_waiting);

/* On failure the task is never run. */
bool thread_pool_submit(struct thread_pool *pool, struct task *task, struct error *err);

/* Runs the task on this thread, whose stack must be TASK_STACK_SIZE. Fails once the pool stops. */
bool thread_pool_run_here(struct thread_pool *pool, struct task *task, struct error *err);

/* Refuses more, and returns once every task has run. Both accept NULL. */
void thread_pool_stop(struct thread_pool *pool);
void thread_pool_free(struct thread_pool *pool);
