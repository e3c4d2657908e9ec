/* Finding results by their labels, verdicts and times, through the index that has the fewest. */
#pragma once

#include "daemon/store/entries.h"
#include "proto/options/timestamp.h"

/* Every bound is optional: empty, NaN, VERDICT_NONE or TIMESTAMP_UNSET. */
struct history_query {
    double after, before;   /* seqs, both excluded; with `after`, the oldest come first */
    long long since, until; /* of received_at; `until` is excluded */
    char labels[LABEL_COUNT][LABEL_MAX + 1], part_prefix[LABEL_MAX + 1];
    int verdict; /* enum verdict */
    int limit;
};

#define HISTORY_UNBOUNDED                                                                          \
    .after = NAN, .before = NAN, .since = TIMESTAMP_UNSET, .until = TIMESTAMP_UNSET,               \
    .verdict = VERDICT_NONE

/* Gives these columns of each result that the query finds. A negative limit is none. */
bool history_select(struct store *store, const struct history_query *query, const char *columns,
                    struct rows rows, struct error *err);

/* Returns false, and fills *err, to give up. */
typedef bool history_visitor(const struct entry *entry, void *context, struct error *err);

/* `visit` must not use the store. */
bool history_page(struct store *store, const struct history_query *query, history_visitor *visit,
                  void *context, struct error *err);
