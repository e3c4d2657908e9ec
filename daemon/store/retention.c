#include "daemon/store/retention.h"

#include "daemon/base/log.h"
#include "daemon/store/frames.h"
#include "daemon/store/resources.h"
#include "proto/options/timestamp.h"

#include <stdlib.h>

/* On a full disk, the changes of a batch must fit in the reserve. */
enum { BATCH = 200, BATCH_ON_FULL_DISK = 10 };

enum { AUTO_FRAMES_PERCENT = 10 }; /* of the disk */

#define DAY_MS 86400e3
#define LOG_EVERY_MS 60e3

/* A measurement in progress may still be about to record content that has just been replaced. */
#define CONTENT_GRACE_MS 3600000

#define UNNEEDED(which, order)                                                                     \
    "SELECT " RESULT_COLUMNS " FROM results AS old " which                                         \
    " AND NOT EXISTS (" NEEDS("old.id") ") ORDER BY " order " LIMIT ?1"

/*
 * Age goes by horizon_ms, so a clock that was behind does not make a result old. But a horizon in
 * the future is that of a result which was stamped wrongly, and those after it go by their own
 * time, but not before an earlier result that is still young. ?2 is the time before which a result
 * is too old, and ?3 is now.
 */
#define BY_HORIZON(which) UNNEEDED("WHERE horizon_ms < ?2" which, "horizon_ms")
#define LAGS "horizon_ms - received_ms > 1000"
#define AFTER_NONE_YOUNG                                                                           \
    "NOT EXISTS (SELECT 1 FROM results WHERE horizon_ms BETWEEN ?2 AND ?3) "                       \
    "AND seq <= coalesce((SELECT seq FROM results INDEXED BY results_that_lag WHERE " LAGS         \
    " AND received_ms BETWEEN ?2 AND ?3 ORDER BY received_ms LIMIT 1), seq)"
#define BY_OWN_TIME(index, which)                                                                  \
    UNNEEDED("INDEXED BY " index " WHERE " LAGS                                                    \
             " AND received_ms < ?2 AND horizon_ms > ?3 AND " AFTER_NONE_YOUNG which,              \
             "received_ms")

static const struct rule {
    const char *setting, *removes;
    struct query {
        const char *sql, *types;
    } queries[2];
} rules[RULE_COUNT] = {
    [RULE_DAYS] = {"retain_days",
                   "results",
                   {{BY_HORIZON(""), "ii"}, {BY_OWN_TIME("results_that_lag", ""), "iii"}}},
    [RULE_FRAMES_DAYS] = {"retain_frames_days",
                          "frames of results",
                          {{BY_HORIZON(" AND frame_kept"), "ii"},
                           {BY_OWN_TIME("frames_that_lag", " AND frame_kept"), "iii"}}},
    [RULE_AUTO_FRAMES] = {"auto_frames_mib",
                          "frames of results",
                          {{UNNEEDED("WHERE auto_bytes", "seq"), "i"}}},
};

struct batch {
    int count;
    struct entry entries[BATCH];
};

static bool take_entry(sqlite3_stmt *row, void *context, struct error *err)
{
    struct batch *batch = context;
    return entry_from_row(row, &batch->entries[batch->count++], err);
}

static void note_removed(struct removed *removed, const struct entry *entry)
{
    long long time_ms = entry->provenance.received_ms;
    if (removed->count == 0 || time_ms < removed->first_ms)
        removed->first_ms = time_ms;
    if (removed->count++ == 0 || time_ms > removed->last_ms)
        removed->last_ms = time_ms;
}

long long retention_budget(const struct retention *retention)
{
    long long mib = retention->auto_frames_mib;
    return mib == OPTION_AUTO ? retention->archive->store->disk_bytes * AUTO_FRAMES_PERCENT / 100
                              : mib << 20;
}

