/* Which files a watcher has had measured: a line of JSON for each, synced before it goes on. */
#pragma once

#include "client/flatctl/watch/folder.h"
#include "proto/formats/wholeness.h"

struct journal {
    FILE *file;
    json_t *by_name;    /* [stamp, content, receipt] */
    json_t *by_content; /* the name that last had each content at each time */
    json_t *usual_rows; /* of the longest table of each width */
    bool is_new;        /* no watch has begun with it */
};

/* Locks it against other watchers. Call journal_close afterwards, whatever happens. */
bool journal_open(struct journal *journal, const char *path, struct error *err);
bool journal_begin(struct journal *journal, struct error *err);
void journal_close(struct journal *journal);

/* Whether it is as it was when it was recorded, so that it need not even be read. */
bool journal_has_stamp(const struct journal *journal, const struct watched_file *file);

/*
 * Whether it has only been touched since, or has been renamed from a name that is gone. *receipt is
 * then that of its measurement, or NULL, and stays the journal's.
 */
bool journal_has_content(const struct journal *journal, const struct folder *folder,
                         const struct watched_file *file, const char *content, json_t **receipt);

/* The rows of the longest table of that width that has been measured, or 0. */
int journal_usual_rows(const struct journal *journal, int columns);

/* What the journal keeps of a content. `id` is NULL if no result is known. The caller owns it. NULL
 * when memory runs out. */
json_t *receipt_make(const char *id, struct bytes frame, struct appearance seen);

/* The id of a result that was measured from only the first part of the file's content, or NULL. */
const char *journal_outgrown(const struct journal *journal, const struct watched_file *file,
                             struct bytes frame);

/* The first of a group's frames whose content was in its last stack too, or NULL. */
const struct watched_file *journal_used_frame(const struct journal *journal,
                                              const struct watched_file *group,
                                              struct bytes bundle);

/* `receipt` may be NULL, and is borrowed. */
bool journal_add(struct journal *journal, const struct watched_file *file, const char *content,
                 json_t *receipt, struct error *err);

/* From now on, the file counts as never measured. */
bool journal_forget(struct journal *journal, const struct watched_file *file, struct error *err);
