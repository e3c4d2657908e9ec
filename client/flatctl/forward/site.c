#include "client/flatctl/forward/site.h"

#include "optics/base/common.h"
#include "proto/base/json.h"

#include <schema_steps.h> /* the build makes it from the .sql files */
#include <stdio.h>
#include <string.h>

/* Step i takes the schema from version i to version i + 1. */
static const char *const steps[] = {SCHEMA_STEPS};

/*
 * Forwarders that start together take turns at the lock, whose number spells "flatd". Even CREATE
 * IF NOT EXISTS needs the right to create, which a forwarder lacks if the schema was made for it.
 */
static const char read_version[] =
    "BEGIN; SELECT pg_advisory_xact_lock(x'666c617464'::bigint);"
    "DO $$ BEGIN"
    "  IF to_regnamespace('flatd') IS NULL THEN CREATE SCHEMA flatd; END IF;"
    "  IF to_regclass('flatd.schema_version') IS NULL THEN"
    "    CREATE TABLE flatd.schema_version AS SELECT 0 AS version;"
    "  END IF;"
    "END $$;"
    "SELECT max(version) FROM flatd.schema_version";

static long long number_in(const PGresult *row, int column)
{
    return strtoll(PQgetvalue(row, 0, column), NULL, 10);
}

static bool upgrade(struct postgres *site, struct error *err)
{
    PGresult *row;
    if (!postgres_run(site, read_version, NULL, &row, err))
        return false;
    size_t version = number_in(row, 0);
    PQclear(row);
    if (version > COUNT_OF(steps))
        return error_set(err, ERR_STORAGE_FAILURE,
                         "the database has version %zu of the schema, from a newer flatctl; this "
                         "one knows up to version %zu, so upgrade it",
                         version, COUNT_OF(steps));
    for (; version < COUNT_OF(steps); version++)
        if (!postgres_run(site, steps[version], NULL, NULL, err) ||
            !postgres_run(site, "UPDATE flatd.schema_version SET version = version + 1", NULL, NULL,
                          err))
            return false;
    return postgres_run(site, "COMMIT", NULL, NULL, err);
}

bool site_open(struct postgres *site, struct error *err)
{
    if (!postgres_connect(site, err))
        return false;
    const char *encoding = PQparameterStatus(site->connection, "server_encoding");
    if (encoding && strcmp(encoding, "UTF8") != 0)
        return error_set(err, ERR_STORAGE_FAILURE,
                         "the database's encoding is %s, which cannot hold every name; make one "
                         "with createdb --encoding UTF8 --template template0",
                         encoding);
    return upgrade(site, err);
}

bool site_find_place(struct postgres *site, struct site_place *place, struct error *err)
{
    PGresult *row;
    if (!postgres_run(site,
                      "WITH made AS (INSERT INTO flatd.places VALUES ($1, $2)"
                      "              ON CONFLICT DO NOTHING)"
                      " SELECT coalesce(max(last_seq), 0), coalesce(max(last_deletion), 0)"
                      " FROM flatd.places"
                      " WHERE node = $1 AND store = $2",
                      (const char *[]){place->node, place->store, NULL}, &row, err))
        return false;
    place->last_seq = number_in(row, 0);
    place->last_deletion = number_in(row, 1);
    PQclear(row);
    return true;
}

bool site_rewind(struct postgres *site, const struct site_place *place, struct error *err)
{
    char seq[NUMBER_TEXT_SIZE];
    snprintf(seq, sizeof seq, "%lld", place->last_seq);
    return postgres_run(site,
                        "UPDATE flatd.places SET last_seq = 0, last_id = NULL"
                        " WHERE node = $1 AND store = $2 AND last_seq = $3",
                        (const char *[]){place->node, place->store, seq, NULL}, NULL, err);
}

bool site_add_page(struct postgres *site, const struct site_place *place, struct site_page page,
                   struct page_receipt *receipt, struct error *err)
{
    static const char *const outcomes[] = {[PAGE_CAUGHT_UP] = "caught_up",
                                           [PAGE_MORE] = "more",
                                           [PAGE_MOVED] = "moved",
                                           [PAGE_OTHER_STORE] = "other_store",
                                           [PAGE_ROLLED_BACK] = "rolled_back"};
    char seq[NUMBER_TEXT_SIZE], deletion[NUMBER_TEXT_SIZE];
    snprintf(seq, sizeof seq, "%lld", place->last_seq);
    snprintf(deletion, sizeof deletion, "%lld", place->last_deletion);
    PGresult *row;
    if (!postgres_run(
            site,
            "SELECT outcome, added, refused, gone FROM flatd.add_page($1, $2, $3, $4, $5, $6, $7)",
            (const char *[]){place->node, place->store, seq, deletion, page.results, page.witness,
                             page.deletions, NULL},
            &row, err))
        return false;
    size_t outcome = 0;
    while (outcome < COUNT_OF(outcomes) && strcmp(outcomes[outcome], PQgetvalue(row, 0, 0)) != 0)
        outcome++;
    *receipt =
        (struct page_receipt){outcome, number_in(row, 1), number_in(row, 2), number_in(row, 3)};
    PQclear(row);
    return outcome < COUNT_OF(outcomes) ||
           error_set(err, ERR_STORAGE_FAILURE, "a newer flatctl has changed the database's schema");
}
