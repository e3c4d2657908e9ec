/* A lock for each key, such as a retry key, so that duplicates which arrive together take turns. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

struct claim {
    const char *key;       /* NULL unless it is held */
    atomic_bool contested; /* another asks its holder to let go */
    LIST_ENTRY(claim) link;
};

struct claims {
    pthread_mutex_t lock;
    pthread_cond_t released;
    LIST_HEAD(, claim) held;
};

#define CLAIMS_INITIALIZER                                                                         \
    {                                                                                              \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,                                       \
        {                                                                                          \
            NULL                                                                                   \
        }                                                                                          \
    }

/* Waits until nobody holds the key, which it borrows. */
void claims_take(struct claims *claims, struct claim *claim, const char *key);

/* The same, but marks the claim of any holder as contested. */
void claims_contest(struct claims *claims, struct claim *claim, const char *key);

/* Accepts a zeroed claim. */
void claims_release(struct claims *claims, struct claim *claim);
