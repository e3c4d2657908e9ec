#include "daemon/store/calibrations.h"

#include "daemon/store/resources.h"

#include <stdlib.h>
#include <string.h>

#define FIND "SELECT name, id, checksum, files, request, body FROM calibrations WHERE "

void calibration_record_clear(struct calibration_record *record)
{
    free(record->request);
    free(record->body);
    *record = (struct calibration_record){0};
}

void calibration_file_name(const struct calibration_record *record, int number, char name[ID_SIZE])
{
    snprintf(name, ID_SIZE, "%.60s%c%d", record->id, CALIBRATION_FILE_MARK, number);
}

static bool take_record(sqlite3_stmt *row, void *context, struct error *err)
{
    struct calibration_record *record = context;
    calibration_record_clear(record);
    record->files = sqlite3_column_int(row, 3);
    return (sql_copy_text(row, 0, record->name, sizeof record->name) &&
            sql_copy_text(row, 1, record->id, sizeof record->id) &&
            sql_copy_text(row, 2, record->checksum, sizeof record->checksum) &&
            sql_dup_text(row, 4, &record->request) && sql_dup_text(row, 5, &record->body)) ||
           error_no_memory(err);
}

bool calibrations_find(struct store *store, const char *name, struct calibration_record *record,
                       struct error *err)
{
    calibration_record_clear(record);
    return store_read(store, (struct rows){take_record, record}, err, FIND "name = ?", "s", name);
}

bool calibrations_find_checksum(struct store *store, const char *checksum,
                                struct calibration_record *record, struct error *err)
{
    calibration_record_clear(record);
    return store_read(store, (struct rows){take_record, record}, err, FIND "checksum = ?", "s",
                      checksum);
}

bool calibrations_checksum(struct store *store, const char *name, char checksum[CHECKSUM_SIZE],
                           struct error *err)
{
    char *found = NULL;
    bool ok = store_read(store, rows_into_text(&found), err,
                         "SELECT checksum FROM calibrations WHERE name = ?", "s", name);
    snprintf(checksum, CHECKSUM_SIZE, "%s", found ? found : "");
    free(found);
    return ok;
}

bool calibrations_input(struct store *store, const struct calibration_record *record, int number,
                        struct entry *entry, struct error *err)
{
    return store_read(
               store, (struct rows){entry_from_row, entry}, err,
               "SELECT " ENTRY_COLUMNS ", " LINKS_OF(
                   "?1", "?2") ", 1, body, 0, 0 FROM inputs WHERE owner = ?1 AND number = ?2",
               "si", record->id, (long long)number) &&
           (*entry->id || error_set(err, ERR_FRAME_GONE, "the store has lost its record"));
}

static bool take_summary(sqlite3_stmt *row, void *context, struct error *err)
{
    json_t **list = context;
    *list = json_append(*list, json_pack("{ss ss ss?}", "name", sqlite3_column_text(row, 0),
                                         "status", sqlite3_column_text(row, 1), "sha256",
                                         sqlite3_column_text(row, 2)));
    return *list || error_no_memory(err);
}

json_t *calibrations_list(struct store *store, struct error *err)
{
    json_t *list = json_array();
    if ((list || error_no_memory(err)) &&
        store_read(store, (struct rows){take_summary, &list}, err,
                   "SELECT name, CASE WHEN checksum IS NOT NULL THEN 'done' WHEN body IS NULL "
                   "THEN 'queued' ELSE 'failed' END, checksum FROM calibrations ORDER BY name",
                   ""))
        return list;
    json_decref(list);
    return NULL;
}

bool calibrations_list_unfinished(struct store *store, char **names, struct error *err)
{
    return store_read(
        store, rows_into_text(names), err,
        "SELECT group_concat(name || char(10), '') FROM calibrations WHERE checksum IS NULL "
        "AND body IS NULL",
        "");
}

bool calibrations_want_file(struct store *store, const char *file, bool *wanted, struct error *err)
{
    const char *mark = strchr(file, CALIBRATION_FILE_MARK);
    char id[ID_SIZE];
    long long files = 0;
    snprintf(id, sizeof id, "%.*s", (int)(mark - file), file);
    bool ok = store_read(store, rows_into_number(&files), err,
                         "SELECT files FROM calibrations WHERE id = ?", "s", id);
    *wanted = strtoll(mark + 1, NULL, 10) < files;
    return ok;
}

bool calibrations_put(sqlite3 *db, void *context, struct error *err)
{
    const struct calibration_record *record = context;
    long long others = 0;
    bool ok =
        sql_run(db, rows_into_number(&others), err,
                "SELECT count(*) FROM calibrations WHERE name != ?", "s", record->name) &&
        (others < RESOURCES_PER_KIND ||
         error_set(err, ERR_TOO_LARGE,
                   "there are %lld calibrations, which is the limit; delete some", others)) &&
        sql_run(db, NO_ROWS, err, "DELETE FROM inputs WHERE owner = ?", "s", record->id) &&
        sql_run(db, NO_ROWS, err, "REPLACE INTO calibrations VALUES (?, ?, ?, ?, ?, ?)", "sssiss",
                record->name, record->id, record->checksum, (long long)record->files,
                record->request ? record->request : "", record->body ? record->body : "");
    for (int i = 0; ok && !record->body && i < record->files; i++)
        ok = entries_add_input(db, &record->inputs[i], record->id, i, err);
    return ok;
}

bool calibrations_delete(sqlite3 *db, void *context, struct error *err)
{
    const struct calibration_record *record = context;
    char *user = NULL;
    bool ok =
        sql_run(db, rows_into_text(&user), err, NEEDS("?") " LIMIT 1", "s", record->checksum) &&
        (!user ||
         error_set(err, ERR_IN_USE, "%s corrected %s, and stays as long as such a result does",
                   record->name, user)) &&
        sql_run(db, NO_ROWS, err, "DELETE FROM inputs WHERE owner = ?", "s", record->id) &&
        sql_run(db, NO_ROWS, err, "DELETE FROM calibrations WHERE id = ?", "s", record->id);
    free(user);
    return ok;
}
