/* The database's tables, and the steps from each older version of them. */
#pragma once

#include "daemon/store/sql.h"

/* Whether a result's body is of a measurement that did not fail. */
#define IS_DONE(body) "json_extract(" body ", '$.status') = 'done'"

#define DATABASE_NAME "flatd.db"
#define UNFINISHED_NAME "flatd.db.unfinished" /* in a backup that is being made */

/* Refuses another program's database, or a newer flatd's, without changing it. */
bool schema_check(sqlite3 *db, const char *path, long long *version, struct error *err);

/* Brings a checked database up to date, one whole step at a time. */
bool schema_migrate(sqlite3 *db, struct error *err);
