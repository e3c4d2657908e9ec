#include "daemon/store/archive.h"

#include "daemon/store/frames.h"
#include "daemon/store/history.h"

#include "daemon/base/progress.h"
#include <stdlib.h>
#include <string.h>

bool archive_find(struct archive *archive, const char *id, struct entry *entry, struct error *err)
{
    return result_cache_find(archive->results, id, entry, err) &&
           (*entry->id || entries_find(archive->store, id, NULL, entry, err)) &&
           (*entry->id || error_set(err, ERR_NOT_FOUND, "node %s has no measurement \"%.90s\"",
                                    archive->node, id));
}

bool archive_find_finished(struct archive *archive, const char *id, struct entry *entry,
                           struct error *err)
{
    if (!archive_find(archive, id, entry, err))
        return false;
    result_cache_await(archive->results, entry->seq);
    return entry->body ||
           error_set(err, ERR_NOT_FINISHED, "%s has not finished; poll it until it has", entry->id);
}

bool archive_check_done(const struct entry *entry, struct error *err)
{
    return body_check_done(entry->id, entry->body, err);
}

bool body_check_done(const char *name, const char *text, struct error *err)
{
    json_t *body = json_parse_own(text);
    const char *code = NULL, *detail = "";
    json_unpack(body, "{s{ss ss}}", "error", "code", &code, "detail", &detail);
    enum error_code cause = ERR_JOB_FAILED;
    for (int i = 0; code && i < ERROR_CODE_COUNT; i++)
        if (strcmp(code, error_codes[i].code) == 0 && error_codes[i].status < 429)
            cause = i;
    bool ok = !body ? error_no_memory(err)
                    : !code || error_set(err, cause, "%s failed: %s", name, detail);
    json_decref(body);
    return ok;
}

bool archive_find_key(struct archive *archive, const char *key, struct entry *entry,
                      struct error *err)
{
    return result_cache_find_unstored(archive->results, key, entry, err) &&
           (*entry->id || entries_find(archive->store, NULL, key, entry, err));
}

static bool copy_entry(const struct entry *entry, void *copy, struct error *err)
{
    return entry_copy(copy, entry, err);
}

/* The result cache drops its oldest first, so a match in it is newer than any only in the store. */
bool archive_latest(struct archive *archive, const char *source, struct entry *entry,
                    struct error *err)
{
    struct history_query query = {HISTORY_UNBOUNDED, .limit = 1};
    snprintf(query.labels[LABEL_SOURCE], sizeof query.labels[LABEL_SOURCE], "%s", source);
    return result_cache_latest(archive->results, source, entry, err) &&
           (*entry->id || history_page(archive->store, &query, copy_entry, entry, err)) &&
           (*entry->id || error_set(err, ERR_NOT_FOUND,
                                    "there is no measurement%s%s; POST a frame to /v1/measurements",
                                    *source ? " from " : "", source));
}

const char *archive_frame_state(struct archive *archive, const struct entry *entry)
{
    result_cache_await(archive->results, entry->seq);
    return entry->frame_kept                                     ? "disk"
           : result_cache_has_frame(archive->results, entry->id) ? "memory"
                                                                 : "gone";
}

char *archive_document(struct archive *archive, const struct entry *entry)
{
    if (entry->body)
        return result_document(entry->id, entry->seq, archive_frame_state(archive, entry),
                               entry->body);
    struct measure_options options;
    int step = 0, total = 0;
    progress_of(entry->id, &step, &total);
    const char *status =
        step > 0 || lanes_running(archive->lanes, entry->id) ? "running" : "queued";
    char *body = entry_options_as_given(entry, &options, &(struct error){0})
                     ? unfinished_body(status, &options, &entry->provenance, step, total)
                     : NULL;
    char *document = body ? result_document(entry->id, 0, "disk", body) : NULL;
    free(body);
    return document;
}

static bool refuse_gone(const struct entry *entry, struct error *err)
{
    return error_set(err, ERR_FRAME_GONE,
                     "the frame of %s is no longer held; measure with keep=frame to have it stay",
                     entry->id);
}

bool archive_check_frame(struct archive *archive, const struct entry *entry, struct error *err)
{
    return entry->frame_kept || result_cache_has_frame(archive->results, entry->id) ||
           refuse_gone(entry, err);
}

struct buffer *archive_frame(struct archive *archive, const struct entry *entry, struct error *err)
{
    struct buffer *upload = result_cache_frame(archive->results, entry->id);
    if (upload || entry->frame_kept)
        return upload ? upload
                      : frames_read(archive->store, entry->id, entry->checksum, archive->pool, err);
    refuse_gone(entry, err);
    return NULL;
}

struct addition {
    struct archive *archive;
    struct entry *entry;
    struct cached_result *cached;
    struct buffer *upload;
    struct result_extras extras;
};

