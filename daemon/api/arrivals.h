/*
 * HTTP uploads in progress. Each reserves a place in the queue and its declared size before its
 * body has come, so one that has stalled is evicted ("displaced") as soon as another request lacks
 * room.
 */
#pragma once

#include "optics/base/error.h"

#include <pthread.h>
#include <stddef.h>
#include <sys/queue.h>

struct request;

/* Start zeroed. */
struct arrival {
    struct request *request; /* NULL unless it has begun and not ended */
    pthread_mutex_t lock;    /* guards the request's body and ticket, and the next two */
    double stalled_at_ms;    /* when it will count as stalled, unless more comes */
    bool displaced;
    LIST_ENTRY(arrival) link;
};

/* From here until arrival_end, touch the request's body and ticket only under arrival_lock. */
void arrival_begin(struct arrival *arrival, struct request *request);

/* Fails, and does not lock, if the request has been displaced. */
bool arrival_lock(struct arrival *arrival, struct error *err);
void arrival_unlock(struct arrival *arrival, size_t bytes_arrived);

/* Fails if the request has been displaced. Accepts one that has not begun, or has ended. */
bool arrival_end(struct arrival *arrival, struct error *err);

/* Takes the memory and the place of the largest stalled request. False when there is none. */
bool arrivals_displace_stalled(void);
