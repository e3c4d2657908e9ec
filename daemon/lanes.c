#include "daemon/lanes.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct lane {
    struct lanes *lanes;
    struct fitter *fitter;
    pthread_t thread;
    pthread_cond_t wake;
    bool started, idle;
};

struct lanes {
    pthread_mutex_t lock;
    TAILQ_HEAD(, job) queue;
    struct lanes_stats stats;
    int queue_limit;
    bool stopping;
    int count;
    struct lane each[];
};

struct lanes *lanes_new(int count, int queue_limit, struct backend *backend, struct cache *cache,
                        struct error *err)
{
    struct lanes *lanes = calloc(1, sizeof *lanes + count * sizeof(struct lane));
    if (!lanes) {
        error_no_memory(err);
        return NULL;
    }
    pthread_mutex_init(&lanes->lock, NULL);
    TAILQ_INIT(&lanes->queue);
    lanes->queue_limit = queue_limit;
    for (; lanes->count < count; lanes->count++) {
        struct lane *lane = &lanes->each[lanes->count];
        lane->lanes = lanes;
        lane->fitter = fitter_new(backend, cache, err);
        if (!lane->fitter) {
            lanes_free(lanes);
            return NULL;
        }
        pthread_cond_init(&lane->wake, NULL);
    }
    return lanes;
}

struct fitter *lanes_fitter(struct lanes *lanes, int index)
{
    return lanes->each[index].fitter;
}

static struct job *dequeue(struct lanes *lanes)
{
    struct job *job = TAILQ_FIRST(&lanes->queue);
    if (job) {
        TAILQ_REMOVE(&lanes->queue, job, link);
        lanes->stats.queued--;
    }
    return job;
}

static void *run_lane(void *argument)
{
    struct lane *lane = argument;
    struct lanes *lanes = lane->lanes;
    pthread_mutex_lock(&lanes->lock);
    while (!lanes->stopping) {
        struct job *job = dequeue(lanes);
        lane->idle = !job;
        if (!job) {
            pthread_cond_wait(&lane->wake, &lanes->lock);
            continue;
        }
        lanes->stats.running++;
        pthread_mutex_unlock(&lanes->lock);
        job->run(job, lane->fitter);
        pthread_mutex_lock(&lanes->lock);
        lanes->stats.running--;
    }
    pthread_mutex_unlock(&lanes->lock);
    return NULL;
}

bool lanes_start(struct lanes *lanes, struct error *err)
{
    for (int i = 0; i < lanes->count; i++) {
        struct lane *lane = &lanes->each[i];
        int failure = pthread_create(&lane->thread, NULL, run_lane, lane);
        if (failure)
            return error_set(err, ERR_SYSTEM_FAILURE, "cannot start a lane: %s", strerror(failure));
        lane->started = true;
    }
    return true;
}

/* The first idle lane, so that a lone client keeps meeting the one that knows its mask. */
static void wake_one(struct lanes *lanes)
{
    for (int i = 0; i < lanes->count; i++)
        if (lanes->each[i].idle) {
            lanes->each[i].idle = false;
            pthread_cond_signal(&lanes->each[i].wake);
            return;
        }
}

bool lanes_submit(struct lanes *lanes, struct job *job, struct error *err)
{
    pthread_mutex_lock(&lanes->lock);
    bool stopping = lanes->stopping, room = lanes->stats.queued < lanes->queue_limit;
    if (room && !stopping) {
        TAILQ_INSERT_TAIL(&lanes->queue, job, link);
        lanes->stats.queued++;
        wake_one(lanes);
    }
    pthread_mutex_unlock(&lanes->lock);
    if (stopping)
        return error_stopping(err);
    return room ||
           error_set(err, ERR_BUSY, "the queue is full, with %d jobs waiting; try again shortly",
                     lanes->queue_limit);
}

struct lanes_stats lanes_stats(struct lanes *lanes)
{
    pthread_mutex_lock(&lanes->lock);
    struct lanes_stats stats = lanes->stats;
    pthread_mutex_unlock(&lanes->lock);
    return stats;
}

void lanes_stop(struct lanes *lanes)
{
    pthread_mutex_lock(&lanes->lock);
    lanes->stopping = true;
    for (struct job *job; (job = dequeue(lanes));) {
        pthread_mutex_unlock(&lanes->lock);
        job->run(job, NULL);
        pthread_mutex_lock(&lanes->lock);
    }
    pthread_mutex_unlock(&lanes->lock);
    for (int i = 0; i < lanes->count; i++) {
        struct lane *lane = &lanes->each[i];
        pthread_cond_signal(&lane->wake);
        if (lane->started)
            pthread_join(lane->thread, NULL);
        lane->started = false;
    }
}

void lanes_free(struct lanes *lanes)
{
    if (!lanes)
        return;
    lanes_stop(lanes);
    for (int i = 0; i < lanes->count; i++) {
        fitter_free(lanes->each[i].fitter);
        pthread_cond_destroy(&lanes->each[i].wake);
    }
    pthread_mutex_destroy(&lanes->lock);
    free(lanes);
}
