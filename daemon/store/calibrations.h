/* Calibrations in the database. Their files lie in the frame folders, as ID~NUMBER. */
#pragma once

#include "daemon/store/entries.h"

#define CALIBRATION_FILE_MARK '~'

/* Start zeroed, and release with calibration_record_clear. */
struct calibration_record {
    char name[RESOURCE_NAME_MAX + 1], id[ID_SIZE];
    char checksum[CHECKSUM_SIZE]; /* SHA-256 of the body, once it is done */
    int files;
    char *request; /* calibration_request_json; NULL for a copy from another node */
    char *body;    /* NULL while it is queued or running */

    /* For calibrations_put: what an unfinished one needs to go on after a restart. Borrowed. */
    const struct entry *inputs;
};

void calibration_record_clear(struct calibration_record *record);

void calibration_file_name(const struct calibration_record *record, int number, char name[ID_SIZE]);

/* Each leaves record->name empty when there is none. */
bool calibrations_find(struct store *store, const char *name, struct calibration_record *record,
                       struct error *err);
bool calibrations_find_checksum(struct store *store, const char *checksum,
                                struct calibration_record *record, struct error *err);

/* Their names, each ending in a newline; NULL for none. The caller frees it. */
bool calibrations_list_unfinished(struct store *store, char **names, struct error *err);

/* Leaves the checksum empty when no finished calibration has the name. */
bool calibrations_checksum(struct store *store, const char *name, char checksum[CHECKSUM_SIZE],
                           struct error *err);

/* The copy of an input measurement that calibrations_put stored. */
bool calibrations_input(struct store *store, const struct calibration_record *record, int number,
                        struct entry *entry, struct error *err);

/* An array of {"name", "status", "sha256"}, by name. NULL on failure. */
json_t *calibrations_list(struct store *store, struct error *err);

bool calibrations_want_file(struct store *store, const char *file, bool *wanted, struct error *err);

/* For struct change. The context is a struct calibration_record. */
bool calibrations_put(sqlite3 *db, void *record, struct error *err);
bool calibrations_delete(sqlite3 *db, void *record, struct error *err); /* unless it is in use */
