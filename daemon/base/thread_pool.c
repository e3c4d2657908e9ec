#include "daemon/base/thread_pool.h"

#include "optics/base/common.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { SIGNAL_STACK_SIZE = 64 * 1024 };

struct worker {
    struct thread_pool *pool;
    pthread_t thread;
    pthread_cond_t wake;
    bool idle;
};

struct thread_pool {
    pthread_mutex_t lock;
    STAILQ_HEAD(, task) tasks;
    int waiting, most_waiting;
    int size, most_threads;
    int guests; /* other threads that are running a task of their own */
    pthread_cond_t guest_left;
    bool stopping;
    struct worker workers[];
};

struct thread_pool *thread_pool_new(int most_threads, int most_waiting)
{
    struct thread_pool *pool = calloc(1, sizeof *pool + most_threads * sizeof(struct worker));
    if (!pool)
        return NULL;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->guest_left, NULL);
    STAILQ_INIT(&pool->tasks);
    pool->most_threads = most_threads;
    pool->most_waiting = most_waiting;
    return pool;
}

static void work(struct worker *worker)
{
    struct thread_pool *pool = worker->pool;
    pthread_mutex_lock(&pool->lock);
    for (struct task *task; (task = STAILQ_FIRST(&pool->tasks)) || !pool->stopping;) {
        worker->idle = !task;
        if (!task) {
            pthread_cond_wait(&worker->wake, &pool->lock);
            continue;
        }
        STAILQ_REMOVE_HEAD(&pool->tasks, link);
        pool->waiting--;
        pthread_mutex_unlock(&pool->lock);
        task->run(task);
        pthread_mutex_lock(&pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
}

/* Gives signal handlers their own stack, so that the crash log records even a stack overflow. */
static void *start_worker(void *worker)
{
    char spare[SIGNAL_STACK_SIZE];
    stack_t before, stack = {.ss_sp = spare, .ss_size = sizeof spare};
    bool installed = sigaltstack(&stack, &before) == 0;
    work(worker);
    if (installed)
        sigaltstack(&before, NULL);
    return NULL;
}

/* Wakes the first idle worker, whose memory is the warmest, or adds one. */
static bool find_thread(struct thread_pool *pool, struct error *err)
{
    for (struct worker *worker = pool->workers; worker < pool->workers + pool->size; worker++)
        if (worker->idle) {
            worker->idle = false;
            pthread_cond_signal(&worker->wake);
            return true;
        }
    if (pool->size == pool->most_threads)
        return true;
    struct worker *worker = &pool->workers[pool->size];
    *worker = (struct worker){.pool = pool, .wake = PTHREAD_COND_INITIALIZER};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, TASK_STACK_SIZE);
    int failure = pthread_create(&worker->thread, &attributes, start_worker, worker);
    pthread_attr_destroy(&attributes);
    pool->size += !failure;
    return pool->size > 0 ||
           error_set(err, ERR_OUT_OF_MEMORY, "cannot start a thread: %s", strerror(failure));
}

bool thread_pool_submit(struct thread_pool *pool, struct task *task, struct error *err)
{
    pthread_mutex_lock(&pool->lock);
    bool ok = pool->stopping ? error_stopping(err)
              : pool->waiting >= pool->most_waiting
                  ? error_set(err, ERR_BUSY, "%d requests are waiting already; try again shortly",
                              pool->waiting)
                  : find_thread(pool, err);
    if (ok) {
        STAILQ_INSERT_TAIL(&pool->tasks, task, link);
        pool->waiting++;
    }
    pthread_mutex_unlock(&pool->lock);
    return ok;
}

bool thread_pool_run_here(struct thread_pool *pool, struct task *task, struct error *err)
{
    pthread_mutex_lock(&pool->lock);
    bool ok = !pool->stopping || error_stopping(err);
    pool->guests += ok;
    pthread_mutex_unlock(&pool->lock);
    if (!ok)
        return false;
    task->run(task);
    pthread_mutex_lock(&pool->lock);
    pool->guests--;
    pthread_cond_broadcast(&pool->guest_left);
    pthread_mutex_unlock(&pool->lock);
    return true;
}

void thread_pool_stop(struct thread_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    int size = pool->stopping ? 0 : pool->size;
    pool->stopping = true;
    while (pool->guests > 0)
        pthread_cond_wait(&pool->guest_left, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < size; i++)
        pthread_cond_signal(&pool->workers[i].wake);
    for (int i = 0; i < size; i++)
        pthread_join(pool->workers[i].thread, NULL);
}

void thread_pool_free(struct thread_pool *pool)
{
    thread_pool_stop(pool);
    free(pool);
}
