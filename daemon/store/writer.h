/* The one thread that writes the database. Changes that arrive together share a commit and its
 * sync. */
#pragma once

#include "daemon/store/sql.h"

struct writer;

/* Both run on the writer's thread. */
struct change {
    /* When it fails, what it did is undone, and the others in the commit go ahead. */
    bool (*apply)(sqlite3 *db, void *context, struct error *err);
    /* Optional. Called once the change is on disk, in the order of the changes. */
    void (*committed)(void *context);
    void *context;
};

/* Borrows the connection. NULL on failure. */
struct writer *writer_start(sqlite3 *db, struct error *err);

/* No change may be waiting. Accepts NULL. */
void writer_stop(struct writer *writer);

/*
 * A commit whose sync failed may be whole in the log. Readers do not see it, but a restart would,
 * until a later commit has overwritten it.
 */
bool writer_in_doubt(struct writer *writer);

/* Returns true only once the change has been synced to disk. */
bool writer_commit(struct writer *writer, struct change change, struct error *err);
