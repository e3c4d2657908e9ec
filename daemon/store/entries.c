#include "daemon/store/entries.h"

#include "daemon/store/schema.h"
#include "proto/measurement/recorded.h"
#include "proto/options/timestamp.h"

#include <stdlib.h>
#include <string.h>

#define ENTRY_PLACES "?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10"
#define ENTRY_TYPES "sissssssss"
#define ENTRY_VALUES(entry)                                                                        \
    (entry)->id, (entry)->provenance.received_ms, (entry)->key, (entry)->checksum,                 \
        (entry)->request, LABEL_VALUES((entry)->labels)

/* One statement, so that a job cannot slip between the two tables as it finishes. */
#define FIND_BY(column)                                                                            \
    "SELECT " RESULT_COLUMNS " FROM results WHERE " column " = ?1 UNION ALL "                      \
    "SELECT " ENTRY_COLUMNS ", " LINKS_OF("id", "0") ", 1, NULL, 0, 0 FROM jobs WHERE " column     \
                                                     " = ?1"

#define FIELD(name)                                                                                \
    #name, offsetof(struct provenance, name), sizeof((struct provenance *)NULL)->name

/* What a measurement can be made from. Each is a row of `links`, whose role is the field's name. */
static const struct role {
    const char *name;
    size_t offset, size;
    enum { NEEDED_NEVER, NEEDED_WITH_FRAME, NEEDED_ALWAYS } needed; /* when the target must stay */
} roles[] = {
    {FIELD(parent), NEEDED_NEVER},       {FIELD(profile), NEEDED_NEVER},
    {FIELD(mask), NEEDED_ALWAYS},        {FIELD(basis), NEEDED_ALWAYS},
    {FIELD(calibration), NEEDED_ALWAYS}, {FIELD(subtracted), NEEDED_WITH_FRAME},
    {FIELD(procedure), NEEDED_NEVER},    {FIELD(origin), NEEDED_NEVER},
};

static bool put_links(sqlite3 *db, const char *owner, long long position, const struct entry *entry,
                      bool has_frame, struct error *err)
{
    for (const struct role *role = roles; role < roles + COUNT_OF(roles); role++) {
        const char *target = (const char *)&entry->provenance + role->offset;
        long long needed =
            role->needed == NEEDED_ALWAYS || (role->needed == NEEDED_WITH_FRAME && has_frame);
        if (*target && !sql_run(db, NO_ROWS, err, "REPLACE INTO links VALUES (?, ?, ?, ?, ?)",
                                "sissi", owner, position, role->name, target, needed))
            return false;
    }
    return true;
}

/* Each role is followed by its target, with spaces between. */
static void read_links(char *text, struct provenance *provenance)
{
    for (char *name, *target; (name = strsep(&text, " ")) && (target = strsep(&text, " "));)
        for (const struct role *role = roles; role < roles + COUNT_OF(roles); role++)
            if (strcmp(name, role->name) == 0)
                snprintf((char *)provenance + role->offset, role->size, "%s", target);
}

void entry_clear(struct entry *entry)
{
    free(entry->request);
    free(entry->body);
    *entry = (struct entry){0};
}

bool entry_copy(struct entry *to, const struct entry *from, struct error *err)
{
    entry_clear(to);
    *to = *from;
    to->request = strdup(from->request);
    to->body = strdup(from->body);
    return (to->request && to->body) || error_no_memory(err);
}

bool entry_settings(const struct entry *entry, struct settings *settings, struct error *err)
{
    return settings_add_text(settings, entry->request, strlen(entry->request), "a stored request",
                             err);
}

bool entry_options(const struct entry *entry, struct measure_options *options, struct error *err)
{
    if (entry->body)
        return recorded_options(entry->body, options, err);
    struct settings settings = {0};
    bool ok =
        entry_settings(entry, &settings, err) && measure_options_parse(&settings, options, err);
    settings_clear(&settings);
    return ok;
}

bool entry_options_as_given(const struct entry *entry, struct measure_options *options,
                            struct error *err)
{
    struct settings settings = {0};
    bool ok = entry_settings(entry, &settings, err) &&
              (measure_options_parse(&settings, options, err) ||
               options_parse(&measure_option_table, &settings, options, err));
    settings_clear(&settings);
    return ok;
}

