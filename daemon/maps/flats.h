/* Finished calibrations: their files, and their flats as maps. */
#pragma once

#include "daemon/maps/loader.h"
#include "daemon/store/calibrations.h"
#include "proto/calibration/calibration.h"

struct stored_calibration {
    struct calibration_record record;
    struct calibration calibration;
};

/* Fails with not_found when there is none. */
bool calibration_find(struct loader *loader, const char *name, struct calibration_record *record,
                      struct error *err);

/* Refuses one that is queued, running or failed. */
bool calibration_check_done(const struct calibration_record *record, struct error *err);

/* By name, or by checksum when there is no name. NULL on failure. */
struct stored_calibration *stored_calibration_open(struct loader *loader, const char *name,
                                                   const char *checksum, struct error *err);
void stored_calibration_close(struct stored_calibration *stored); /* accepts NULL */

/* Checked against its checksum. NULL on failure. */
struct buffer *stored_calibration_file(struct loader *loader,
                                       const struct stored_calibration *stored, int number,
                                       struct error *err);

/*
 * Fills the patch with a flat: as seen facing it, or as the reference on the circle `mirrored_on`.
 */
bool stored_calibration_draw(struct loader *loader, const struct stored_calibration *stored,
                             const char *flat, const struct circle *mirrored_on,
                             const struct patch *map, struct error *err);

/* Commits a calibration's record. Its files must be in the incoming frame folder. */
bool calibration_commit(struct loader *loader, struct calibration_record *record,
                        struct error *err);

/* Moves the first so many of its files to where the database says they belong. */
void calibration_reconcile(struct loader *loader, const struct calibration_record *record,
                           int files);

bool calibration_remove(struct loader *loader, const char *name, struct error *err);
