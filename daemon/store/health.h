/*
 * Whether the store can be trusted with a result. A full or failing disk may clear by itself.
 * Damage does not, so after it nothing is written until flatd is started again.
 */
#pragma once

#include "daemon/store/sql.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

/* The database, its log and the three frame folders. */
enum { VITAL_FILES = 5 };

struct health {
    pthread_mutex_t lock;
    atomic_bool good, damaged;
    struct error cause;
    const char *folder; /* borrowed */
    ino_t inodes[VITAL_FILES];
};

/* Notes which files the folder has now. */
void health_start(struct health *health, const char *folder);

/* If not, gives the cause. Never waits for the disk. */
bool health_is_good(struct health *health, struct error *err);

/* Records and logs a failure that is the store's own. Passes `ok` on. */
bool health_note(struct health *health, bool ok, const struct error *err);

/* For a write that worked. */
void health_recover(struct health *health);

/*
 * Fails if the store is damaged, or its files are no longer in the folder. Open files can still be
 * written after they are deleted, so no write would fail for that.
 */
bool health_check_files(struct health *health, struct error *err);

/* Reads every page. `thorough` also checks the indexes against their tables, and takes longer. */
bool database_check(sqlite3 *db, bool thorough, struct error *err);
