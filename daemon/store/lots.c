#include "daemon/store/lots.h"

#include "optics/base/cancel.h"
#include "proto/statistics/packed_readings.h"

/* Work is counted in results whose reading was at hand. A long series takes some 0.1 s or more. */
enum { WORK_OF_BODY = 100, WORK_OF_LONG_SERIES = 100000 };

struct gathering {
    struct store *store;
    struct value_series *series;
    long long work;
    bool has_turn, must_wait; /* for store->long_series_lock */
    struct series_point point;
};

static bool take_body(sqlite3_stmt *row, void *context, struct error *err)
{
    struct gathering *gathering = context;
    struct value_series *series = gathering->series;
    struct json_scratch scratch;
    json_scratch_begin(&scratch);
    const char *body = (const char *)sqlite3_column_text(row, 0);
    json_t *result = body ? json_parse_own(body) : NULL, *parts = json_object_get(result, "parts");
    bool ok = result || error_no_memory(err);
    for (size_t i = 0; ok && i < (parts ? json_array_size(parts) : 1); i++) {
        json_t *part = parts ? json_array_get(parts, i) : result;
        struct reading_context shared = reading_context_of(result, part);
        struct reading reading = reading_of(&shared, part, series->figure);
        gathering->point.number = parts ? (int)i + 1 : 0;
        gathering->work += WORK_OF_BODY;
        ok = series_add(series, gathering->point, &reading, err);
    }
    json_decref(result);
    json_scratch_end();
    return ok;
}

/* To wait here would hold a connection that other readers need, so the query is given up. */
static bool take_turn_if_long(struct gathering *gathering, struct error *err)
{
    if (++gathering->work < WORK_OF_LONG_SERIES)
        return true;
    if (!gathering->has_turn)
        gathering->has_turn = pthread_mutex_trylock(&gathering->store->long_series_lock) == 0;
    gathering->must_wait = !gathering->has_turn;
    return gathering->has_turn ? cancel_check(err)
                               : error_set(err, ERR_BUSY, "another long statistic is under way");
}

/* All of these are in the index of lots. */
#define COLUMNS "seq, place, reanalysed, readings"

static bool take_result(sqlite3_stmt *row, void *context, struct error *err)
{
    enum { SEQ, PLACE, REANALYSED, READINGS };
    struct gathering *gathering = context;
    struct reading reading;
    if (!take_turn_if_long(gathering, err))
        return false;
    if (sqlite3_column_int(row, REANALYSED)) {
        gathering->series->reanalysed++;
        return true;
    }
    long long seq = sqlite3_column_int64(row, SEQ), place = sqlite3_column_int64(row, PLACE);
    gathering->point = (struct series_point){.place = place ? place : seq, .seq = seq};
    const void *packed = sqlite3_column_blob(row, READINGS);
    return packed && readings_find(packed, sqlite3_column_bytes(row, READINGS),
                                   gathering->series->figure, &reading)
               ? series_add(gathering->series, gathering->point, &reading, err)
               : sql_run(sqlite3_db_handle(row), (struct rows){take_body, gathering}, err,
                         "SELECT body FROM results WHERE seq = ?", "i", seq);
}

bool lots_with_series(struct store *store, const struct history_query *query,
                      struct value_series *series, series_user *use, void *context,
                      struct error *err)
{
    struct history_query all = *query;
    all.after = fmax(all.after, 0);
    all.limit = -1;
    struct gathering gathering = {.store = store, .series = series};
    struct rows rows = {take_result, &gathering};
    bool ok = history_select(store, &all, COLUMNS, rows, err);
    if (gathering.must_wait) {
        series_clear(series);
        gathering.has_turn = cancel_or_lock(&store->long_series_lock, err);
        ok = gathering.has_turn && history_select(store, &all, COLUMNS, rows, err);
    }
    if (ok)
        series_sort(series);
    ok = ok && use(series, context, err);
    series_clear(series);
    if (gathering.has_turn)
        pthread_mutex_unlock(&store->long_series_lock);
    return ok;
}

/* Adds the row to a list, as an object with a member for each column. */
static bool take_object(sqlite3_stmt *row, void *context, struct error *err)
{
    json_t **list = context, *object = json_object();
    for (int i = 0; i < sqlite3_column_count(row); i++) {
        int type = sqlite3_column_type(row, i);
        json_t *value = type == SQLITE_NULL ? json_null()
                        : type == SQLITE_INTEGER
                            ? json_integer(sqlite3_column_int64(row, i))
                            : json_string((const char *)sqlite3_column_text(row, i));
        object = json_merge(object, json_pack("{so}", sqlite3_column_name(row, i), value));
    }
    return (*list = json_append(*list, object)) || error_no_memory(err);
}

/* NULL on failure. `sql` takes one number. */
static json_t *read_objects(struct store *store, const char *sql, long long number,
                            struct error *err)
{
    json_t *list = json_array();
    if ((list || error_no_memory(err)) &&
        store_read(store, (struct rows){take_object, &list}, err, sql, "i", number))
        return list;
    json_decref(list);
    return NULL;
}

json_t *lots_names_of(struct store *store, long long seq, struct error *err)
{
    json_t *list = read_objects(
        store, "SELECT id, part, operator FROM (SELECT 1) LEFT JOIN results ON seq = ?", seq, err);
    json_t *names = json_incref(json_array_get(list, 0));
    json_decref(list);
    return names;
}

/* It steps through the index from each lot to the next, and so reads few of their results. */
json_t *lots_list(struct store *store, int most, struct error *err)
{
    return read_objects(
        store,
        "WITH RECURSIVE lots(name) AS (SELECT min(lot) FROM results WHERE lot IS NOT NULL"
        "  UNION ALL SELECT (SELECT min(lot) FROM results WHERE lot > name) FROM lots"
        "  WHERE name IS NOT NULL),"
        " recent(last) AS (SELECT (SELECT max(seq) FROM results WHERE lot = name) FROM lots"
        "  ORDER BY 1 DESC LIMIT ?) "
        "SELECT lot, drawing, (SELECT count(*) FROM results AS other"
        "    WHERE other.lot = newest.lot AND NOT other.reanalysed) AS measurements,"
        "  json_extract(body, '$.received_at') AS received_at"
        " FROM recent JOIN results AS newest ON seq = last ORDER BY seq DESC",
        most, err);
}
