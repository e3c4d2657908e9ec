#include "daemon/store/schema.h"

#include "optics/base/common.h"

#include <stdio.h>

enum { APPLICATION_ID = 0x666C6174 }; /* "flat" */

/* Version 6 moves these columns of each table into `links`. */
#define LINK(table, owner, role, needed)                                                           \
    "INSERT INTO links SELECT " owner ", '" role "', " role ", " needed " FROM " table             \
    " WHERE " role " IS NOT NULL;"
#define LINKS(table, owner, has_frame)                                                             \
    LINK(table, owner, "parent", "0")                                                              \
    LINK(table, owner, "profile", "0")                                                             \
    LINK(table, owner, "mask", "1")                                                                \
    LINK(table, owner, "basis", "1")                                                               \
    LINK(table, owner, "calibration", "1") LINK(table, owner, "subtracted", has_frame)

/* Version 7 adds these to each table of measurements. */
#define LOT_COLUMNS(table)                                                                         \
    "ALTER TABLE " table " ADD COLUMN lot TEXT; ALTER TABLE " table " ADD COLUMN operator TEXT;"   \
    "ALTER TABLE " table " ADD COLUMN drawing TEXT;"

/* The result that stood for the frame of a new one until now. */
#define REPLACED_BY_NEW                                                                            \
    "seq IN (SELECT seq FROM results WHERE id = new.origin AND reanalysed = 0 UNION ALL"           \
    " SELECT seq FROM results WHERE origin = coalesce(new.origin, new.id) AND reanalysed = 0"      \
    " AND seq < new.seq)"

/*
 * Step i takes a store from version i to version i + 1. A released step never changes: add another,
 * and a state folder under tests/fixtures.
 */
