#include "daemon/store/health.h"

#include "daemon/base/log.h"
#include "daemon/store/schema.h"
#include "daemon/store/store.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char *vital_name(int i)
{
    return i < FRAME_DIR_COUNT    ? frame_dir_names[i]
           : i == FRAME_DIR_COUNT ? DATABASE_NAME
                                  : DATABASE_NAME "-wal";
}

/* 0 for one that is gone, or an emptied database. `otherwise` if the system cannot say. */
static ino_t inode_of(const struct health *health, int i, ino_t otherwise)
{
    char path[PATH_MAX];
    struct stat status;
    snprintf(path, sizeof path, "%s/%s", health->folder, vital_name(i));
    if (stat(path, &status) != 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : otherwise;
    return i == FRAME_DIR_COUNT && status.st_size == 0 ? 0 : status.st_ino;
}

void health_start(struct health *health, const char *folder)
{
    health->folder = folder;
    for (int i = 0; i < VITAL_FILES; i++)
        health->inodes[i] = inode_of(health, i, 0);
}

bool health_is_good(struct health *health, struct error *err)
{
    pthread_mutex_lock(&health->lock);
    bool good = health->good;
    if (!good)
        *err = health->cause;
    pthread_mutex_unlock(&health->lock);
    return good;
}

bool health_note(struct health *health, bool ok, const struct error *err)
{
    if (ok || (err->code != ERR_STORAGE_FAILURE && err->code != ERR_STORE_DAMAGED))
        return ok;
    bool is_damage = err->code == ERR_STORE_DAMAGED;
    pthread_mutex_lock(&health->lock);
    if (health->good || (is_damage && !health->damaged)) {
        health->cause = *err;
        health->damaged = is_damage;
        health->good = false;
        log_problem(
            err, is_damage ? "nothing more will be stored" : "not ready until the disk works again",
            NULL, NULL);
    }
    pthread_mutex_unlock(&health->lock);
    return false;
}

void health_recover(struct health *health)
{
    if (health->good)
        return;
    pthread_mutex_lock(&health->lock);
    if (!health->damaged && !atomic_exchange(&health->good, true))
        log_line("the disk works again");
    pthread_mutex_unlock(&health->lock);
}

bool health_check_files(struct health *health, struct error *err)
{
    if (health->damaged)
        return health_is_good(health, err);
    for (int i = 0; i < VITAL_FILES; i++)
        if (inode_of(health, i, health->inodes[i]) != health->inodes[i]) {
            error_set(err, ERR_STORE_DAMAGED,
                      "%s has been deleted, moved or replaced in the state folder; stop flatd, put "
                      "the folder or a backup of it in place, and start it again",
                      vital_name(i));
            return health_note(health, false, err);
        }
    return true;
}

bool database_check(sqlite3 *db, bool thorough, struct error *err)
{
    char *problem = NULL;
    bool ok = sql_run(db, rows_into_text(&problem), err,
                      thorough ? "PRAGMA integrity_check(1)" : "PRAGMA quick_check(1)", "");
    if (ok && problem && strcmp(problem, "ok") != 0) {
        const char *last_line = strrchr(problem, '\n');
        ok = error_damaged(err, last_line ? last_line + 1 : problem);
    }
    free(problem);
    return ok;
}
