#include "daemon/store/history.h"

/* Any time or seq is within this of zero, and adding a lag to it cannot overflow. */
#define FAR (1LL << 60)

/* An index with this many results for its filter is counted no further. */
enum { MANY_RESULTS = 2000 };

/*
 * A time bound becomes a bound on seq, through horizon_ms. No row before the first whose horizon
 * reaches `since` can match. Nor can any after the last whose horizon is within the worst lag of
 * `until`.
 */
#define SELECTION                                                                                  \
    "SELECT %s FROM results %s AND %s"                                                             \
    " AND seq >= max(?9 + 1, (SELECT seq FROM results WHERE horizon_ms >= ?11"                     \
    "                         ORDER BY horizon_ms, seq LIMIT 1))"                                  \
    " AND seq <= min(?10 - 1, (SELECT seq FROM results WHERE horizon_ms < ?12 + coalesce("         \
    "                            (SELECT max(horizon_ms - received_ms) FROM results"               \
    "                             WHERE horizon_ms - received_ms > 1000), 1000)"                   \
    "                          ORDER BY horizon_ms DESC, seq DESC LIMIT 1))"                       \
    " AND received_ms >= ?11 AND received_ms < ?12 ORDER BY seq %s LIMIT ?13"

/* The labels are the first filters. A set of them has a bit for each. */
enum { FILTER_PREFIX = LABEL_COUNT, FILTER_VERDICT, FILTER_CURRENT, FILTER_COUNT };
enum {
    SOURCE = 1 << LABEL_SOURCE,
    PART = 1 << LABEL_PART,
    PREFIX = 1 << FILTER_PREFIX,
    VERDICT = 1 << FILTER_VERDICT
};

/* No byte of UTF-8 is as high as FF. */
#define HAS_PREFIX "part >= ?6 AND part < ?7"
#define AFTER_ANY_TEXT "\xFF"

static const char *const conditions[FILTER_COUNT] = {"source = ?1",   "part = ?2",     "lot = ?3",
                                                     "operator = ?4", "drawing = ?5",  HAS_PREFIX,
                                                     "verdict = ?8",  "NOT reanalysed"};

/* Where several serve a query and each has many results, the first is taken. */
static const struct index {
    const char *name;
    unsigned filters;
} indexes[] = {
    {"verdicts_by_both", VERDICT | SOURCE | PART},
    {"verdicts_by_part", VERDICT | PART},
    {"results_by_both", SOURCE | PART},
    {"results_by_part", PART},
    {"results_by_lot", 1 << LABEL_LOT},
    {"results_by_part", PREFIX},
    {"results_by_drawing", 1 << LABEL_DRAWING},
    {"verdicts_by_source", VERDICT | SOURCE},
    {"results_by_operator", 1 << LABEL_OPERATOR},
    {"results_by_source", SOURCE},
    {"verdicts", VERDICT},
};

enum { CLAUSE_SIZE = 160 };

static unsigned filters_of(const struct history_query *query)
{
    unsigned filters = (*query->part_prefix ? PREFIX : 0) |
                       (query->verdict != VERDICT_NONE ? VERDICT : 0) |
                       (query->current ? 1 << FILTER_CURRENT : 0);
    for (int i = 0; i < LABEL_COUNT; i++)
        filters |= *query->labels[i] ? 1U << i : 0;
    return filters;
}

static const char *conditions_text(unsigned filters, char text[CLAUSE_SIZE])
{
    int length = snprintf(text, CLAUSE_SIZE, "1");
    for (int i = 0; i < FILTER_COUNT; i++)
        if (filters >> i & 1)
            length += snprintf(text + length, CLAUSE_SIZE - length, " AND %s", conditions[i]);
    return text;
}

/* Every statement here takes the same values. */
static bool run(struct store *store, const char *sql, const struct history_query *query,
                long long limit, struct rows rows, struct error *err)
{
    char past_prefix[sizeof query->part_prefix + 1];
    snprintf(past_prefix, sizeof past_prefix, "%s" AFTER_ANY_TEXT, query->part_prefix);
    return store_read(store, rows, err, sql, "ssssssssiiiii", LABEL_VALUES(query->labels),
                      query->part_prefix, past_prefix,
                      query->verdict == VERDICT_NONE ? "" : verdict_names[query->verdict],
                      isnan(query->after) ? 0 : (long long)floor(query->after),
                      isnan(query->before) ? FAR : (long long)ceil(query->before),
                      query->since == TIMESTAMP_UNSET ? -FAR : query->since,
                      query->until == TIMESTAMP_UNSET ? FAR : query->until, limit);
}

static bool count_up_to(struct store *store, const struct history_query *query,
                        const struct index *index, long long *count, struct error *err)
{
    char sql[2 * CLAUSE_SIZE], where[CLAUSE_SIZE];
    snprintf(sql, sizeof sql,
             "SELECT count(*) FROM (SELECT 1 FROM results INDEXED BY %s WHERE %s LIMIT ?13)",
             index->name, conditions_text(index->filters, where));
    return run(store, sql, query, *count, rows_into_number(count), err);
}

/* Writes how to reach the results, up to a first condition. */
static bool choose_index(struct store *store, const struct history_query *query,
                         char text[CLAUSE_SIZE], struct error *err)
{
    unsigned filters = filters_of(query), served = 0;
    const struct index *best = NULL;
    long long fewest = MANY_RESULTS;
    for (const struct index *index = indexes; index < indexes + COUNT_OF(indexes); index++) {
        if (index->filters & ~filters || !(index->filters & ~served))
            continue;
        served |= index->filters;
        long long count = fewest;
        bool has_rival = index->filters != filters || filters == PREFIX;
        if (has_rival && !count_up_to(store, query, index, &count, err))
            return false;
        if (!best || count < fewest)
            best = index, fewest = count;
    }
    /* The parts with a prefix are not in the order of seq. A few are sorted; many are met soon. */
    if (best && best->filters == PREFIX && fewest < MANY_RESULTS)
        snprintf(text, CLAUSE_SIZE,
                 "NOT INDEXED WHERE seq IN (SELECT seq FROM results INDEXED BY %s WHERE %s)",
                 best->name, HAS_PREFIX);
    else if (best)
        snprintf(text, CLAUSE_SIZE, "INDEXED BY %s WHERE 1",
                 best->filters == PREFIX ? "parts_in_order" : best->name);
    else
        snprintf(text, CLAUSE_SIZE, "NOT INDEXED WHERE 1");
    return true;
}

bool history_select(struct store *store, const struct history_query *query, const char *columns,
                    struct rows rows, struct error *err)
{
    char index[CLAUSE_SIZE], where[CLAUSE_SIZE];
    char sql[sizeof SELECTION + sizeof RESULT_COLUMNS + sizeof index + sizeof where];
    if (!choose_index(store, query, index, err))
        return false;
    snprintf(sql, sizeof sql, SELECTION, columns, index, conditions_text(filters_of(query), where),
             isnan(query->after) ? "DESC" : "ASC");
    return run(store, sql, query, query->limit, rows, err);
}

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
    struct visit state = {.visit = visit, .context = context};
    bool ok = history_select(store, query, RESULT_COLUMNS, (struct rows){take_row, &state}, err);
    entry_clear(&state.entry);
    return ok;
}
