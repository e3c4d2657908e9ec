#include "daemon/store/identity.h"

#include "daemon/base/ids.h"
#include "daemon/store/entries.h"

#include <fcntl.h>
#include <sys/stat.h>

struct naming {
    struct identity *identity;
    char file[64]; /* its inode and time of birth, which a copy does not share */
};

static bool take_row(sqlite3_stmt *row, void *context, struct error *err)
{
    struct identity *identity = context;
    identity->began_after = sqlite3_column_int64(row, 1);
    return sql_copy_text(row, 0, identity->id, ID_SIZE) || error_no_memory(err);
}

static bool put_row(sqlite3 *db, void *context, struct error *err)
{
    const struct naming *naming = context;
    return sql_run(db, NO_ROWS, err, "REPLACE INTO identity VALUES (1, ?, ?, ?)", "sis",
                   naming->identity->id, naming->identity->began_after, naming->file);
}

bool identity_load(struct store *store, struct identity *identity, struct error *err)
{
    struct naming naming = {.identity = identity};
    struct statx status = {0};
    statx(AT_FDCWD, store->database, 0, STATX_INO | STATX_BTIME, &status);
    snprintf(naming.file, sizeof naming.file, "%llu %lld.%u", status.stx_ino,
             status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
    *identity = (struct identity){0};
    if (!store_read(store, (struct rows){take_row, identity}, err,
                    "SELECT id, began_after FROM identity WHERE file = ?", "s", naming.file))
        return false;
    return *identity->id ||
           (id_make("store", identity->id, err) &&
            entries_last_seq(store, &identity->began_after, err) &&
            store_write_on_reserve(store, (struct change){put_row, NULL, &naming}, err));
}

json_t *identity_json(const struct identity *identity)
{
    return json_pack("{ss sI}", "id", identity->id, "began_after",
                     (json_int_t)identity->began_after);
}
