/*
 * Limits the requests that are let in, by count and by bytes. A source may hold at most four times
 * what it would leave free, so the last fifth is always there for another, and a fifth of that for
 * a third.
 */
#pragma once

#include "proto/measurement/measure_options.h"

#include <pthread.h>

/* One request's place in the queue, from its headers until its work is done. Zeroed, it is none. */
struct ticket {
    struct share *share;
    size_t bytes;
};

struct admission {
    pthread_mutex_t lock;
    int count, most_count;
    size_t bytes, most_bytes;
    struct share *shares; /* most_count of them */
};

/* False when memory runs out. */
bool admission_init(struct admission *admission, int most_count, size_t most_bytes);
void admission_clear(struct admission *admission);

/* Gives a zeroed ticket its place, and adds `bytes` to it. */
bool admission_take(struct admission *admission, const char *source, size_t bytes,
                    struct ticket *ticket, struct error *err);

/* Zeroes the ticket. */
void admission_return(struct admission *admission, struct ticket *ticket);

int admission_count(struct admission *admission);
