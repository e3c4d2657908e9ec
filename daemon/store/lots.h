/* Reading many results for a statistic, and finding the lots. For workers, as these can be long. */
#pragma once

#include "daemon/store/history.h"
#include "proto/statistics/series.h"

/* Returns false, and fills *err, on failure. It may use the store. */
typedef bool series_user(const struct value_series *series, void *context, struct error *err);

/*
 * Fills the series with what the query finds as of one moment, sorts it, gives it to `use` and
 * clears it. Only one long series is read and held at a time; others wait their turn.
 */
bool lots_with_series(struct store *store, const struct history_query *query,
                      struct value_series *series, series_user *use, void *context,
                      struct error *err);

/* A result's `id`, `part` and `operator`, which are null if it has gone. NULL on failure. */
json_t *lots_names_of(struct store *store, long long seq, struct error *err);

/* The lots that were last added to, newest first. NULL on failure. */
json_t *lots_list(struct store *store, int most, struct error *err);
