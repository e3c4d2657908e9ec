#include "optics/base/parallel.h"

#include "optics/base/common.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

struct batch {
    parallel_body *task;
    void *context;
    struct cancel_token *token;
    int count;
    atomic_int next;
    int places; /* for more helpers */
    int helpers;
    TAILQ_ENTRY(batch) link;
};

struct parallel {
    pthread_mutex_t lock;
    pthread_cond_t offered, left;
    TAILQ_HEAD(, batch) batches;
    bool closing;
    int size;
    pthread_t threads[];
};

static void work_through(struct batch *batch)
{
    for (int index = batch->next++; index < batch->count; index = batch->next++)
        batch->task(batch->context, index);
}

static void *help(void *argument)
{
    struct parallel *parallel = argument;
    pthread_mutex_lock(&parallel->lock);
    while (!parallel->closing) {
        struct batch *batch = TAILQ_FIRST(&parallel->batches);
        while (batch && (batch->places == 0 || batch->next >= batch->count))
            batch = TAILQ_NEXT(batch, link);
        if (!batch) {
            pthread_cond_wait(&parallel->offered, &parallel->lock);
            continue;
        }
        batch->places--;
        batch->helpers++;
        pthread_mutex_unlock(&parallel->lock);
        cancel_set_token(batch->token);
        work_through(batch);
        cancel_set_token(NULL);
        pthread_mutex_lock(&parallel->lock);
        if (--batch->helpers == 0)
            pthread_cond_broadcast(&parallel->left);
    }
    pthread_mutex_unlock(&parallel->lock);
    return NULL;
}

int usable_cores(void)
{
    cpu_set_t cores; /* too small only on a host with more than it holds */
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
}

struct parallel *parallel_new(int helpers, struct error *err)
{
    struct parallel *parallel = calloc(1, sizeof *parallel + helpers * sizeof(pthread_t));
    if (!parallel) {
        error_no_memory(err);
        return NULL;
    }
    pthread_mutex_init(&parallel->lock, NULL);
    pthread_cond_init(&parallel->offered, NULL);
    pthread_cond_init(&parallel->left, NULL);
    TAILQ_INIT(&parallel->batches);
    for (; parallel->size < helpers; parallel->size++) {
        int failure = pthread_create(&parallel->threads[parallel->size], NULL, help, parallel);
        if (failure) {
            error_set(err, ERR_SYSTEM_FAILURE, "cannot start a thread: %s", strerror(failure));
            parallel_free(parallel);
            return NULL;
        }
    }
    return parallel;
}

void parallel_free(struct parallel *parallel)
{
    if (!parallel)
        return;
    pthread_mutex_lock(&parallel->lock);
    parallel->closing = true;
    pthread_cond_broadcast(&parallel->offered);
    pthread_mutex_unlock(&parallel->lock);
    for (int i = 0; i < parallel->size; i++)
        pthread_join(parallel->threads[i], NULL);
    pthread_cond_destroy(&parallel->offered);
    pthread_cond_destroy(&parallel->left);
    pthread_mutex_destroy(&parallel->lock);
    free(parallel);
}

void parallel_for(struct parallel *parallel, int helpers, int count, parallel_body *task,
                  void *context)
{
    helpers = min_int(helpers, parallel->size);
    struct batch batch = {task, context, cancel_token(), count, .places = helpers};
    if (helpers <= 0) {
        work_through(&batch);
        return;
    }
    pthread_mutex_lock(&parallel->lock);
    TAILQ_INSERT_TAIL(&parallel->batches, &batch, link);
    pthread_mutex_unlock(&parallel->lock);
    for (int i = 0; i < helpers; i++)
        pthread_cond_signal(&parallel->offered);

    work_through(&batch);

    pthread_mutex_lock(&parallel->lock);
    TAILQ_REMOVE(&parallel->batches, &batch, link);
    while (batch.helpers > 0)
        pthread_cond_wait(&parallel->left, &parallel->lock);
    pthread_mutex_unlock(&parallel->lock);
}

struct attempt {
    parallel_body *task;
    void *context;
};

static void run_unless_cancelled(void *context, int index)
{
    const struct attempt *attempt = context;
    if (!cancelled())
        attempt->task(attempt->context, index);
}

bool parallel_try(struct parallel *parallel, int helpers, int count, parallel_body *task,
                  void *context, struct error *err)
{
    parallel_for(parallel, helpers, count, run_unless_cancelled, &(struct attempt){task, context});
    return cancel_check(err);
}

enum { ALIGNMENT = 64 };

struct sharing {
    struct parallel_loop loop;
    atomic_int next;
};

/* A thread that gets no memory leaves the pieces to the others. */
static void take_pieces(void *context, int thread)
{
    (void)thread;
    struct sharing *sharing = context;
    const struct parallel_loop *loop = &sharing->loop;
    void *scratch = NULL;
    if (sharing->next >= loop->pieces ||
        (loop->scratch_bytes > 0 &&
         !(scratch = aligned_alloc(ALIGNMENT, round_up(loop->scratch_bytes, ALIGNMENT)))))
        return;
    for (int piece = sharing->next++; piece < loop->pieces && !cancelled(); piece = sharing->next++)
        loop->work(loop->context, piece, scratch);
    free(scratch);
}

bool parallel_for_pieces(struct parallel *parallel, int threads, struct parallel_loop loop,
                         struct error *err)
{
    struct sharing sharing = {loop, 0};
    return parallel_try(parallel, threads - 1, threads, take_pieces, &sharing, err) &&
           (sharing.next >= loop.pieces || error_no_memory(err));
}
