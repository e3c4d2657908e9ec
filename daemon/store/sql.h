/* Running SQLite statements. Values are always bound, never pasted into the text. */
#pragma once

#include "optics/base/error.h"

#include <sqlite3.h>
#include <stdarg.h>
#include <stddef.h>

/* What to do with each row. `take` returns false, and fills *err, to give up. */
struct rows {
    bool (*take)(sqlite3_stmt *row, void *context, struct error *err);
    void *context;
};

#define NO_ROWS ((struct rows){NULL, NULL})

/* These keep the first column of the last row, and leave the target alone when there is none. */
struct rows rows_into_number(long long *number);
struct rows rows_into_text(char **text); /* the caller frees it */

#define error_damaged(err, sign)                                                                   \
    error_set(err, ERR_STORE_DAMAGED,                                                              \
              "the database is damaged (%.150s); stop flatd, and put a backup in the state "       \
              "folder's place",                                                                    \
              sign)

/* NULL on failure. Release with sql_close. */
sqlite3 *sql_open(const char *path, int flags, struct error *err);
void sql_close(sqlite3 *db);

/*
 * `types` has a letter for each value: s for text (empty becomes NULL), i for a long long, b for a
 * struct bytes. A connection keeps each statement that it has prepared.
 */
bool sql_run(sqlite3 *db, struct rows rows, struct error *err, const char *sql, const char *types,
             ...);
bool sql_vrun(sqlite3 *db, struct rows rows, struct error *err, const char *sql, const char *types,
              va_list values);

/* Any number of statements, with no values and no rows. */
bool sql_script(sqlite3 *db, const char *sql, struct error *err);

/* Copies a column of text, as empty when it is NULL. False when memory runs out. */
bool sql_copy_text(sqlite3_stmt *row, int column, char *text, size_t size);

/* Copies a column of text into new memory, or gives NULL for NULL. False when memory runs out. */
bool sql_dup_text(sqlite3_stmt *row, int column, char **text);
