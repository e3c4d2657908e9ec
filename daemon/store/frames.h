/*
 * Uploads on disk, each in a file named by its measurement's id, and the files of calibrations. A
 * file lies in the incoming folder whenever a commit may be about to keep or drop it.
 * frames_reconcile then moves it to where the database says it belongs. After a crash that is done
 * for the whole folder, so a kept frame is never lost and an unwanted one never lingers.
 */
#pragma once

#include "daemon/base/pool.h"
#include "daemon/store/entries.h"
#include "optics/base/hashing.h"

/* XXH3-128, in hexadecimal. */
void frame_checksum(struct bytes upload, char checksum[CHECKSUM_SIZE]);
void frame_checksum_text(XXH128_hash_t hash, char checksum[CHECKSUM_SIZE]);

/* Writes the upload to the incoming folder, and syncs it. */
bool frames_write(struct store *store, const char *id, struct bytes upload, struct error *err);

/* Puts another file in the place of a stored job's. */
bool frames_replace(struct store *store, struct entry *job, struct bytes upload, struct error *err);

/* Gives a kept frame a second name in the incoming folder, which frames_sync makes durable. */
bool frames_link(struct store *store, const char *id, const char *name);
bool frames_sync(struct store *store, struct error *err);

/* Takes a kept frame back to the incoming folder, before a change that may drop it. */
void frames_stage(struct store *store, const char *id);

/* Moves an incoming file to the kept frames or the trash. The caller holds the retention lock. */
void frames_reconcile(struct store *store, const char *id);

/* Only while nothing else uses the store. */
void frames_reconcile_all(struct store *store);

/* Frees the space of dropped frames, unless a backup, a commit in doubt or a repair may still want
 * them. */
void frames_empty_trash(struct store *store);

/* Opens the file in whichever frame folder it lies; or gives -1. */
int frames_open(const int frame_dirs[FRAME_DIR_COUNT], const char *id);

/* 0 when it cannot be opened. */
size_t frames_size(struct store *store, const char *id);

/* Checked against its checksum, unless that is empty. NULL on failure. */
struct buffer *frames_read(struct store *store, const char *id, const char *checksum,
                           struct pool *pool, struct error *err);
