/* The state folder: a SQLite database, and kept frames as files. docs/storage.md has the layout. */
#pragma once

#include "daemon/store/health.h"
#include "daemon/store/identity.h"
#include "daemon/store/reserve.h"
#include "daemon/store/writer.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>

enum { STORE_READERS = 8 };

/* A frame is written to incoming, and moves to frames or trash once its row is committed. */
enum frame_dir { FRAME_DIR_INCOMING, FRAME_DIR_FRAMES, FRAME_DIR_TRASH, FRAME_DIR_COUNT };

extern const char *const frame_dir_names[FRAME_DIR_COUNT];

struct store {
    char database[PATH_MAX];
    int folder, lock_file, frame_dirs[FRAME_DIR_COUNT];
    sqlite3 *writing;
    struct writer *writer;
    struct health health;
    struct reserve reserve;
    struct identity identity;
    atomic_llong disk_bytes, free_bytes; /* as of the last store_check */
    double next_scrub_ms;                /* when store_scrub is next due */

    /* Held while a finished measurement or its frame is kept or deleted. */
    pthread_mutex_t retention_lock;

    /* Held while a long series is in memory, so that such work takes one reader at most. */
    pthread_mutex_t long_series_lock;

    pthread_mutex_t lock;
    pthread_cond_t reader_back;
    int spare_readers;
    sqlite3 *readers[STORE_READERS]; /* each opened on first use */
};

void database_path(const char *folder, const char *name, char path[PATH_MAX]);

/* Makes the folder if need be, and locks it. Borrows `path`. NULL on failure. */
struct store *store_open(const char *path, struct error *err);
void store_close(struct store *store);

/* Every call below may wait for the disk, so none is for a network thread. */

/* As sql_run, on a read-only connection. */
bool store_read(struct store *store, struct rows rows, struct error *err, const char *sql,
                const char *types, ...);

/* As writer_commit. */
bool store_write(struct store *store, struct change change, struct error *err);

/* The same for a small change, or one that deletes. On a full disk it may use the reserve. */
bool store_write_on_reserve(struct store *store, struct change change, struct error *err);

/* Whether anything may be written now. */
bool store_check_writable(struct store *store, struct error *err);

/* Looks at the files and the free space and, if the last write failed, tries another. */
void store_check(struct store *store);

/* Looks for damage in all of the database. Gives up once *stop is set. */
void store_scrub(struct store *store, atomic_bool *stop);