bool entry_from_row(sqlite3_stmt *row, void *context, struct error *err)
{
    enum { ID, RECEIVED, KEY, CHECKSUM, REQUEST, LABELS };
    enum { LINKS = LABELS + LABEL_COUNT, FRAME_KEPT, BODY, SEQ, AUTO_BYTES };
    struct entry *entry = context;
    char links[2 * sizeof entry->provenance];
    entry->provenance = (struct provenance){.received_ms = sqlite3_column_int64(row, RECEIVED)};
    entry->frame_kept = sqlite3_column_int(row, FRAME_KEPT);
    entry->seq = sqlite3_column_int64(row, SEQ);
    entry->auto_bytes = sqlite3_column_int64(row, AUTO_BYTES);
#define COPY(column, field) sql_copy_text(row, column, field, sizeof(field))
    bool ok = COPY(ID, entry->id) && COPY(KEY, entry->key) && COPY(CHECKSUM, entry->checksum) &&
              COPY(LINKS, links) && sql_dup_text(row, REQUEST, &entry->request) &&
              sql_dup_text(row, BODY, &entry->body);
    for (int i = 0; ok && i < LABEL_COUNT; i++)
        ok = COPY(LABELS + i, entry->labels[i]);
    if (!ok)
        return error_no_memory(err);
#undef COPY
    read_links(links, &entry->provenance);
    return true;
}

bool entries_find(struct store *store, const char *id, const char *key, struct entry *entry,
                  struct error *err)
{
    return store_read(store, (struct rows){entry_from_row, entry}, err,
                      id ? FIND_BY("id") : FIND_BY("key"), "s", id ? id : key);
}

bool entries_last_seq(struct store *store, long long *seq, struct error *err)
{
    *seq = 0;
    return store_read(store, rows_into_number(seq), err,
                      "SELECT seq FROM sqlite_sequence WHERE name = 'results'", "");
}

bool entries_list_jobs(struct store *store, char **ids, struct error *err)
{
    return store_read(
        store, rows_into_text(ids), err,
        "SELECT group_concat(id || char(10), '') FROM (SELECT id FROM jobs ORDER BY number)", "");
}

bool entries_list_deletions(struct store *store, long long after, char **list, struct error *err)
{
    return store_read(
        store, rows_into_text(list), err,
        "SELECT json_group_array(json_object('number', number, 'id', id, 'deleted_at', deleted_at))"
        " FROM (SELECT * FROM deletions WHERE number > ? ORDER BY number LIMIT 200)",
        "i", after);
}

bool entries_check_unneeded(struct store *store, const char *id, struct error *err)
{
    char *other = NULL, *job = NULL;
    bool ok =
        store_read(store, rows_into_text(&job), err, NEEDS("?") " AND role = 'map' LIMIT 1", "s",
                   id) &&
        (!job ||
         error_set(err, ERR_IN_USE,
                   "%s is a map of the unfinished job %s; wait for that, or delete it first", id,
                   job)) &&
        store_read(store, rows_into_text(&other), err,
                   "SELECT coalesce((SELECT id FROM inputs WHERE owner = links.owner AND number = "
                   "position), owner)"
                   " FROM links WHERE needed AND target = ? LIMIT 1",
                   "s", id) &&
        (!other ||
         error_set(err, ERR_IN_USE,
                   "%s was subtracted from %s, whose frame is kept; delete that first", id, other));
    free(other);
    free(job);
    return ok;
}

bool entries_auto_bytes(struct store *store, long long *bytes, struct error *err)
{
    *bytes = 0;
    return store_read(store, rows_into_number(bytes), err, "SELECT bytes FROM auto_frames", "");
}

bool entries_read_small_map(struct store *store, long long seq, struct rows rows, struct error *err)
{
    return store_read(store, rows, err, "SELECT content FROM small_maps WHERE seq = ?", "i", seq);
}

bool entries_add_small_map(sqlite3 *db, long long seq, struct bytes map, struct error *err)
{
    return sql_run(db, NO_ROWS, err, "INSERT INTO small_maps VALUES (?, ?)", "ib", seq, map);
}

