#include "daemon/store/store.h"

#include "daemon/base/log.h"
#include "daemon/store/files.h"
#include "daemon/store/schema.h"
#include "proto/options/timestamp.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { SMALL_DATABASE_MIB = 16, FIRST_SCRUB_MS = 60000, SCRUB_EVERY_MS = 86400000 };

const char *const frame_dir_names[] = {"incoming", "frames", "trash"};

/* The kernel drops the lock when the process ends, however it ends. */
static bool take_lock(struct store *store, const char *path, struct error *err)
{
    char holder[32] = "";
    if (flock(store->lock_file, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return error_set(err, ERR_STORAGE_FAILURE, "cannot lock %s: %s", path, strerror(errno));
        bool known = pread(store->lock_file, holder, sizeof holder - 1, 0) > 0;
        return error_set(err, ERR_STORAGE_FAILURE,
                         "the state folder %s is in use by another flatd (process %ld); give each "
                         "its own state_dir",
                         path, known ? strtol(holder, NULL, 10) : 0);
    }
    snprintf(holder, sizeof holder, "%-20d\n", getpid());
    if (pwrite(store->lock_file, holder, strlen(holder), 0) < 0)
        log_line("cannot write to %s: %s", path, strerror(errno)); /* the lock holds all the same */
    return true;
}

static bool open_folder(struct store *store, const char *path, struct error *err)
{
    store->folder = folder_make(AT_FDCWD, path);
    if (store->folder >= 0 && faccessat(store->folder, UNFINISHED_NAME, F_OK, 0) == 0)
        return error_set(err, ERR_STORAGE_FAILURE, "%s is a backup that was never finished", path);
    if (store->folder >= 0)
        store->lock_file = openat(store->folder, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0640);
    if (store->lock_file >= 0)
        store->reserve.file = openat(store->folder, "reserve", O_RDWR | O_CREAT | O_CLOEXEC, 0640);
    bool ok = store->reserve.file >= 0;
    for (int i = 0; ok && i < FRAME_DIR_COUNT; i++)
        ok = (store->frame_dirs[i] = folder_make(store->folder, frame_dir_names[i])) >= 0;
    return ok ? take_lock(store, path, err)
              : error_set(err, ERR_STORAGE_FAILURE,
                          "cannot use the state folder %s: %s; choose another with --state-dir",
                          path, strerror(errno));
}

void database_path(const char *folder, const char *name, char path[PATH_MAX])
{
    /* Debian's SQLite would read a path that begins with "file:" as a URI. */
    snprintf(path, PATH_MAX, "%s%s/%s", *folder == '/' ? "" : "./", folder, name);
}

/* A new database would hide the loss of the old one, and drop the frames of queued jobs. */
static bool check_no_orphans(const struct store *store, const char *path, struct error *err)
{
    struct stat log = {0};
    fstatat(store->folder, DATABASE_NAME "-wal", &log, 0);
    int frames = folder_count(store->frame_dirs[FRAME_DIR_FRAMES]) +
                 folder_count(store->frame_dirs[FRAME_DIR_INCOMING]);
    return (frames == 0 && log.st_size == 0) ||
           error_set(err, ERR_STORE_DAMAGED,
                     "%.200s has %s, but its " DATABASE_NAME
                     " is missing or empty; put a backup in "
                     "the folder's place, or to begin afresh, move the folder aside",
                     path, frames ? "kept frames" : "the log of a database");
}

/* FULL, because NORMAL can lose an acknowledged commit when the power fails. */
static bool open_database(struct store *store, const char *path, struct error *err)
{
    database_path(path, DATABASE_NAME, store->database);
    struct stat file = {0};
    long long version = 0;
    stat(store->database, &file);
    return (file.st_size > 0 || check_no_orphans(store, path, err)) &&
           (store->writing =
                sql_open(store->database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, err)) &&
           schema_check(store->writing, store->database, &version, err) &&
           (version > 0 || folder_count(store->frame_dirs[FRAME_DIR_FRAMES]) == 0 ||
            check_no_orphans(store, path, err)) &&
           sql_script(
               store->writing,
               "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY;"
               "PRAGMA journal_size_limit = 16777216",
               err) &&
           schema_migrate(store->writing, err) &&
           (store->writer = writer_start(store->writing, err));
}

static long long reusable_bytes(struct store *store)
{
    long long bytes = 0;
    if (store->writer)
        store_read(store, rows_into_number(&bytes), &(struct error){0},
                   "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size",
                   "");
    return bytes;
}

/* Even opening the database takes space, and migrating it more. */
static bool open_on_reserve(struct store *store, const char *path, struct error *err)
{
    reserve_release(&store->reserve);
    bool ok = open_database(store, path, err);
    reserve_restore(&store->reserve, reusable_bytes(store));
    if (ok)
        health_start(&store->health, path);
    return ok;
}

struct store *store_open(const char *path, struct error *err)
{
    struct store *store = alloc_zeroed(sizeof *store, err);
    if (!store)
        return NULL;
    *store = (struct store){
        .folder = -1,
        .lock_file = -1,
        .frame_dirs = {-1, -1, -1},
        .health = {PTHREAD_MUTEX_INITIALIZER, .good = true},
        .reserve = {-1, .lock = PTHREAD_MUTEX_INITIALIZER},
        .retention_lock = PTHREAD_MUTEX_INITIALIZER,
        .long_series_lock = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .reader_back = PTHREAD_COND_INITIALIZER,
        .spare_readers = STORE_READERS,
    };
    if (!open_folder(store, path, err) || !open_on_reserve(store, path, err) ||
        !identity_load(store, &store->identity, err)) {
        store_close(store);
        return NULL;
    }
    store_check(store);
    static atomic_bool never;
    struct stat file;
    bool is_small =
        stat(store->database, &file) == 0 && (size_t)file.st_size <= SMALL_DATABASE_MIB * MIB;
    if (is_small) /* a large one would hold up the start, and is left to the maintenance */
        store_scrub(store, &never);
    else
        store->next_scrub_ms = monotonic_ms() + FIRST_SCRUB_MS;
    return store;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    writer_stop(store->writer);
    for (int i = 0; i < STORE_READERS; i++)
        sql_close(store->readers[i]);
    sql_close(store->writing); /* last, so that it is the one to fold the log in */
    for (int i = 0; i < FRAME_DIR_COUNT; i++)
        close_quietly(store->frame_dirs[i]);
    close_quietly(store->reserve.file);
    close_quietly(store->lock_file);
    close_quietly(store->folder);
    free(store);
}

bool store_read(struct store *store, struct rows rows, struct error *err, const char *sql,
                const char *types, ...)
{
    pthread_mutex_lock(&store->lock);
    while (store->spare_readers == 0)
        pthread_cond_wait(&store->reader_back, &store->lock);
    sqlite3 *db = store->readers[--store->spare_readers];
    pthread_mutex_unlock(&store->lock);

    if (!db)
        db = sql_open(store->database, SQLITE_OPEN_READONLY, err);
    va_list values;
    va_start(values, types);
    bool ok = db && sql_vrun(db, rows, err, sql, types, values);
    va_end(values);

    pthread_mutex_lock(&store->lock);
    store->readers[store->spare_readers++] = db;
    pthread_cond_signal(&store->reader_back);
    pthread_mutex_unlock(&store->lock);
    return !ok && err->code == ERR_STORE_DAMAGED ? health_note(&store->health, ok, err) : ok;
}

bool store_check_writable(struct store *store, struct error *err)
{
    return health_check_files(&store->health, err) &&
           (!store->reserve.released ||
            error_set(err, ERR_STORAGE_FAILURE,
                      "the disk is full; delete measurements, or make room on it"));
}

/* Checks the files afterwards, so that a write to a deleted database is never acknowledged. */
static bool commit(struct store *store, struct change change, struct error *err)
{
    return health_note(&store->health, writer_commit(store->writer, change, err), err) &&
           health_check_files(&store->health, err);
}

bool store_write(struct store *store, struct change change, struct error *err)
{
    bool ok = store_check_writable(store, err) && commit(store, change, err);
    if (ok)
        health_recover(&store->health);
    return ok;
}

static bool change_nothing(sqlite3 *db, void *context, struct error *err)
{
    (void)db, (void)context, (void)err;
    return true;
}

/* Lets the log be written from its start again, so that it need not grow. */
static void fold_log_in(void *db)
{
    sqlite3_wal_checkpoint_v2(db, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
}

bool store_write_on_reserve(struct store *store, struct change change, struct error *err)
{
    bool ok = store_check_writable(store, err) && commit(store, change, err);
    if (ok || err->code != ERR_STORAGE_FAILURE)
        return ok;
    const struct change checkpoint = {change_nothing, fold_log_in, store->writing};
    reserve_release(&store->reserve);
    ok = commit(store, checkpoint, err) && commit(store, change, err);
    commit(store, checkpoint, &(struct error){0});
    reserve_restore(&store->reserve, reusable_bytes(store));
    return ok;
}

static bool write_probe(sqlite3 *db, void *context, struct error *err)
{
    (void)context;
    return sql_run(db, NO_ROWS, err, "REPLACE INTO probe VALUES (1, ?)", "i", timestamp_now());
}

void store_check(struct store *store)
{
    struct error err;
    struct statvfs disk;
    bool is_sound = health_check_files(&store->health, &err);
    bool is_roomy = (double)store->free_bytes > 2 * RESERVE_BYTES;
    if (is_sound)
        reserve_top_up(&store->reserve, is_roomy ? 0 : reusable_bytes(store));
    if (fstatvfs(store->folder, &disk) == 0) {
        store->disk_bytes = (long long)disk.f_blocks * (long long)disk.f_frsize;
        store->free_bytes = (long long)disk.f_bavail * (long long)disk.f_frsize;
    }
    /* The database's log may have room to spare on a full disk, so a new file must fit too. */
    static const uint8_t zeros[64 * 1024];
    if (!is_sound || (store->health.good && store->free_bytes >= (long long)sizeof zeros))
        return;
    int trash = store->frame_dirs[FRAME_DIR_TRASH];
    bool fits =
        file_write(trash, "probe", (struct bytes){zeros, sizeof zeros}) ||
        error_set(&err, ERR_STORAGE_FAILURE, "cannot write to the disk: %s", strerror(errno));
    unlinkat(trash, "probe", 0);
    if (health_note(&store->health, fits, &err))
        store_write(store, (struct change){write_probe, NULL, NULL}, &err);
}

static int is_set(void *flag)
{
    return *(atomic_bool *)flag;
}

void store_scrub(struct store *store, atomic_bool *stop)
{
    enum { STEPS_BETWEEN_LOOKS = 1000 };
    struct error err;
    sqlite3 *db = sql_open(store->database, SQLITE_OPEN_READONLY, &err);
    if (db)
        sqlite3_progress_handler(db, STEPS_BETWEEN_LOOKS, is_set, stop);
    if (db && !database_check(db, false, &err) && err.code == ERR_STORE_DAMAGED)
        health_note(&store->health, false, &err);
    sql_close(db);
    store->next_scrub_ms = monotonic_ms() + SCRUB_EVERY_MS;
}
