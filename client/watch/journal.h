/* Which files a watcher has had measured: a line of JSON for each, synced before it goes on. */
#pragma once

#include "client/watch/folder.h"

struct journal {
    FILE *file;
    json_t *by_name;    /* [stamp, content] */
    json_t *by_content; /* the name that last had each content at each time */
    bool is_new;        /* no watch has begun with it */
};

/* Locks it against other watchers. Call journal_close afterwards, whatever happens. */
bool journal_open(struct journal *journal, const char *path, struct error *err);
bool journal_begin(struct journal *journal, struct error *err);
void journal_close(struct journal *journal);

/* Whether it is as it was when it was recorded, so that it need not even be read. */
bool journal_has_stamp(const struct journal *journal, const struct sighting *file);

/* Whether it has only been touched since, or has been renamed from a name that is gone. */
bool journal_has_content(const struct journal *journal, const struct folder *folder,
                         const struct sighting *file, const char *content);

bool journal_add(struct journal *journal, const struct sighting *file, const char *content,
                 struct error *err);