static const char *const migrations[] = {
    /* `request` is the options as given, over their profile. `checksum` is the upload's.
     * `horizon_ms` is the latest received_ms up to this seq: unlike received_ms it rises with seq,
     * so a range of times is a range of seqs. Rows that lag far behind it have their own index. */
    "CREATE TABLE results ("
    "  seq INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,"
    "  received_ms INTEGER NOT NULL, horizon_ms INTEGER NOT NULL, source TEXT, part TEXT,"
    "  key TEXT, checksum TEXT, parent TEXT, mask TEXT, profile TEXT,"
    "  frame_kept INTEGER NOT NULL, request TEXT NOT NULL, body TEXT NOT NULL) STRICT;"
    "CREATE UNIQUE INDEX results_by_key ON results (key) WHERE key IS NOT NULL;"
    "CREATE INDEX results_by_source ON results (source) WHERE source IS NOT NULL;"
    "CREATE INDEX results_by_part ON results (part) WHERE part IS NOT NULL;"
    "CREATE INDEX results_by_both ON results (source, part)"
    "  WHERE source IS NOT NULL AND part IS NOT NULL;"
    "CREATE INDEX results_by_horizon ON results (horizon_ms);"
    "CREATE INDEX results_by_lag ON results (horizon_ms - received_ms)"
    "  WHERE horizon_ms - received_ms > 1000;"
    "CREATE INDEX results_by_mask ON results (mask) WHERE mask IS NOT NULL;"
    "CREATE INDEX results_with_frames ON results (horizon_ms) WHERE frame_kept;"

    /* Acknowledged with 202, and not yet finished. */
    "CREATE TABLE jobs ("
    "  number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE,"
    "  received_ms INTEGER NOT NULL, source TEXT, part TEXT,"
    "  key TEXT UNIQUE, checksum TEXT NOT NULL, parent TEXT, mask TEXT, profile TEXT,"
    "  request TEXT NOT NULL) STRICT;"

    /* A name points at content, which outlives it while a measurement still needs it. */
    "CREATE TABLE resources ("
    "  kind TEXT NOT NULL, name TEXT NOT NULL, checksum TEXT NOT NULL,"
    "  PRIMARY KEY (kind, name)) STRICT;"
    "CREATE TABLE contents (checksum TEXT PRIMARY KEY, content BLOB NOT NULL) STRICT;"
    "CREATE TABLE released (checksum TEXT PRIMARY KEY, time_ms INTEGER NOT NULL) STRICT;"

    /* Written to learn whether a failed disk works again. */
    "CREATE TABLE probe (one INTEGER PRIMARY KEY, time_ms INTEGER NOT NULL) STRICT;",

    /* `calibration` is the checksum of the one that was the reference; `subtracted` is an id. */
    "ALTER TABLE results ADD COLUMN calibration TEXT;"
    "ALTER TABLE results ADD COLUMN subtracted TEXT;"
    "ALTER TABLE jobs ADD COLUMN calibration TEXT;"
    "ALTER TABLE jobs ADD COLUMN subtracted TEXT;"
    "CREATE INDEX results_by_calibration ON results (calibration) WHERE calibration IS NOT NULL;"
    "CREATE INDEX results_by_subtracted ON results (subtracted)"
    "  WHERE subtracted IS NOT NULL AND frame_kept;"

    /* It has a body once it is done or failed, and a checksum only if it is done. */
    "CREATE TABLE calibrations ("
    "  name TEXT PRIMARY KEY, id TEXT NOT NULL UNIQUE, checksum TEXT UNIQUE,"
    "  files INTEGER NOT NULL, request TEXT, body TEXT) STRICT;"

    /* Copies of the results that an unfinished calibration is made from. */
    "CREATE TABLE inputs ("
    "  owner TEXT NOT NULL, number INTEGER NOT NULL, id TEXT NOT NULL,"
    "  received_ms INTEGER NOT NULL, source TEXT, part TEXT, key TEXT, checksum TEXT NOT NULL,"
    "  parent TEXT, mask TEXT, profile TEXT, request TEXT NOT NULL, calibration TEXT,"
    "  subtracted TEXT, body TEXT NOT NULL, PRIMARY KEY (owner, number)) STRICT;",

    /* `verdict` is pass or fail, for a result that had limits. */
    "ALTER TABLE results ADD COLUMN verdict TEXT;"
    "CREATE INDEX verdicts ON results (verdict) WHERE verdict IS NOT NULL;"
    "CREATE INDEX verdicts_by_source ON results (verdict, source)"
    "  WHERE verdict IS NOT NULL AND source IS NOT NULL;"
    "CREATE INDEX verdicts_by_part ON results (verdict, part)"
    "  WHERE verdict IS NOT NULL AND part IS NOT NULL;"
    "CREATE INDEX verdicts_by_both ON results (verdict, source, part)"
    "  WHERE verdict IS NOT NULL AND source IS NOT NULL AND part IS NOT NULL;",

    /* `basis` is the checksum of a stored one. */
    "ALTER TABLE results ADD COLUMN basis TEXT;"
    "ALTER TABLE jobs ADD COLUMN basis TEXT;"
    "ALTER TABLE inputs ADD COLUMN basis TEXT;"
    "CREATE INDEX results_by_basis ON results (basis) WHERE basis IS NOT NULL;",

    /* `auto_bytes` is the size of a frame that only keep=auto holds on disk, and otherwise 0. The
     * one row of `auto_frames` is their sum. `verdict` may now be undecided. */
    "ALTER TABLE results ADD COLUMN auto_bytes INTEGER NOT NULL DEFAULT 0;"
    "CREATE INDEX results_with_auto_frames ON results (seq) WHERE auto_bytes;"
    "CREATE TABLE auto_frames (bytes INTEGER NOT NULL) STRICT;"
    "INSERT INTO auto_frames VALUES (0);"
    "CREATE TRIGGER auto_frame_added AFTER INSERT ON results WHEN new.auto_bytes BEGIN"
    "  UPDATE auto_frames SET bytes = bytes + new.auto_bytes; END;"
    "CREATE TRIGGER auto_frame_changed AFTER UPDATE OF auto_bytes ON results BEGIN"
    "  UPDATE auto_frames SET bytes = bytes + new.auto_bytes - old.auto_bytes; END;"
    "CREATE TRIGGER auto_frame_deleted AFTER DELETE ON results WHEN old.auto_bytes BEGIN"
    "  UPDATE auto_frames SET bytes = bytes - old.auto_bytes; END;"

    /* Apart from the results, so that pages of history do not read them. */
    "CREATE TABLE small_maps (seq INTEGER PRIMARY KEY, content BLOB NOT NULL) STRICT;"
    "CREATE TRIGGER small_map_deleted AFTER DELETE ON results BEGIN"
    "  DELETE FROM small_maps WHERE seq = old.seq; END;"

    /* For retention, once a result from the future has pushed horizon_ms ahead. */
    "CREATE INDEX results_that_lag ON results (received_ms) WHERE horizon_ms - received_ms > 1000;"
    "CREATE INDEX frames_that_lag ON results (received_ms)"
    "  WHERE horizon_ms - received_ms > 1000 AND frame_kept;"

    /* Each has one row, or none. See identity.h and clock.h. */
    "CREATE TABLE identity (one INTEGER PRIMARY KEY, id TEXT NOT NULL,"
    "  began_after INTEGER NOT NULL, file TEXT NOT NULL) STRICT;"
    "CREATE TABLE clock (one INTEGER PRIMARY KEY, believed_ms INTEGER NOT NULL,"
    " doubted_ms INTEGER NOT NULL) STRICT;",

    /* What each measurement was made from; entries.c has the roles. `owner` is the id of a result
     * or a job, or that of a calibration whose input has this position. A `needed` target is not
     * deleted. The columns that held these stay behind, unused: to drop one, SQLite rewrites its
     * whole table, which could need more disk than is free. */
    /* clang-format off */
    "CREATE TABLE links ("
    "  owner TEXT NOT NULL, position INTEGER NOT NULL, role TEXT NOT NULL, target TEXT NOT NULL,"
    "  needed INTEGER NOT NULL, PRIMARY KEY (owner, position, role)) STRICT, WITHOUT ROWID;"
    "DROP INDEX results_by_mask; DROP INDEX results_by_basis;"
    "DROP INDEX results_by_calibration; DROP INDEX results_by_subtracted;"
    "DELETE FROM inputs WHERE owner NOT IN (SELECT id FROM calibrations);"
    LINKS("results", "id, 0", "frame_kept") LINKS("jobs", "id, 0", "1") LINKS("inputs", "owner, number", "1")
    "CREATE INDEX needed_targets ON links (target) WHERE needed;"
    "CREATE TRIGGER result_unlinked AFTER DELETE ON results BEGIN"
    "  DELETE FROM links WHERE owner = old.id; END;"
    "CREATE TRIGGER job_unlinked AFTER DELETE ON jobs BEGIN"
    "  DELETE FROM links WHERE owner = old.id; END;"
    "CREATE TRIGGER input_unlinked AFTER DELETE ON inputs BEGIN"
    "  DELETE FROM links WHERE owner = old.owner AND position = old.number; END;",

    LOT_COLUMNS("results") LOT_COLUMNS("jobs") LOT_COLUMNS("inputs")
    "CREATE INDEX results_by_operator ON results (operator) WHERE operator IS NOT NULL;"
    "CREATE INDEX results_by_drawing ON results (drawing) WHERE drawing IS NOT NULL;"
    "CREATE INDEX parts_in_order ON results (seq, part) WHERE part IS NOT NULL;"

    /* A re-analysis has a link to its `origin`, the first measurement of its frame. Where a parent
     * has been deleted, the frame's checksum joins the chain up again. */
    "CREATE TEMP TABLE parents AS SELECT owner, target FROM links"
    "  WHERE role = 'parent' AND position = 0;"
    "CREATE TEMP TABLE orphans AS SELECT owner, checksum, seq FROM parents JOIN results ON id = owner"
    "  WHERE NOT EXISTS (SELECT 1 FROM results WHERE id = target);"
    "CREATE INDEX temp.parents_by_owner ON parents (owner);"
    "CREATE INDEX temp.parents_by_target ON parents (target);"
    "CREATE INDEX temp.orphans_by_checksum ON orphans (checksum);"
    "UPDATE parents SET target = joined.id FROM ("
    "  SELECT owner, id, max(earlier.seq) FROM results AS earlier CROSS JOIN orphans USING (checksum)"
    "  WHERE earlier.seq < orphans.seq GROUP BY owner) AS joined WHERE joined.owner = parents.owner;"
    "WITH RECURSIVE chains(owner, origin) AS ("
    "  SELECT owner, target FROM parents WHERE target NOT IN (SELECT owner FROM parents)"
    "  UNION ALL SELECT child.owner, origin FROM chains JOIN parents AS child ON target = chains.owner)"
    " INSERT INTO links SELECT owner, 0, 'origin', origin, 0 FROM chains;"
    "DROP TABLE parents; DROP TABLE orphans;"

    /* The column is NULL for one that failed, which replaces nothing. Of the results of one frame,
     * all but the newest that is done are `reanalysed`, and so is any re-analysis that failed.
     * A re-analysis has the `place`, a seq, of the first.
     * `readings` is from readings_pack; for a figure that is not there, a statistic reads the body. */
    "ALTER TABLE results ADD COLUMN origin TEXT;"
    "ALTER TABLE results ADD COLUMN reanalysed INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE results ADD COLUMN place INTEGER;"
    "ALTER TABLE results ADD COLUMN readings BLOB;"
    "CREATE INDEX results_by_lot ON results (lot, seq, received_ms, reanalysed, place, readings,"
    "  verdict, source, part, operator, drawing) WHERE lot IS NOT NULL;"
    "CREATE INDEX results_by_origin ON results (origin, reanalysed) WHERE origin IS NOT NULL;"
    "UPDATE results SET origin = target FROM links"
    "  WHERE owner = id AND position = 0 AND role = 'origin' AND " IS_DONE("body") ";"
    "UPDATE results SET place = first, reanalysed = results.seq < last FROM ("
    "  SELECT seq, min(seq) OVER frame AS first, max(seq) OVER frame AS last FROM ("
    "    SELECT seq, origin FROM results WHERE origin IS NOT NULL UNION ALL SELECT seq, id FROM results"
    "    WHERE id IN (SELECT origin FROM results WHERE origin IS NOT NULL))"
    "  WINDOW frame AS (PARTITION BY origin)) AS frames WHERE frames.seq = results.seq;"
    "UPDATE results SET reanalysed = 1 WHERE origin IS NULL"
    "  AND id IN (SELECT owner FROM links WHERE position = 0 AND role = 'origin');"
    "CREATE TRIGGER result_replaces AFTER INSERT ON results"
    "  WHEN new.origin IS NOT NULL OR EXISTS (SELECT 1 FROM results WHERE origin = new.id) BEGIN"
    "  UPDATE results SET place = (SELECT coalesce(place, seq) FROM results WHERE " REPLACED_BY_NEW ")"
    "    WHERE seq = new.seq;"
    "  UPDATE results SET reanalysed = 1 WHERE " REPLACED_BY_NEW "; END;"
    "CREATE TRIGGER result_restores AFTER DELETE ON results WHEN NOT old.reanalysed BEGIN"
    "  UPDATE results SET reanalysed = 0 WHERE seq = (SELECT max(seq) FROM ("
    "    SELECT seq FROM results WHERE id = old.origin UNION ALL SELECT max(seq) FROM results"
    "    WHERE origin = coalesce(old.origin, old.id) AND reanalysed = 1)); END;"

    /* The results that were deleted on request, and not by retention. No row is ever removed. */
    "CREATE TABLE deletions ("
    "  number INTEGER PRIMARY KEY, id TEXT NOT NULL, deleted_at TEXT NOT NULL) STRICT;",
    /* clang-format on */
};

