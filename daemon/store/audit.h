/* Checks a state folder's files against its database. A daemon may be using the folder. */
#pragma once

#include "daemon/store/store.h"

struct audit {
    int frame_dirs[FRAME_DIR_COUNT];
    sqlite3 *db; /* read-only */
    long long version, frames, bad_files;

    /*
     * Optional. It gets each frame that exists, sound or not, and the frame folder that it belongs
     * in.
     */
    bool (*copy)(void *context, enum frame_dir frame_dir, const char *name, struct bytes content,
                 struct error *err);
    void *context;
};

/* Until audit_close, which must follow in any case, the daemon keeps the frames that it drops. */
bool audit_open(struct audit *audit, const char *folder, struct error *err);
void audit_close(struct audit *audit);

/*
 * Checks the frames, masks, profiles and bases that `db` lists, which may be a copy of the
 * folder's. It logs and counts each that is missing or has changed, and fails only if it cannot go
 * on.
 */
bool audit_contents(struct audit *audit, sqlite3 *db, struct error *err);

/* Checks the database, and then its contents as audit_contents does. Fails if anything is amiss. */
bool audit_folder(const char *folder, struct error *err);
