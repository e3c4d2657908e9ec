#include "optics/base/parallel.h"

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
    struct parallel *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        struct batch *batch = TAILQ_FIRST(&pool->batches);
        while (batch && (batch->places == 0 || batch->next >= batch->count))
            batch = TAILQ_NEXT(batch, link);
        if (!batch) {
            pthread_cond_wait(&pool->offered, &pool->lock);
            continue;
        }
        batch->places--;
        batch->helpers++;
        pthread_mutex_unlock(&pool->lock);
        cancel_set_token(batch->token);
        work_through(batch);
        cancel_set_token(NULL);
        pthread_mutex_lock(&pool->lock);
        if (--batch->helpers == 0)
            pthread_cond_broadcast(&pool->left);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

int usable_cores(void)
{
    cpu_set_t cores; /* too small only on a host with more than it holds */
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
}

struct parallel *parallel_new(int helpers, struct error *err)
{
    struct parallel *pool = alloc_zeroed(sizeof *pool + helpers * sizeof(pthread_t), err);
    if (!pool)
        return NULL;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->offered, NULL);
    pthread_cond_init(&pool->left, NULL);
    TAILQ_INIT(&pool->batches);
    for (; pool->size < helpers; pool->size++) {
        int failure = pthread_create(&pool->threads[pool->size], NULL, help, pool);
        if (failure) {
            error_set(err, ERR_SYSTEM_FAILURE, "cannot start a thread: %s", strerror(failure));
            parallel_free(pool);
            return NULL;
        }
    }
    return pool;
}

void parallel_free(struct parallel *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->offered);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->size; i++)
        pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->offered);
    pthread_cond_destroy(&pool->left);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

void parallel_for(struct parallel *pool, int helpers, int count, parallel_body *task, void *context)
{
    helpers = pool ? min_int(helpers, pool->size) : 0;
    struct batch batch = {task, context, cancel_token(), count, .places = helpers};
    if (helpers <= 0) {
        work_through(&batch);
        return;
    }
    pthread_mutex_lock(&pool->lock);
    TAILQ_INSERT_TAIL(&pool->batches, &batch, link);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < helpers; i++)
        pthread_cond_signal(&pool->offered);

    work_through(&batch);

    pthread_mutex_lock(&pool->lock);
    TAILQ_REMOVE(&pool->batches, &batch, link);
    while (batch.helpers > 0)
        pthread_cond_wait(&pool->left, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

enum { ALIGNMENT = 64 };

struct piece_queue {
    struct parallel_loop loop;
    atomic_int next;
};

/* A thread that gets no memory leaves the pieces to the others. */
static void take_pieces(void *context, int thread)
{
    (void)thread;
    struct piece_queue *queue = context;
    const struct parallel_loop *loop = &queue->loop;
    void *scratch = NULL;
    if (queue->next >= loop->pieces ||
        (loop->scratch_bytes > 0 &&
         !(scratch = aligned_alloc(ALIGNMENT, round_up(loop->scratch_bytes, ALIGNMENT)))))
        return;
    for (int piece = queue->next++; piece < loop->pieces && !cancelled(); piece = queue->next++)
        loop->work(loop->context, piece, scratch);
    free(scratch);
}

bool parallel_for_pieces(struct parallel *pool, int threads, struct parallel_loop loop,
                         struct error *err)
{
    struct piece_queue queue = {loop, 0};
    parallel_for(pool, threads - 1, threads, take_pieces, &queue);
    return cancel_check(err) && (queue.next >= loop.pieces || error_no_memory(err));
}
