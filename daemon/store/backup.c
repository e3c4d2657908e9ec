#include "daemon/store/backup.h"

#include "daemon/base/log.h"
#include "daemon/store/audit.h"
#include "daemon/store/files.h"
#include "daemon/store/schema.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct target {
    int folder, frame_dirs[FRAME_DIR_COUNT];
};

static bool open_target(struct target *target, const char *path, struct error *err)
{
    bool ok = (target->folder = folder_make(AT_FDCWD, path)) >= 0;
    if (ok && folder_count(target->folder) > 0)
        return error_set(err, ERR_BAD_OPTION, "%s is not empty; a backup needs a folder of its own",
                         path);
    for (int i = 0; ok && i < FRAME_DIR_COUNT; i++)
        ok = (target->frame_dirs[i] = folder_make(target->folder, frame_dir_names[i])) >= 0;
    return ok ||
           error_set(err, ERR_STORAGE_FAILURE, "cannot write to %s: %s", path, strerror(errno));
}

static bool copy_frame(void *context, enum frame_dir frame_dir, const char *name,
                       struct bytes content, struct error *err)
{
    const struct target *target = context;
    return file_write(target->frame_dirs[frame_dir], name, content) ||
           error_set(err, ERR_STORAGE_FAILURE, "cannot copy the frame of %s: %s", name,
                     strerror(errno));
}

/* The database takes its name last, so a backup that was cut short is plainly not one. */
static bool publish(const struct target *target, struct error *err)
{
    int file = openat(target->folder, UNFINISHED_NAME, O_RDONLY | O_CLOEXEC);
    bool ok = file >= 0 && fsync(file) == 0 &&
              renameat(target->folder, UNFINISHED_NAME, target->folder, DATABASE_NAME) == 0 &&
              fsync(target->folder) == 0;
    close_quietly(file);
    return ok ||
           error_set(err, ERR_STORAGE_FAILURE, "cannot finish the backup: %s", strerror(errno));
}

bool backup_make(const char *source, const char *path, struct error *err)
{
    enum { FIRST_WITH_IDENTITY = 5 };
    struct target target = {-1, {-1, -1, -1}};
    struct audit audit;
    char database[PATH_MAX];
    database_path(path, UNFINISHED_NAME, database);
    sqlite3 *copy = NULL;
    long long results = 0;
    bool ok =
        audit_open(&audit, source, err) && open_target(&target, path, err) &&
        sql_run(audit.db, NO_ROWS, err, "VACUUM INTO ?", "s", database) &&
        (copy = sql_open(database, SQLITE_OPEN_READWRITE, err)) &&
        (audit.version < FIRST_WITH_IDENTITY || sql_script(copy, "DELETE FROM identity", err)) &&
        database_check(copy, true, err) &&
        sql_run(copy, rows_into_number(&results), err, "SELECT count(*) FROM results", "");
    audit.copy = copy_frame;
    audit.context = &target;
    ok = ok && audit_contents(&audit, copy, err) && publish(&target, err);
    sql_close(copy);
    audit_close(&audit);
    for (int i = 0; i < FRAME_DIR_COUNT; i++)
        close_quietly(target.frame_dirs[i]);
    close_quietly(target.folder);
    if (ok)
        log_line("copied %lld results and %lld frames to %s", results, audit.frames, path);
    return ok && (audit.bad_files == 0 ||
                  error_set(err, ERR_STORE_DAMAGED,
                            "the backup can be used, but %lld of its files are missing or have "
                            "changed; keep your earlier backups",
                            audit.bad_files));
}
