/*
 * Disk space that is held back in a file. Deleting is a write like any other, so on a full disk it
 * needs this room before it can make any.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

/* Enough to checkpoint the database's log, and to delete a batch of results with their maps. */
#define RESERVE_BYTES (32.0 * 1024 * 1024)

struct reserve {
    int file;
    pthread_mutex_t lock;
    atomic_bool released; /* and so nothing else may be written */
};

/* Gives the space to the disk, until reserve_restore. One caller at a time gets it. */
void reserve_release(struct reserve *reserve);

/*
 * These grow the reserve as far as the disk allows. `reusable` is the free space inside the
 * database, which is all that deleting results frees. It counts for up to half of the reserve, and
 * only when the disk has at most twice RESERVE_BYTES free.
 */
void reserve_restore(struct reserve *reserve, long long reusable);
void reserve_top_up(struct reserve *reserve, long long reusable);