bool entries_add_input(sqlite3 *db, const struct entry *entry, const char *owner, int number,
                       struct error *err)
{
    return sql_run(db, NO_ROWS, err,
                   "INSERT INTO inputs (" ENTRY_COLUMNS
                   ", body, owner, number) VALUES (" ENTRY_PLACES ", ?11, ?12, ?13)",
                   ENTRY_TYPES "ssi", ENTRY_VALUES(entry), entry->body, owner, (long long)number) &&
           put_links(db, owner, number, entry, true, err);
}

bool entries_add_job(sqlite3 *db, void *context, struct error *err)
{
    const struct entry *entry = context;
    return sql_run(db, NO_ROWS, err,
                   "INSERT INTO jobs (" ENTRY_COLUMNS ") VALUES (" ENTRY_PLACES ")", ENTRY_TYPES,
                   ENTRY_VALUES(entry)) &&
           put_links(db, entry->id, 0, entry, true, err);
}

bool entries_need_map(sqlite3 *db, const char *job, int number, const char *id, struct error *err)
{
    return sql_run(db, NO_ROWS, err, "INSERT INTO links VALUES (?, ?, 'map', ?, 1)", "sis", job,
                   (long long)number, id);
}

bool entries_forget_checksum(sqlite3 *db, void *context, struct error *err)
{
    const struct entry *entry = context;
    return sql_run(db, NO_ROWS, err, "UPDATE jobs SET checksum = '' WHERE id = ?", "s", entry->id);
}

/* Whether the new result is a re-analysis that failed. */
#define FAILED_AGAIN "iif(?16 IS NULL, 0, NOT " IS_DONE("?12") ")"

bool entries_add_result(sqlite3 *db, struct entry *entry, struct bytes readings, struct error *err)
{
    if (!sql_run(db, NO_ROWS, err,
                 "INSERT INTO results (" ENTRY_COLUMNS ", frame_kept, body, verdict, auto_bytes,"
                 " readings, origin, reanalysed, horizon_ms) VALUES (" ENTRY_PLACES
                 ", ?11, ?12, ?13, ?14, ?15, iif(" FAILED_AGAIN ", NULL, ?16), " FAILED_AGAIN ","
                 " max(?2, coalesce((SELECT max(horizon_ms) FROM results), ?2)))",
                 ENTRY_TYPES "issibs", ENTRY_VALUES(entry), (long long)entry->frame_kept,
                 entry->body, entry->verdict ? entry->verdict : "", entry->auto_bytes, readings,
                 entry->provenance.origin))
        return false;
    entry->seq = sqlite3_last_insert_rowid(db);
    return sql_run(db, NO_ROWS, err, "DELETE FROM jobs WHERE id = ?", "s", entry->id) &&
           put_links(db, entry->id, 0, entry, entry->frame_kept, err);
}

bool entries_set_frame(sqlite3 *db, void *context, struct error *err)
{
    const struct entry *entry = context;
    return sql_run(db, NO_ROWS, err,
                   "UPDATE results SET frame_kept = ?, auto_bytes = ?, checksum = ? WHERE id = ?",
                   "iiss", (long long)entry->frame_kept, entry->auto_bytes, entry->checksum,
                   entry->id) &&
           put_links(db, entry->id, 0, entry, entry->frame_kept, err);
}

bool entries_note_deletion(sqlite3 *db, const char *id, struct error *err)
{
    char now[TIMESTAMP_SIZE];
    return sql_run(db, NO_ROWS, err,
                   "INSERT INTO deletions (id, deleted_at) SELECT id, ? FROM results WHERE id = ?",
                   "ss", timestamp_text(timestamp_now(), now), id);
}

bool entries_delete(sqlite3 *db, void *context, struct error *err)
{
    const struct entry *entry = context;
    return sql_run(db, NO_ROWS, err, "DELETE FROM results WHERE id = ?", "s", entry->id) &&
           sql_run(db, NO_ROWS, err, "DELETE FROM jobs WHERE id = ?", "s", entry->id);
}
