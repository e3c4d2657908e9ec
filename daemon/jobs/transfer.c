#include "daemon/jobs/transfer.h"

#include "daemon/base/digest.h"
#include "daemon/base/ids.h"
#include "daemon/maps/flats.h"
#include "daemon/store/frames.h"
#include "proto/formats/bundle.h"

#include <stdlib.h>
#include <string.h>

#define SIGNATURE "FLATDCA1"
enum { MOST_PARTS = 1 + CALIBRATION_MAX_FILES };

static struct buffer *bundle_up(struct loader *loader, const struct stored_calibration *stored,
                                struct error *err)
{
    const struct calibration_record *record = &stored->record;
    int count = 1 + stored->calibration.files;
    struct bytes parts[MOST_PARTS] = {text_bytes(record->body)};
    uint8_t *places[MOST_PARTS];
    size_t largest = 0;
    for (int i = 1; i < count; i++) {
        char name[ID_SIZE];
        calibration_file_name(record, i - 1, name);
        parts[i].size = frames_size(loader->archive->store, name);
        largest = parts[i].size > largest ? parts[i].size : largest;
    }
    size_t size = bundle_size(parts, count);
    struct buffer *bundle = pool_take_beside(loader->pool, size, pool_cost(largest), err);
    if (!bundle)
        return NULL;
    bundle_lay_out(SIGNATURE, parts, count, bundle->data, places);
    memcpy(places[0], parts[0].data, parts[0].size);
    for (int i = 1; i < count; i++) {
        struct buffer *file = stored_calibration_file(loader, stored, i - 1, err);
        bool ok = file && (file->size == parts[i].size ||
                           error_set(err, ERR_STORAGE_FAILURE, "a file changed while it was read"));
        if (ok)
            memcpy(places[i], file->data, file->size);
        buffer_release(file);
        if (!ok) {
            buffer_release(bundle);
            return NULL;
        }
    }
    return bundle;
}

struct buffer *calibration_export(struct loader *loader, const char *name,
                                  char checksum[CHECKSUM_SIZE], struct error *err)
{
    struct stored_calibration *stored = stored_calibration_open(loader, name, NULL, err);
    struct buffer *bundle = stored ? bundle_up(loader, stored, err) : NULL;
    if (bundle)
        memcpy(checksum, stored->record.checksum, CHECKSUM_SIZE);
    stored_calibration_close(stored);
    return bundle;
}

static bool check_parts(const struct calibration *calibration, const char *name,
                        const struct bytes *files, int count, struct error *err)
{
    if (strcmp(calibration->name, name) != 0)
        return error_set(err, ERR_BAD_REQUEST, "this is calibration %s, and it keeps its name",
                         calibration->name);
    bool whole = count == calibration->files;
    for (int i = 0; whole && i < count; i++) {
        char checksum[CHECKSUM_SIZE];
        frame_checksum(files[i], checksum);
        whole = strcmp(checksum, calibration->checksums[i]) == 0 &&
                (i < calibration->maps || files[i].size == detail_file_size(&calibration->circle));
    }
    return whole ||
           error_set(err, ERR_DAMAGED_FRAME, "the calibration's files are not those that it lists");
}

static bool store_new(struct loader *loader, struct calibration_record *record,
                      const struct bytes *files, struct error *err)
{
    if (!id_make("calibration", record->id, err))
        return false;
    bool ok = true;
    for (int i = 0; ok && i < record->files; i++) {
        char name[ID_SIZE];
        calibration_file_name(record, i, name);
        ok = frames_write(loader->archive->store, name, files[i], err);
    }
    ok = ok && calibration_commit(loader, record, err);
    calibration_reconcile(loader, record, record->files);
    return ok;
}

static bool store_once(struct loader *loader, struct calibration_record *record,
                       const struct bytes *files, struct preconditions preconditions,
                       struct error *err)
{
    struct calibration_record first = {0};
    struct key_lock lock = {0};
    key_lock_take(loader->locks, &lock, LOCK_CALIBRATION_NAME, record->name);
    bool ok = calibrations_find(loader->archive->store, record->name, &first, err) &&
              preconditions_check(preconditions, record->name, *first.name ? first.checksum : NULL,
                                  err) &&
              (!*first.name ? store_new(loader, record, files, err)
                            : strcmp(first.checksum, record->checksum) == 0 ||
                                  error_set(err, ERR_NAME_TAKEN,
                                            "another %s exists, and a calibration never changes",
                                            record->name));
    key_lock_release(&lock);
    calibration_record_clear(&first);
    return ok;
}

bool calibration_import(struct loader *loader, const char *name, struct bytes file,
                        struct preconditions preconditions, char checksum[CHECKSUM_SIZE],
                        struct error *err)
{
    struct bytes parts[MOST_PARTS];
    int count = MOST_PARTS;
    struct stored_calibration *stored = calloc(1, sizeof *stored);
    if (!stored)
        return error_no_memory(err);
    struct calibration_record *record = &stored->record;
    bool ok = bundle_open(SIGNATURE, file, parts, &count, err) &&
              calibration_read(parts[0], &stored->calibration, err) &&
              check_parts(&stored->calibration, name, parts + 1, count - 1, err) &&
              digest_text(parts[0], record->checksum, err) &&
              ((record->body = strndup((const char *)parts[0].data, parts[0].size)) ||
               error_no_memory(err));
    memcpy(record->name, stored->calibration.name, sizeof record->name);
    memcpy(checksum, record->checksum, CHECKSUM_SIZE);
    record->files = count - 1;
    ok = ok && store_once(loader, record, parts + 1, preconditions, err);
    stored_calibration_close(stored);
    return ok;
}
