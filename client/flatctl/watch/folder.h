/*
 * The files of a watched folder, and which of them are complete. It polls, since a network folder
 * sends no events.
 */
#pragma once

#include "proto/base/json.h"
#include "proto/formats/format.h"

#include <stdio.h>

enum { STAMP_SIZE = 80 };

struct watched_file {
    char *path;
    char *name;             /* below the folder, as one line of UTF-8: see name_escaped */
    char stamp[STAMP_SIZE]; /* when it was written, its size, and when it last changed in any way */
    double written_s;
    double steady_since_ms; /* on this host's clock, which the folder's need not agree with */
    double not_before_ms;   /* set by the watcher, and kept until the stamp changes */
    bool complained, maybe_unfinished; /* also the watcher's, and kept as long */

    /* A group of files counts as one, whose content is their bundle. See group.h. */
    struct watched_file *frames; /* by number; or NULL */
    size_t frame_count;
    long long number; /* of a frame */
};

struct folder {
    const char *path, *patterns;
    bool recursive, groups_frames;
    json_t *passed_over; /* the reason for each name that the last scan left out; or NULL, to keep
                            none */
    struct watched_file *files; /* by name */
    size_t count;
};

/* On failure the files stay as they were. */
bool folder_scan(struct folder *folder, struct error *err);
void folder_clear(struct folder *folder);

struct watched_file *folder_find(const struct folder *folder, const char *name);

/*
 * Fails with ERR_BUSY while it is open for writing, or if it is not as it was seen. On a local disk
 * it dates steady_since_ms back to the file's last change. The caller frees the bytes.
 */
uint8_t *watched_file_read(struct watched_file *file, size_t *size, struct error *err);
