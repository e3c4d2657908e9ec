#include "daemon/store/audit.h"

#include "daemon/base/digest.h"
#include "daemon/base/log.h"
#include "daemon/store/calibrations.h"
#include "daemon/store/files.h"
#include "daemon/store/frames.h"
#include "daemon/store/schema.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

bool audit_open(struct audit *audit, const char *folder, struct error *err)
{
    char path[PATH_MAX];
    *audit = (struct audit){.frame_dirs = {-1, -1, -1}};
    for (int i = 0; i < FRAME_DIR_COUNT; i++) {
        snprintf(path, sizeof path, "%s/%s", folder, frame_dir_names[i]);
        if ((audit->frame_dirs[i] = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
            return error_set(err, ERR_STORAGE_FAILURE,
                             "%s is not a state folder that can be read: %s", folder,
                             strerror(errno));
    }
    if (flock(audit->frame_dirs[FRAME_DIR_TRASH], LOCK_SH) != 0)
        return error_set(err, ERR_STORAGE_FAILURE, "cannot lock %s: %s", folder, strerror(errno));
    database_path(folder, DATABASE_NAME, path);
    struct stat file = {0};
    stat(path, &file); /* SQLite would delete the log of an empty database */
    return (file.st_size == 0 || ((audit->db = sql_open(path, SQLITE_OPEN_READONLY, err)) &&
                                  schema_check(audit->db, path, &audit->version, err))) &&
           (audit->version > 0 ||
            error_set(err, ERR_STORE_DAMAGED, "%s is missing or empty", path));
}

void audit_close(struct audit *audit)
{
    sql_close(audit->db);
    for (int i = 0; i < FRAME_DIR_COUNT; i++)
        close_quietly(audit->frame_dirs[i]);
}

static bool check_frame(sqlite3_stmt *row, void *context, struct error *err)
{
    struct audit *audit = context;
    char name[ID_SIZE], wanted[CHECKSUM_SIZE], found[CHECKSUM_SIZE];
    if (!sql_copy_text(row, 0, name, sizeof name) || !sql_copy_text(row, 1, wanted, sizeof wanted))
        return error_no_memory(err);
    struct stat status;
    uint8_t *data = NULL;
    int file = frames_open(audit->frame_dirs, name);
    ssize_t size = file >= 0 && fstat(file, &status) == 0 && (data = malloc(status.st_size + 1))
                       ? file_read(file, data, status.st_size)
                       : -1;
    close_quietly(file);
    bool ok = true;
    if (size < 0) {
        log_line("the frame of %s cannot be read: %s", name, strerror(errno));
        audit->bad_files++;
    } else {
        struct bytes content = {data, size};
        frame_checksum(content, found);
        if (*wanted && strcmp(found, wanted) != 0) {
            log_line("the frame of %s does not match its checksum", name);
            audit->bad_files++;
        }
        audit->frames++;
        enum frame_dir frame_dir =
            sqlite3_column_int(row, 2) ? FRAME_DIR_INCOMING : FRAME_DIR_FRAMES;
        ok = !audit->copy || audit->copy(audit->context, frame_dir, name, content, err);
    }
    free(data);
    return ok;
}

static bool check_resource(sqlite3_stmt *row, void *context, struct error *err)
{
    struct audit *audit = context;
    char wanted[CHECKSUM_SIZE], found[CHECKSUM_SIZE];
    const uint8_t *data = sqlite3_column_blob(row, 1);
    if (!data || !sql_copy_text(row, 0, wanted, sizeof wanted))
        return error_no_memory(err);
    if (!digest_text((struct bytes){data, sqlite3_column_bytes(row, 1)}, found, err))
        return false;
    if (strcmp(found, wanted) != 0) {
        log_line("the mask, profile or basis with the SHA-256 %s does not match it", wanted);
        audit->bad_files++;
    }
    return true;
}

bool audit_contents(struct audit *audit, sqlite3 *db, struct error *err)
{
    enum { FIRST_WITH_CALIBRATIONS = 2 };
    struct rows frames = {check_frame, audit};
    /* A finished calibration has its files' checksums in its body, and another with its inputs. */
    return sql_run(db, frames, err,
                   "SELECT id, checksum, 0 FROM results WHERE frame_kept UNION ALL "
                   "SELECT id, checksum, 1 FROM jobs",
                   "") &&
           (audit->version < FIRST_WITH_CALIBRATIONS ||
            sql_run(
                db, frames, err,
                "WITH RECURSIVE file (id, number) AS (SELECT id, files - 1 FROM calibrations "
                "WHERE files UNION ALL SELECT id, number - 1 FROM file WHERE number > 0) "
                "SELECT id || char(?) || number, coalesce("
                " json_extract(body, '$.files[' || number || ']'),"
                " (SELECT checksum FROM inputs WHERE owner = file.id AND number = file.number)), 0 "
                "FROM file JOIN calibrations USING (id)",
                "i", (long long)CALIBRATION_FILE_MARK)) &&
           sql_run(db, (struct rows){check_resource, audit}, err,
                   "SELECT checksum, content FROM contents", "");
}

bool audit_folder(const char *folder, struct error *err)
{
    struct audit audit;
    bool ok = audit_open(&audit, folder, err) && database_check(audit.db, true, err) &&
              audit_contents(&audit, audit.db, err);
    audit_close(&audit);
    if (ok && audit.bad_files == 0)
        log_line("the database and the %lld frames in %s are sound", audit.frames, folder);
    return ok && (audit.bad_files == 0 ||
                  error_set(err, ERR_STORE_DAMAGED,
                            "%lld of the stored files are missing or have changed; the results are "
                            "sound, and a frame can be copied back from a backup's frames folder",
                            audit.bad_files));
}
