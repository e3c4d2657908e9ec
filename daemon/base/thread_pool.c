#include "daemon/base/thread_pool.h"

#include "optics/base/common.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { STACK_SIZE = 2 * MIB, SIGNAL_STACK_SIZE = 64 * 1024 };

struct member {
    struct thread_pool *thread_pool;
    pthread_t thread;
    pthread_cond_t wake;
    bool idle;
};

struct thread_pool {
    pthread_mutex_t lock;
    STAILQ_HEAD(, task) tasks;
    int waiting, most_waiting;
    int size, most_threads;
    bool stopping;
    struct member members[];
};

struct thread_pool *thread_pool_new(int most_threads, int most_waiting)
{
    struct thread_pool *thread_pool =
        calloc(1, sizeof *thread_pool + most_threads * sizeof(struct member));
    if (!thread_pool)
        return NULL;
    pthread_mutex_init(&thread_pool->lock, NULL);
    STAILQ_INIT(&thread_pool->tasks);
    thread_pool->most_threads = most_threads;
    thread_pool->most_waiting = most_waiting;
    return thread_pool;
}

static void work(struct member *member)
{
    struct thread_pool *thread_pool = member->thread_pool;
    pthread_mutex_lock(&thread_pool->lock);
    for (struct task *task; (task = STAILQ_FIRST(&thread_pool->tasks)) || !thread_pool->stopping;) {
        member->idle = !task;
        if (!task) {
            pthread_cond_wait(&member->wake, &thread_pool->lock);
            continue;
        }
        STAILQ_REMOVE_HEAD(&thread_pool->tasks, link);
        thread_pool->waiting--;
        pthread_mutex_unlock(&thread_pool->lock);
        task->run(task);
        pthread_mutex_lock(&thread_pool->lock);
    }
    pthread_mutex_unlock(&thread_pool->lock);
}

/* With a stack for signal handlers, so that even an overflow is put down to its job. */
static void *start_member(void *member)
{
    char spare[SIGNAL_STACK_SIZE];
    stack_t before, stack = {.ss_sp = spare, .ss_size = sizeof spare};
    bool lent = sigaltstack(&stack, &before) == 0;
    work(member);
    if (lent)
        sigaltstack(&before, NULL);
    return NULL;
}

/* Wakes the first idle member, whose memory is the warmest, or adds one. */
static bool find_thread(struct thread_pool *thread_pool, struct error *err)
{
    for (struct member *member = thread_pool->members;
         member < thread_pool->members + thread_pool->size; member++)
        if (member->idle) {
            member->idle = false;
            pthread_cond_signal(&member->wake);
            return true;
        }
    if (thread_pool->size == thread_pool->most_threads)
        return true;
    struct member *member = &thread_pool->members[thread_pool->size];
    *member = (struct member){.thread_pool = thread_pool, .wake = PTHREAD_COND_INITIALIZER};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int failure = pthread_create(&member->thread, &attributes, start_member, member);
    pthread_attr_destroy(&attributes);
    thread_pool->size += !failure;
    return thread_pool->size > 0 ||
           error_set(err, ERR_OUT_OF_MEMORY, "cannot start a thread: %s", strerror(failure));
}

bool thread_pool_submit(struct thread_pool *thread_pool, struct task *task, struct error *err)
{
    pthread_mutex_lock(&thread_pool->lock);
    bool ok = thread_pool->stopping ? error_stopping(err)
              : thread_pool->waiting >= thread_pool->most_waiting
                  ? error_set(err, ERR_BUSY, "%d requests are waiting already; try again shortly",
                              thread_pool->waiting)
                  : find_thread(thread_pool, err);
    if (ok) {
        STAILQ_INSERT_TAIL(&thread_pool->tasks, task, link);
        thread_pool->waiting++;
    }
    pthread_mutex_unlock(&thread_pool->lock);
    return ok;
}

void thread_pool_stop(struct thread_pool *thread_pool)
{
    if (!thread_pool)
        return;
    pthread_mutex_lock(&thread_pool->lock);
    int size = thread_pool->stopping ? 0 : thread_pool->size;
    thread_pool->stopping = true;
    pthread_mutex_unlock(&thread_pool->lock);
    for (int i = 0; i < size; i++)
        pthread_cond_signal(&thread_pool->members[i].wake);
    for (int i = 0; i < size; i++)
        pthread_join(thread_pool->members[i].thread, NULL);
}

void thread_pool_free(struct thread_pool *thread_pool)
{
    thread_pool_stop(thread_pool);
    free(thread_pool);
}
