/* A lock for each name, such as a retry key, so that requests for the same thing take turns. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>

/* Equal keys of different scopes are different locks. */
enum lock_scope {
    LOCK_RETRY_KEY,
    LOCK_CALIBRATION_NAME,
    LOCK_MEASUREMENT_JOB,
    LOCK_CALIBRATION_JOB,
    LOCK_CORRECTION,
    LOCK_RESOURCE,
    LOCK_PICTURE,
};

struct key_lock {
    struct key_locks *locks; /* NULL unless it is held */
    enum lock_scope scope;
    const char *key;
    bool contests;         /* set before the take, this marks the holder's lock as contested */
    atomic_bool contested; /* another thread asks its holder to let go */
    LIST_ENTRY(key_lock) link;
};

/* Start with both initialisers, and no locks. */
struct key_locks {
    pthread_mutex_t mutex;
    pthread_cond_t released;
    LIST_HEAD(, key_lock) held;
};

/* Waits until nobody holds the key, which it borrows. The lock starts zeroed. */
void key_lock_take(struct key_locks *locks, struct key_lock *lock, enum lock_scope scope,
                   const char *key);

/* Accepts a zeroed lock. */
void key_lock_release(struct key_lock *lock);