/* How many of the batch make up the excess over keep=auto's budget. */
static int count_past_budget(struct retention *retention, const struct batch *batch)
{
    long long used, budget = retention_budget(retention);
    int going = 0;
    if (entries_auto_bytes(retention->archive->store, &used, &(struct error){0}))
        while (going < batch->count && used > budget)
            used -= batch->entries[going++].auto_bytes;
    return going;
}

/* Whether there may be more. After a failure the next round tries again, and the store logs why. */
static bool remove_batch(struct retention *retention, enum retention_rule rule, struct query query,
                         long long before_ms, struct batch *batch)
{
    struct store *store = retention->archive->store;
    struct error ignored;
    long long most = store->health.good ? BATCH : BATCH_ON_FULL_DISK;
    pthread_mutex_lock(&store->retention_lock);
    batch->count = 0;
    int going = !store_read(store, (struct rows){take_entry, batch}, &ignored, query.sql,
                            query.types, most, before_ms, timestamp_now())
                    ? 0
                : rule == RULE_AUTO_FRAMES ? count_past_budget(retention, batch)
                                           : batch->count;
    if (going > 0 && !archive_remove(retention->archive, batch->entries, going,
                                     rule == RULE_DAYS ? REMOVE_FOR_AGE : REMOVE_FRAMES, &ignored))
        going = 0;
    pthread_mutex_unlock(&store->retention_lock);
    for (int i = 0; i < batch->count; i++) {
        if (i < going)
            note_removed(&retention->removed[rule], &batch->entries[i]);
        entry_clear(&batch->entries[i]);
    }
    return going == most;
}

static void remove_all(struct retention *retention, enum retention_rule rule, long long before_ms)
{
    struct batch *batch = calloc(1, sizeof *batch);
    const struct query *queries = rules[rule].queries;
    for (size_t i = 0; batch && i < COUNT_OF(rules[rule].queries) && queries[i].sql; i++)
        while (remove_batch(retention, rule, queries[i], before_ms, batch) &&
               retention->lifecycle->state != SERVICE_STOPPING)
            frames_empty_trash(
                retention->archive->store); /* as it goes, since more frames keep coming */
    free(batch);
}

static void count_auto_frames(struct retention *retention)
{
    long long used;
    if (entries_auto_bytes(retention->archive->store, &used, &(struct error){0}))
        retention->auto_frames_bytes = used;
}

void retention_log(struct retention *retention, double least_apart_ms)
{
    for (int rule = 0; rule < RULE_COUNT; rule++) {
        struct removed *removed = &retention->removed[rule];
        char first[TIMESTAMP_SIZE], last[TIMESTAMP_SIZE];
        if (removed->count == 0 ||
            (removed->logged_ms > 0 && monotonic_ms() - removed->logged_ms < least_apart_ms))
            continue;
        log_line("%s removed %lld %s, received from %s to %s", rules[rule].setting, removed->count,
                 rules[rule].removes, timestamp_text(removed->first_ms, first),
                 timestamp_text(removed->last_ms, last));
        *removed = (struct removed){.logged_ms = monotonic_ms()};
    }
}

void retention_apply(struct retention *retention)
{
    long long now_ms = clock_now(retention->archive->store, &retention->clock);
    const double days[] = {
        [RULE_DAYS] = retention->retain_days, [RULE_FRAMES_DAYS] = retention->retain_frames_days};
    for (size_t rule = 0; rule < COUNT_OF(days); rule++)
        if (!isnan(days[rule]))
            remove_all(retention, rule, now_ms - (long long)(days[rule] * DAY_MS));
    count_auto_frames(retention);
    if (retention->auto_frames_bytes > retention_budget(retention)) {
        remove_all(retention, RULE_AUTO_FRAMES, 0);
        count_auto_frames(retention);
    }
    resources_collect(retention->archive->store, now_ms - CONTENT_GRACE_MS, &(struct error){0});
    retention_log(retention, LOG_EVERY_MS);
}
