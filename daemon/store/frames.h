/*
 * Uploads on disk, each in a file named by its measurement's id, and the files of calibrations.
 *
 * A file lies on the incoming shelf whenever the database may be about to change its mind about it.
 * frames_reconcile then moves it to where the database says it belongs. After a crash the same is
 * done for the whole shelf, so a kept frame is never lost and an unwanted one never lingers.
 */
#pragma once

#include "daemon/base/pool.h"
#include "daemon/store/entries.h"

/* XXH3-128, in hexadecimal. */
void frame_checksum(struct bytes upload, char checksum[CHECKSUM_SIZE]);

/* Durably, to the incoming shelf. */
bool frames_write(struct store *store, const char *id, struct bytes upload, struct error *err);

/* Gives a kept frame a second name on the incoming shelf, which frames_sync makes durable. */
bool frames_link(struct store *store, const char *id, const char *name);
bool frames_sync(struct store *store, struct error *err);

/* Takes a kept frame back to the incoming shelf, before a change that may drop it. */
void frames_stage(struct store *store, const char *id);

/* The caller holds the store's custody. */
void frames_reconcile(struct store *store, const char *id);

/* Only while nothing else uses the store. */
void frames_reconcile_all(struct store *store);

/* Frees the space of dropped frames, unless a backup, a commit in doubt or a repair may still want
 * them. */
void frames_empty_trash(struct store *store);

/* The file, on whichever of the shelves it lies, or -1. */
int frames_open(const int frame_dirs[FRAME_DIR_COUNT], const char *id);

/* 0 when it cannot be opened. */
size_t frames_size(struct store *store, const char *id);

/* Checked against its checksum. NULL on failure. */
struct buffer *frames_read(struct store *store, const char *id, const char *checksum,
                           struct pool *pool, struct error *err);
