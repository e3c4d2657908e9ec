#include "daemon/store/writer.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

struct pending {
    struct change change;
    struct error *err;
    bool ok;
    sem_t done;
    STAILQ_ENTRY(pending) link;
};

STAILQ_HEAD(group, pending);

struct writer {
    sqlite3 *db;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    struct group waiting;
    bool stopping;
    atomic_bool in_doubt;
};

static bool run(sqlite3 *db, const char *sql, struct error *err)
{
    return sql_run(db, NO_ROWS, err, sql, "");
}

/* False when the whole transaction is lost. */
static bool apply(sqlite3 *db, struct pending *pending, struct error *err)
{
    if (!run(db, "SAVEPOINT change", err))
        return false;
    pending->ok = pending->change.apply(db, pending->change.context, pending->err);
    if (pending->ok)
        return run(db, "RELEASE change", err);
    *err = *pending->err;
    /* After some failures SQLite has rolled everything back by itself. */
    return !sqlite3_get_autocommit(db) && run(db, "ROLLBACK TO change", err) &&
           run(db, "RELEASE change", err);
}

static void commit(struct writer *writer, struct group *group)
{
    sqlite3 *db = writer->db;
    long long changes = sqlite3_total_changes64(db);
    struct error err, ignored;
    /* A rollback that failed for want of memory leaves its transaction open. */
    bool ok = (sqlite3_get_autocommit(db) || run(db, "ROLLBACK", &err)) &&
              run(db, "BEGIN IMMEDIATE", &err);
    for (struct pending *pending = STAILQ_FIRST(group); ok && pending;
         pending = STAILQ_NEXT(pending, link))
        ok = apply(db, pending, &err);
    if (ok && !(ok = run(db, "COMMIT", &err)) && sqlite3_errcode(db) != SQLITE_FULL)
        writer->in_doubt = true;
    else if (ok && sqlite3_total_changes64(db) != changes)
        writer->in_doubt = false;
    if (!sqlite3_get_autocommit(db))
        run(db, "ROLLBACK", &ignored);

    for (struct pending *pending = STAILQ_FIRST(group), *next; pending; pending = next) {
        next = STAILQ_NEXT(pending, link);
        if (!ok) {
            pending->ok = false;
            *pending->err = err;
        }
        if (pending->ok && pending->change.committed)
            pending->change.committed(pending->change.context);
        sem_post(&pending->done);
    }
}

static void *write_changes(void *argument)
{
    struct writer *writer = argument;
    for (;;) {
        struct group group = STAILQ_HEAD_INITIALIZER(group);
        pthread_mutex_lock(&writer->lock);
        while (STAILQ_EMPTY(&writer->waiting) && !writer->stopping)
            pthread_cond_wait(&writer->wake, &writer->lock);
        STAILQ_CONCAT(&group, &writer->waiting);
        pthread_mutex_unlock(&writer->lock);
        if (STAILQ_EMPTY(&group))
            return NULL;
        commit(writer, &group);
    }
}

struct writer *writer_start(sqlite3 *db, struct error *err)
{
    struct writer *writer = alloc_zeroed(sizeof *writer, err);
    if (!writer)
        return NULL;
    *writer = (struct writer){
        .db = db, .lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&writer->waiting);
    int failure = pthread_create(&writer->thread, NULL, write_changes, writer);
    if (!failure)
        return writer;
    error_set(err, ERR_SYSTEM_FAILURE, "cannot start the store's thread: %s", strerror(failure));
    free(writer);
    return NULL;
}

void writer_stop(struct writer *writer)
{
    if (!writer)
        return;
    pthread_mutex_lock(&writer->lock);
    writer->stopping = true;
    pthread_cond_signal(&writer->wake);
    pthread_mutex_unlock(&writer->lock);
    pthread_join(writer->thread, NULL);
    free(writer);
}

bool writer_in_doubt(struct writer *writer)
{
    return writer->in_doubt;
}

bool writer_commit(struct writer *writer, struct change change, struct error *err)
{
    struct pending pending = {.change = change, .err = err};
    sem_init(&pending.done, 0, 0);
    pthread_mutex_lock(&writer->lock);
    STAILQ_INSERT_TAIL(&writer->waiting, &pending, link);
    pthread_mutex_unlock(&writer->lock);
    pthread_cond_signal(&writer->wake);
    while (sem_wait(&pending.done) != 0 && errno == EINTR)
        continue;
    sem_destroy(&pending.done);
    return pending.ok;
}
