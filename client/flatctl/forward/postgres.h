/*
 * A connection to PostgreSQL that never waits past its time limit. An error's code is ERR_BUSY if
 * the trouble may pass by itself, as when the server is away or full.
 */
#pragma once

#include "optics/base/error.h"

#include <libpq-fe.h>

struct postgres {
    const char *target; /* a database's name, a connection string or a URI; or empty */
    double timeout_s;
    PGconn *connection; /* or NULL */
};

/*
 * Refuses a target that is malformed or holds a password; or, for an empty one, a $PGDATABASE that
 * is not a name. The message repeats none of it.
 */
bool postgres_check_target(const char *target, struct error *err);

/* libpq's own variables and files supply whatever the target leaves out. */
bool postgres_connect(struct postgres *postgres, struct error *err);
void postgres_disconnect(struct postgres *postgres);

/*
 * Runs one statement with `values`, which end in NULL; or, if that is NULL itself, any number of
 * statements. Unless `rows` is NULL it gets the last one's, for the caller to PQclear. After a
 * failure, disconnect.
 */
bool postgres_run(struct postgres *postgres, const char *sql, const char *const *values,
                  PGresult **rows, struct error *err);
