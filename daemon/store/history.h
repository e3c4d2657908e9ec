/* Finding results by their labels, verdicts and times, through the index that has the fewest. */
#pragma once

#include "daemon/store/entries.h"
#include "proto/measurement/history_query.h"

/* Gives these columns of each result that the query finds. A negative limit is none. */
bool history_select(struct store *store, const struct history_query *query, const char *columns,
                    struct rows rows, struct error *err);

/* Returns false, and fills *err, to give up. */
typedef bool history_visitor(const struct entry *entry, void *context, struct error *err);

/* `visit` must not use the store. */
bool history_page(struct store *store, const struct history_query *query, history_visitor *visit,
                  void *context, struct error *err);