bool schema_check(sqlite3 *db, const char *path, long long *version, struct error *err)
{
    long long application = 0, objects = 0;
    if (!sql_run(db, rows_into_number(version), err, "PRAGMA user_version", "") ||
        !sql_run(db, rows_into_number(&application), err, "PRAGMA application_id", "") ||
        !sql_run(db, rows_into_number(&objects), err, "SELECT count(*) FROM sqlite_schema", ""))
        return error_prefix(err, "cannot read %s", path);
    if (*version < 0 || (application != APPLICATION_ID && (application || objects || *version)))
        return error_set(err, ERR_STORAGE_FAILURE,
                         "%s is not a flatd store; choose another state_dir", path);
    return *version <= (long long)COUNT_OF(migrations) ||
           error_set(err, ERR_STORAGE_FAILURE,
                     "%s is store version %lld, from a newer flatd; this one (%s) reads up to "
                     "version %zu",
                     path, *version, FLATD_VERSION, COUNT_OF(migrations));
}

bool schema_migrate(sqlite3 *db, struct error *err)
{
    long long version = 0;
    if (!sql_run(db, rows_into_number(&version), err, "PRAGMA user_version", ""))
        return false;
    for (; version < (long long)COUNT_OF(migrations); version++) {
        char finish[128];
        snprintf(finish, sizeof finish,
                 "PRAGMA application_id = %d; PRAGMA user_version = %lld; COMMIT", APPLICATION_ID,
                 version + 1);
        if (!sql_script(db, "BEGIN IMMEDIATE", err) || !sql_script(db, migrations[version], err) ||
            !sql_script(db, finish, err))
            return error_prefix(err, "cannot bring the store to version %lld", version + 1);
    }
    return true;
}
