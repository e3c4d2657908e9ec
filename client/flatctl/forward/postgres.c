#include "client/flatctl/forward/postgres.h"

#include "optics/base/common.h"

#include <ctype.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The server gives up on a statement this much sooner than we do, since it can say why. */
#define GRACE_S 1

/* Sets the error to libpq's message, which it puts on one line. */
static bool fail(struct error *err, enum error_code code, const char *what, const char *message)
{
    char line[MESSAGE_SIZE];
    size_t length = 0;
    for (; *message && length < sizeof line - 1; message++)
        if (!isspace((unsigned char)*message))
            line[length++] = *message;
        else if (message[1] && !isspace((unsigned char)message[1]))
            line[length++] = ' ';
    line[length] = '\0';
    return error_set(err, code, "%s: %s", what, line);
}

/* libpq takes a URI's password that has a slash in it for a port, and would print it as one. */
static bool looks_like_login(const char *target)
{
    const char *scheme_end = strstr(target, "://"), *at = strrchr(target, '@'),
               *colon = strchr(scheme_end ? scheme_end + 1 : target, ':');
    return (scheme_end || !strchr(target, '=')) && at && colon && colon < at;
}

static bool is_name(const char *target)
{
    return !strchr(target, '=') && !strstr(target, "://");
}

bool postgres_check_target(const char *target, struct error *err)
{
    /* libpq would take an address there for a name, and the server would repeat its password. */
    const char *name = getenv("PGDATABASE");
    if (!*target && name && !is_name(name))
        return error_set(err, ERR_BAD_OPTION,
                         "$PGDATABASE takes only a database's name; give the rest in $PGHOST, "
                         "$PGUSER and the file that $PGPASSFILE names");
    bool has_password = looks_like_login(target);
    PQconninfoOption *options = PQconninfoParse(target, NULL);
    bool readable = is_name(target) || options;
    for (const PQconninfoOption *option = options; option && option->keyword; option++)
        has_password |= option->val && *option->dispchar == '*';
    PQconninfoFree(options);
    if (has_password)
        return error_set(err, ERR_BAD_OPTION,
                         "--database holds a password, which any user of this host could read; put "
                         "that in ~/.pgpass, or in the file that $PGPASSFILE names");
    return readable || error_set(err, ERR_BAD_OPTION,
                                 "--database cannot be read; write it as 'host=HOST dbname=NAME "
                                 "user=USER', or as postgresql://USER@HOST/NAME");
}

void postgres_disconnect(struct postgres *postgres)
{
    PQfinish(postgres->connection);
    postgres->connection = NULL;
}

/* The second limit frees the locks of a forwarder whose host has vanished. */
static bool set_up_session(struct postgres *postgres, struct error *err)
{
    char sql[256];
    double limit_ms = ceil(postgres->timeout_s * 1e3);
    snprintf(sql, sizeof sql,
             "SET statement_timeout = %.0f; SET idle_in_transaction_session_timeout = %.0f;"
             "SET standard_conforming_strings = on;"
             "SET default_transaction_isolation = 'read committed'",
             limit_ms, limit_ms);
    PQsetnonblocking(postgres->connection, 1);
    return postgres_run(postgres, sql, NULL, NULL, err);
}

bool postgres_connect(struct postgres *postgres, struct error *err)
{
    char timeout[32];
    snprintf(timeout, sizeof timeout, "%.0f", ceil(postgres->timeout_s));
    /* The target overrides what comes before it. */
    const char *const names[] = {"connect_timeout", "fallback_application_name", "dbname",
                                 "client_encoding", NULL};
    const char *const values[] = {timeout, "flatctl forward", postgres->target, "UTF8", NULL};
    /* A server that is up has refused us, unless it came up just after the try. So try twice. */
    for (int tries = 1;; tries++) {
        postgres_disconnect(postgres);
        postgres->connection = PQconnectdbParams(names, values, true);
        if (PQstatus(postgres->connection) == CONNECTION_OK)
            return set_up_session(postgres, err);
        const char *message = PQerrorMessage(postgres->connection);
        PGPing server = PQpingParams(names, values, true);
        if (server == PQPING_NO_ATTEMPT)
            return fail(err, ERR_BAD_OPTION, "the database's settings are wrong", message);
        if (server != PQPING_OK)
            return fail(err, ERR_BUSY, "the database cannot be reached", message);
        if (tries == 2)
            return fail(err, ERR_FORBIDDEN, "the database refuses the connection", message);
    }
}

static bool fail_as_lost(const struct postgres *postgres, struct error *err)
{
    return fail(err, ERR_BUSY, "the connection to the database is lost",
                PQerrorMessage(postgres->connection));
}

/* Sends and receives until PQgetResult would not block. */
static bool await_result(struct postgres *postgres, double end_ms, struct error *err)
{
    PGconn *connection = postgres->connection;
    for (;;) {
        int unsent = PQflush(connection);
        if (unsent < 0)
            return fail_as_lost(postgres, err);
        if (!PQisBusy(connection))
            return true;
        struct pollfd peer = {PQsocket(connection), unsent ? POLLIN | POLLOUT : POLLIN, 0};
        if (poll(&peer, 1, (int)fmax(ceil(end_ms - monotonic_ms()), 0)) == 0)
            return error_set(err, ERR_BUSY, "the database has not answered for %g s",
                             postgres->timeout_s + GRACE_S);
        if (!PQconsumeInput(connection))
            return fail_as_lost(postgres, err);
    }
}

static bool check_result(const struct postgres *postgres, const PGresult *result, struct error *err)
{
    /* Starts of SQLSTATE: a broken connection, a standby, a deadlock, a lack of disk or memory, a
     * lock, a shutdown or a time limit, and a failing disk. */
    static const char *const passing[] = {"08", "25", "40", "53", "55P03", "57", "58"};
    if (PQresultStatus(result) != PGRES_FATAL_ERROR)
        return true;
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE),
               *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!state || !message)
        return fail_as_lost(postgres, err);
    for (size_t i = 0; i < COUNT_OF(passing); i++)
        if (strncmp(state, passing[i], strlen(passing[i])) == 0)
            return fail(err, ERR_BUSY, "the database cannot take results now", message);
    return fail(err, ERR_STORAGE_FAILURE, "the database refuses the forwarder", message);
}

bool postgres_run(struct postgres *postgres, const char *sql, const char *const *values,
                  PGresult **rows, struct error *err)
{
    PGconn *connection = postgres->connection;
    double end_ms = monotonic_ms() + (postgres->timeout_s + GRACE_S) * 1e3;
    int count = 0;
    while (values && values[count])
        count++;
    bool ok = (values ? PQsendQueryParams(connection, sql, count, NULL, values, NULL, NULL, 0)
                      : PQsendQuery(connection, sql)) ||
              fail_as_lost(postgres, err);
    /* The commit comes after the last rows, and may yet fail. */
    PGresult *last = NULL;
    while (ok) {
        ok = await_result(postgres, end_ms, err);
        PGresult *next = ok ? PQgetResult(connection) : NULL;
        if (!next)
            break;
        PQclear(last);
        last = next;
        ok = check_result(postgres, last, err);
    }
    if (ok && rows)
        *rows = last;
    else
        PQclear(last);
    return ok;
}