static bool insert(sqlite3 *db, void *context, struct error *err)
{
    const struct addition *addition = context;
    return entries_add_result(db, addition->entry, addition->extras.readings, err) &&
           (addition->extras.small_map.size == 0 ||
            entries_add_small_map(db, addition->entry->seq, addition->extras.small_map, err));
}

static void announce(void *context)
{
    struct addition *addition = context;
    struct archive *archive = addition->archive;
    result_cache_add(archive->results, addition->cached, addition->entry->seq, addition->upload);
    addition->cached = NULL;
    if (!addition->entry->draft)
        archive->announce(archive->context, addition->entry);
}

bool archive_add(struct archive *archive, struct entry *entry, struct buffer *upload,
                 struct result_extras extras, bool durable, struct error *err)
{
    struct addition addition = {archive, entry, cached_result_new(entry), upload, extras};
    if (!addition.cached)
        return error_no_memory(err);
    if (!durable) {
        announce(&addition);
        return true;
    }
    bool ok = store_write(archive->store, (struct change){insert, announce, &addition}, err);
    cached_result_free(addition.cached);
    return ok;
}

/* Records in the store and the result cache whether, and how, the entry's frame is kept. */
static bool record_frame(struct archive *archive, struct entry *entry, struct error *err)
{
    bool ok = store_write(archive->store, (struct change){entries_set_frame, NULL, entry}, err);
    if (ok)
        result_cache_set_frame(archive->results, entry);
    return ok;
}

static bool write_frame(struct archive *archive, struct entry *entry, struct buffer *upload,
                        struct error *err)
{
    frame_checksum(buffer_bytes(upload), entry->checksum);
    entry->frame_kept = true;
    entry->draft = false;
    bool ok =
        frames_write(archive->store, entry->id, buffer_bytes(upload), err) &&
        (entry->seq == 0 ? archive_add(archive, entry, upload, (struct result_extras){0}, true, err)
                         : record_frame(archive, entry, err));
    frames_reconcile(archive->store, entry->id);
    return ok;
}

/* `copy` may be NULL. */
static bool keep_frame(struct archive *archive, struct entry *entry, struct buffer *copy,
                       struct error *err)
{
    if (entry->auto_bytes > 0) {
        entry->auto_bytes = 0;
        return record_frame(archive, entry, err);
    }
    if (entry->frame_kept)
        return true;
    struct buffer *upload = copy ? buffer_hold(copy) : archive_frame(archive, entry, err);
    bool ok = upload && write_frame(archive, entry, upload, err);
    buffer_release(upload);
    return ok;
}

bool archive_keep(struct archive *archive, const char *id, struct entry *entry, struct error *err)
{
    return archive_keep_copy(archive, id, NULL, entry, err);
}

bool archive_keep_copy(struct archive *archive, const char *id, struct buffer *copy,
                       struct entry *entry, struct error *err)
{
    struct entry subtracted = {0};
    entry_clear(entry);
    pthread_mutex_lock(&archive->store->retention_lock);
    bool ok = archive_find_finished(archive, id, entry, err) &&
              (copy || archive_check_frame(archive, entry, err)) &&
              (!*entry->provenance.subtracted ||
               (archive_find_finished(archive, entry->provenance.subtracted, &subtracted, err) &&
                keep_frame(archive, &subtracted, NULL, err))) &&
              keep_frame(archive, entry, copy, err);
    pthread_mutex_unlock(&archive->store->retention_lock);
    entry_clear(&subtracted);
    return ok;
}

struct removal {
    struct entry *entries;
    int count;
    enum removal_kind kind;
};

static bool remove_rows(sqlite3 *db, void *context, struct error *err)
{
    const struct removal *removal = context;
    for (struct entry *entry = removal->entries; entry < removal->entries + removal->count;
         entry++) {
        entry->frame_kept = false;
        entry->auto_bytes = 0;
        if (removal->kind == REMOVE_ON_REQUEST && !entries_note_deletion(db, entry->id, err))
            return false;
        if (!(removal->kind == REMOVE_FRAMES ? entries_set_frame : entries_delete)(db, entry, err))
            return false;
    }
    return true;
}

bool archive_remove(struct archive *archive, struct entry *entries, int count,
                    enum removal_kind kind, struct error *err)
{
    for (int i = 0; i < count; i++)
        frames_stage(archive->store, entries[i].id);
    struct removal removal = {entries, count, kind};
    bool ok =
        store_write_on_reserve(archive->store, (struct change){remove_rows, NULL, &removal}, err);
    for (int i = 0; i < count; i++) {
        if (ok && kind == REMOVE_FRAMES)
            result_cache_set_frame(archive->results, &entries[i]);
        else if (ok)
            result_cache_forget(archive->results, entries[i].id);
        frames_reconcile(archive->store, entries[i].id);
    }
    archive->announce(archive->context, NULL); /* another may now be the latest */
    return ok;
}
