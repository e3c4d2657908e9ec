#include "daemon/store/backup.h"

#include "daemon/log.h"
#include "daemon/store/calibrations.h"
#include "daemon/store/files.h"
#include "daemon/store/frames.h"
#include "daemon/store/schema.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct backup {
    int source_shelves[SHELF_COUNT], target, target_shelves[SHELF_COUNT];
    long long copied, missing;
};

static void count_entry(const char *name, void *count)
{
    (void)name;
    ++*(int *)count;
}

static bool open_folders(struct backup *backup, const char *source, const char *target,
                         struct error *err)
{
    for (int i = 0; i < SHELF_COUNT; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", source, shelf_names[i]);
        if ((backup->source_shelves[i] = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
            return error_set(err, ERR_STORAGE_FAILURE,
                             "%s is not a state folder that can be read: %s", source,
                             strerror(errno));
    }
    /* While this is held, the daemon keeps the frames that it drops. */
    if (flock(backup->source_shelves[SHELF_TRASH], LOCK_SH) != 0)
        return error_set(err, ERR_STORAGE_FAILURE, "cannot lock %s: %s", source, strerror(errno));

    int entries = 0;
    bool ok = (backup->target = folder_make(AT_FDCWD, target)) >= 0 &&
              folder_visit(backup->target, count_entry, &entries);
    if (entries > 0)
        return error_set(err, ERR_BAD_OPTION, "%s is not empty; a backup needs a folder of its own",
                         target);
    for (int i = 0; ok && i < SHELF_COUNT; i++)
        ok = (backup->target_shelves[i] = folder_make(backup->target, shelf_names[i])) >= 0;
    return ok ||
           error_set(err, ERR_STORAGE_FAILURE, "cannot write to %s: %s", target, strerror(errno));
}

static bool copy_file(int file, int folder, const char *name)
{
    struct stat status;
    void *content = fstat(file, &status) == 0
                        ? mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0)
                        : MAP_FAILED;
    if (content == MAP_FAILED)
        return false;
    bool ok = file_write(folder, name, (struct bytes){content, status.st_size});
    munmap(content, status.st_size);
    return ok;
}

static bool copy_frame(sqlite3_stmt *row, void *context, struct error *err)
{
    struct backup *backup = context;
    char id[ID_SIZE];
    if (!sql_copy_text(row, 0, id, sizeof id))
        return error_no_memory(err);
    int file = frames_open(backup->source_shelves, id);
    if (file < 0 && errno == ENOENT) {
        log_line("the frame of %s is missing from the state folder", id);
        backup->missing++;
        return true;
    }
    int shelf = backup->target_shelves[sqlite3_column_int(row, 1) ? SHELF_INCOMING : SHELF_FRAMES];
    bool ok =
        (file >= 0 && copy_file(file, shelf, id)) ||
        error_set(err, ERR_STORAGE_FAILURE, "cannot copy the frame of %s: %s", id, strerror(errno));
    close_quietly(file);
    backup->copied++;
    return ok;
}

/* A daemon that has not been upgraded yet has no calibrations. */
static bool copy_frames(struct backup *backup, sqlite3 *copy, struct error *err)
{
    struct rows rows = {copy_frame, backup};
    long long has_calibrations = 0;
    return sql_run(copy, rows, err,
                   "SELECT id, 0 FROM results WHERE frame_kept UNION ALL SELECT id, 1 FROM jobs",
                   "") &&
           sql_run(copy, rows_into_number(&has_calibrations), err,
                   "SELECT count(*) FROM sqlite_schema WHERE name = 'calibrations'", "") &&
           (!has_calibrations ||
            sql_run(copy, rows, err,
                    "WITH RECURSIVE file (id, number) AS (SELECT id, files - 1 FROM calibrations "
                    "UNION ALL SELECT id, number - 1 FROM file WHERE number > 0) "
                    "SELECT id || char(?) || number, 0 FROM file",
                    "i", (long long)CALIBRATION_FILE_MARK));
}

/* The database takes its name last, so a backup that was cut short is plainly not one. */
static bool publish(const struct backup *backup, struct error *err)
{
    int file = openat(backup->target, UNFINISHED_NAME, O_RDONLY | O_CLOEXEC);
    bool ok = file >= 0 && fsync(file) == 0 &&
              renameat(backup->target, UNFINISHED_NAME, backup->target, DATABASE_NAME) == 0 &&
              fsync(backup->target) == 0;
    close_quietly(file);
    return ok ||
           error_set(err, ERR_STORAGE_FAILURE, "cannot finish the backup: %s", strerror(errno));
}

bool backup_make(const char *source, const char *target, struct error *err)
{
    struct backup backup = {{-1, -1, -1}, -1, {-1, -1, -1}, 0, 0};
    char from[PATH_MAX], to[PATH_MAX];
    database_path(source, DATABASE_NAME, from);
    database_path(target, UNFINISHED_NAME, to);
    sqlite3 *live = NULL, *copy = NULL;
    long long results = 0;
    bool ok = open_folders(&backup, source, target, err) &&
              (live = sql_open(from, SQLITE_OPEN_READONLY, err)) && schema_check(live, from, err) &&
              sql_run(live, NO_ROWS, err, "VACUUM INTO ?", "s", to) &&
              (copy = sql_open(to, SQLITE_OPEN_READONLY, err)) &&
              sql_run(copy, rows_into_number(&results), err, "SELECT count(*) FROM results", "") &&
              copy_frames(&backup, copy, err) && publish(&backup, err);
    sql_close(copy);
    sql_close(live);
    for (int i = 0; i < SHELF_COUNT; i++) {
        close_quietly(backup.source_shelves[i]);
        close_quietly(backup.target_shelves[i]);
    }
    close_quietly(backup.target);
    if (ok)
        log_line("copied %lld results and %lld frames to %s", results, backup.copied, target);
    return ok && (backup.missing == 0 ||
                  error_set(err, ERR_STORAGE_FAILURE,
                            "the backup can be used, but lacks %lld frames", backup.missing));
}
