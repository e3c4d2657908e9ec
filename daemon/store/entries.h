/* Measurements in the database: finished ones as results, and acknowledged ones as jobs. */
#pragma once

#include "daemon/store/store.h"

/* Start zeroed, and release with entry_clear. Text is empty where it does not apply. */
struct entry {
    char id[ID_SIZE];
    long long seq; /* 0 for a job, and with keep=none */
    char labels[LABEL_COUNT][LABEL_MAX + 1], key[LABEL_MAX + 1];
    char checksum[CHECKSUM_SIZE]; /* of the upload, once it has a key or anything is on disk */
    struct provenance provenance;
    bool frame_kept;
    long long auto_bytes; /* the kept frame's size while keep=auto's budget may take it, else 0 */
    bool draft;           /* it is not announced, unless it comes to be kept */
    const char *verdict;  /* of verdict_names, or NULL; it is written, and not read back */
    char *request;        /* JSON: the options as given, over their profile */
    char *body;           /* the text of result_body_json; NULL for a job */
};

void entry_clear(struct entry *entry);
bool entry_copy(struct entry *to, const struct entry *from, struct error *err);

/* Adds the options that the entry was asked for with. */
bool entry_settings(const struct entry *entry, struct settings *settings, struct error *err);

/* The options to measure its frame with: a job's request, or what a finished result recorded. */
bool entry_options(const struct entry *entry, struct measure_options *options, struct error *err);

/* The options as requested, to show or compare. They need not be allowed together. */
bool entry_options_as_given(const struct entry *entry, struct measure_options *options,
                            struct error *err);

/* By id, or by key when there is no id. Leaves entry->id empty when there is none. */
bool entries_find(struct store *store, const char *id, const char *key, struct entry *entry,
                  struct error *err);

/* The highest seq that has ever been given. */
bool entries_last_seq(struct store *store, long long *seq, struct error *err);

/*
 * The jobs' ids in order of arrival, each ending in a newline; NULL for none. The caller frees it.
 */
bool entries_list_jobs(struct store *store, char **ids, struct error *err);

/* The next deletions after this number, as a JSON array. The caller frees it. */
bool entries_list_deletions(struct store *store, long long after, char **list, struct error *err);

/* Refuses a measurement without which another's map could not be drawn again. */
bool entries_check_unneeded(struct store *store, const char *id, struct error *err);

/* The sum of every result's auto_bytes. */
bool entries_auto_bytes(struct store *store, long long *bytes, struct error *err);

/* Gives one row of one blob, or none. */
bool entries_read_small_map(struct store *store, long long seq, struct rows rows,
                            struct error *err);

/* For struct change. The context is a struct entry. */
bool entries_add_job(sqlite3 *db, void *entry, struct error *err);
bool entries_set_frame(sqlite3 *db, void *entry, struct error *err);
bool entries_delete(sqlite3 *db, void *entry, struct error *err);
bool entries_forget_checksum(sqlite3 *db, void *entry, struct error *err); /* of a job */

/* Ends its job, and sets its seq. `readings` are from readings_pack, or empty. */
bool entries_add_result(sqlite3 *db, struct entry *entry, struct bytes readings, struct error *err);

/* Call it before entries_delete. It notes nothing for a job, or a result that is not stored. */
bool entries_note_deletion(sqlite3 *db, const char *id, struct error *err);

/* Keeps a measurement and its frame until a job has ended. The numbers count from 1. */
bool entries_need_map(sqlite3 *db, const char *job, int number, const char *id, struct error *err);

/* A small map is deleted along with its result. */
bool entries_add_small_map(sqlite3 *db, long long seq, struct bytes map, struct error *err);

/* Keeps a copy for an unfinished calibration. */
bool entries_add_input(sqlite3 *db, const struct entry *entry, const char *owner, int number,
                       struct error *err);

/* For other queries. The links of a result or a job have its id as their owner, at position 0. */
#define NEEDS(target) "SELECT owner FROM links WHERE needed AND target = " target
#define LABEL_COLUMNS "source, part, lot, operator, drawing"
#define LABEL_VALUES(labels) (labels)[0], (labels)[1], (labels)[2], (labels)[3], (labels)[4]
_Static_assert(LABEL_COUNT == 5, "each label has a column and a value");
#define ENTRY_COLUMNS "id, received_ms, key, checksum, request, " LABEL_COLUMNS
#define LINKS_OF(owner, position)                                                                  \
    "(SELECT group_concat(role || ' ' || target, ' ') FROM links AS link WHERE link.owner "        \
    "= " owner " AND position = " position ")"
#define RESULT_COLUMNS ENTRY_COLUMNS ", " LINKS_OF("id", "0") ", frame_kept, body, seq, auto_bytes"
bool entry_from_row(sqlite3_stmt *row, void *entry, struct error *err);
