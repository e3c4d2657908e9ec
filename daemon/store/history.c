#include "daemon/store/history.h"

/* Any time or seq is within this of zero, and adding a lag to it cannot overflow. */
#define FAR (1LL << 60)

/*
 * A time bound becomes a bound on seq, through horizon_ms. No row before the first whose horizon
 * reaches `since` can match. Nor can any after the last whose horizon is within the worst lag of
 * `until`.
 */
#define PAGE                                                                                       \
    "SELECT " RESULT_COLUMNS " FROM results %s WHERE %s AND %s AND %s"                             \
    " AND seq >= max(?3 + 1, (SELECT seq FROM results WHERE horizon_ms >= ?5"                      \
    "                         ORDER BY horizon_ms, seq LIMIT 1))"                                  \
    " AND seq <= min(?4 - 1, (SELECT seq FROM results WHERE horizon_ms < ?6 + coalesce("           \
    "                           (SELECT max(horizon_ms - received_ms) FROM results"                \
    "                            WHERE horizon_ms - received_ms > 1000), 1000)"                    \
    "                         ORDER BY horizon_ms DESC, seq DESC LIMIT 1))"                        \
    " AND received_ms >= ?5 AND received_ms < ?6 ORDER BY seq %s LIMIT ?8"

struct visit {
    struct entry entry;
    history_visitor *visit;
    void *context;
};

static bool take_row(sqlite3_stmt *row, void *context, struct error *err)
{
    struct visit *visit = context;
    return entry_from_row(row, &visit->entry, err) &&
           visit->visit(&visit->entry, visit->context, err);
}

bool history_page(struct store *store, const struct history_query *query, history_visitor *visit,
                  void *context, struct error *err)
{
    static const char *const indexes[] = {"NOT INDEXED",
                                          "INDEXED BY results_by_source",
                                          "INDEXED BY results_by_part",
                                          "INDEXED BY results_by_both",
                                          "INDEXED BY verdicts",
                                          "INDEXED BY verdicts_by_source",
                                          "INDEXED BY verdicts_by_part",
                                          "INDEXED BY verdicts_by_both"};
    bool source = *query->source, part = *query->part, verdict = query->verdict != VERDICT_NONE;
    char sql[sizeof PAGE + 128];
    snprintf(sql, sizeof sql, PAGE, indexes[source + 2 * part + 4 * verdict],
             source ? "source = ?1" : "1", part ? "part = ?2" : "1", verdict ? "verdict = ?7" : "1",
             isnan(query->after) ? "DESC" : "ASC");
    struct visit state = {.visit = visit, .context = context};
    bool ok =
        store_read(store, (struct rows){take_row, &state}, err, sql, "ssiiiisi", query->source,
                   query->part, isnan(query->after) ? 0 : (long long)floor(query->after),
                   isnan(query->before) ? FAR : (long long)ceil(query->before),
                   query->since == TIMESTAMP_UNSET ? -FAR : query->since,
                   query->until == TIMESTAMP_UNSET ? FAR : query->until,
                   verdict ? verdict_names[query->verdict] : "", (long long)query->limit);
    entry_clear(&state.entry);
    return ok;
}
