#include "daemon/compute/lanes.h"

#include "optics/base/cancel.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

struct slot {
    struct lane lane;
    bool taken;
    char id[ID_SIZE];
    double since_ms;
};

struct waiter {
    const struct lane_request *request;
    long long round;
    struct slot *granted;
    pthread_cond_t wake;
    TAILQ_ENTRY(waiter) link;
};

struct lanes {
    pthread_mutex_t lock;
    TAILQ_HEAD(, waiter) queue; /* by round, then by arrival */
    long long round;            /* of the last waiter served */
    int queued, running;
    bool open, closed, alone;
    int count;
    struct slot slots[];
};

struct lanes *lanes_new(int count, struct backend *backend, struct cache *cache, struct error *err)
{
    struct lanes *lanes = alloc_zeroed(sizeof *lanes + count * sizeof(struct slot), err);
    if (!lanes)
        return NULL;
    pthread_mutex_init(&lanes->lock, NULL);
    TAILQ_INIT(&lanes->queue);
    for (; lanes->count < count; lanes->count++) {
        struct lane *lane = &lanes->slots[lanes->count].lane;
        *lane = (struct lane){lanes->count, workspace_new(backend, cache, err)};
        if (!lane->ws) {
            lanes_free(lanes);
            return NULL;
        }
    }
    return lanes;
}

void lanes_free(struct lanes *lanes)
{
    for (int i = 0; lanes && i < lanes->count; i++)
        workspace_free(lanes->slots[i].lane.ws);
    free(lanes);
}

struct workspace *lanes_workspace(struct lanes *lanes, int index)
{
    return lanes->slots[index].lane.ws;
}

/* Each source has at most one waiter in a round. */
static void enqueue(struct lanes *lanes, struct waiter *waiter)
{
    struct waiter *other;
    waiter->round = lanes->round + 1;
    TAILQ_FOREACH (other, &lanes->queue, link)
        if (other->round >= waiter->round &&
            strcmp(other->request->source, waiter->request->source) == 0)
            waiter->round = other->round + 1;
    TAILQ_FOREACH (other, &lanes->queue, link)
        if (other->round > waiter->round)
            break;
    if (other)
        TAILQ_INSERT_BEFORE(other, waiter, link);
    else
        TAILQ_INSERT_TAIL(&lanes->queue, waiter, link);
    lanes->queued++;
}

static void dequeue(struct lanes *lanes, struct waiter *waiter)
{
    TAILQ_REMOVE(&lanes->queue, waiter, link);
    lanes->queued--;
}

/* Gives out the lowest free lanes, so that a lone client keeps the one that has its mask cached. */
static void grant(struct lanes *lanes)
{
    for (struct slot *slot = lanes->slots; slot < lanes->slots + lanes->count; slot++) {
        struct waiter *next = TAILQ_FIRST(&lanes->queue);
        if (!next || !lanes->open || lanes->alone || (next->request->alone && lanes->running > 0))
            return;
        if (slot->taken)
            continue;
        dequeue(lanes, next);
        lanes->round = next->round;
        lanes->running++;
        lanes->alone = next->request->alone;
        slot->taken = true;
        slot->since_ms = monotonic_ms();
        snprintf(slot->id, ID_SIZE, "%s", next->request->id);
        next->granted = slot;
        pthread_cond_signal(&next->wake);
    }
}

void lanes_open(struct lanes *lanes)
{
    pthread_mutex_lock(&lanes->lock);
    lanes->open = !lanes->closed;
    grant(lanes);
    pthread_mutex_unlock(&lanes->lock);
}

void lanes_close(struct lanes *lanes)
{
    pthread_mutex_lock(&lanes->lock);
    lanes->open = false;
    lanes->closed = true;
    struct waiter *waiter;
    TAILQ_FOREACH (waiter, &lanes->queue, link)
        pthread_cond_signal(&waiter->wake);
    pthread_mutex_unlock(&lanes->lock);
}

struct lane *lanes_acquire(struct lanes *lanes, const struct lane_request *request,
                           struct error *err)
{
    struct waiter waiter = {.request = request, .wake = PTHREAD_COND_INITIALIZER};
    pthread_mutex_lock(&lanes->lock);
    enqueue(lanes, &waiter);
    grant(lanes);
    while (!waiter.granted && (!lanes->closed || error_stopping(err)) && cancel_check(err)) {
        struct timespec due = timespec_at(monotonic_ms() + CANCEL_POLL_MS);
        pthread_cond_clockwait(&waiter.wake, &lanes->lock, CLOCK_MONOTONIC, &due);
    }
    if (!waiter.granted) {
        dequeue(lanes, &waiter);
        grant(lanes); /* one that was to run alone has held up those behind it */
    }
    pthread_mutex_unlock(&lanes->lock);
    pthread_cond_destroy(&waiter.wake);
    return waiter.granted ? &waiter.granted->lane : NULL;
}

void lanes_release(struct lanes *lanes, struct lane *lane)
{
    pthread_mutex_lock(&lanes->lock);
    lanes->slots[lane->index].taken = false;
    lanes->running--;
    lanes->alone = false;
    grant(lanes);
    pthread_mutex_unlock(&lanes->lock);
}

bool lanes_running(struct lanes *lanes, const char *id)
{
    bool running = false;
    pthread_mutex_lock(&lanes->lock);
    for (const struct slot *slot = lanes->slots; slot < lanes->slots + lanes->count; slot++)
        running |= slot->taken && strcmp(slot->id, id) == 0;
    pthread_mutex_unlock(&lanes->lock);
    return running;
}

struct lanes_stats lanes_stats(struct lanes *lanes)
{
    pthread_mutex_lock(&lanes->lock);
    struct lanes_stats stats = {lanes->queued, lanes->running, 0};
    for (const struct slot *slot = lanes->slots; slot < lanes->slots + lanes->count; slot++)
        if (slot->taken)
            stats.longest_ms = fmax(stats.longest_ms, monotonic_ms() - slot->since_ms);
    pthread_mutex_unlock(&lanes->lock);
    return stats;
}
