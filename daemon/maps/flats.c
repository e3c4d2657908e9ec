#include "daemon/maps/flats.h"

#include "daemon/store/frames.h"
#include "proto/formats/npy.h"

#include <stdlib.h>

bool calibration_find(struct loader *loader, const char *name, struct calibration_record *record,
                      struct error *err)
{
    return calibrations_find(loader->archive->store, name, record, err) &&
           (*record->name ||
            error_set(
                err, ERR_NOT_FOUND,
                "this node has no calibration \"%.70s\"; make it with flatctl absolute solve, "
                "or bring it with flatctl copy",
                name));
}

bool calibration_check_done(const struct calibration_record *record, struct error *err)
{
    if (!record->body)
        return error_set(err, ERR_NOT_FINISHED, "%s has not finished; poll it until it has",
                         record->name);
    return *record->checksum || body_check_done(record->name, record->body, err);
}

struct stored_calibration *stored_calibration_open(struct loader *loader, const char *name,
                                                   const char *checksum, struct error *err)
{
    struct stored_calibration *stored = alloc_zeroed(sizeof *stored, err);
    if (!stored)
        return NULL;
    struct calibration_record *record = &stored->record;
    bool found = name ? calibration_find(loader, name, record, err)
                      : calibrations_find_checksum(loader->archive->store, checksum, record, err) &&
                            (*record->name ||
                             error_set(err, ERR_FRAME_GONE,
                                       "the calibration that this measurement used has since been "
                                       "deleted"));
    if (found && calibration_check_done(record, err) &&
        calibration_read(text_bytes(record->body), &stored->calibration, err))
        return stored;
    stored_calibration_close(stored);
    return NULL;
}

void stored_calibration_close(struct stored_calibration *stored)
{
    if (stored)
        calibration_record_clear(&stored->record);
    free(stored);
}

struct buffer *stored_calibration_file(struct loader *loader,
                                       const struct stored_calibration *stored, int number,
                                       struct error *err)
{
    char name[ID_SIZE];
    calibration_file_name(&stored->record, number, name);
    return frames_read(loader->archive->store, name, stored->calibration.checksums[number],
                       loader->pool, err);
}

static bool refuse_flat(const struct calibration *calibration, const char *flat, struct error *err)
{
    char names[SET_MAX_FLATS * (FLAT_NAME_MAX + 2)];
    for (int i = 0, used = 0; i < calibration->flat_names.count; i++)
        used += snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "",
                         calibration->flat_names.names[i]);
    return error_set(err, ERR_NOT_FOUND, "%s has no flat \"%.40s\"; it has %s", calibration->name,
                     flat, names);
}

bool stored_calibration_draw(struct loader *loader, const struct stored_calibration *stored,
                             const char *flat, const struct circle *mirrored_on,
                             const struct patch *map, struct error *err)
{
    const struct calibration *calibration = &stored->calibration;
    int index = flat_names_find(&calibration->flat_names, flat);
    if (index < 0)
        return refuse_flat(calibration, flat, err);
    struct figure figure = calibration_figure(calibration, index);
    struct buffer *file = NULL;
    if (calibration->files > calibration->maps) {
        if (!(file = stored_calibration_file(loader, stored, calibration->maps + index, err)))
            return false;
        figure.detail.pixels = (float *)(file->data + NPY_HEADER_SIZE);
    }
    struct lane_task task = system_task(loader->compute);
    if (!file || file->size == detail_file_size(&calibration->circle) ||
        error_set(err, ERR_DAMAGED_FRAME, "the flat's file does not fit its circle"))
        while (lane_task_next(&task, err))
            task.ok = figure_draw(task.ws, &figure, mirrored_on, map, err);
    buffer_release(file);
    return task.ok;
}

bool calibration_commit(struct loader *loader, struct calibration_record *record, struct error *err)
{
    return store_write(loader->archive->store, (struct change){calibrations_put, NULL, record},
                       err);
}

static void each_file(struct store *store, const struct calibration_record *record, int files,
                      void (*act)(struct store *, const char *))
{
    for (int i = 0; i < files; i++) {
        char name[ID_SIZE];
        calibration_file_name(record, i, name);
        act(store, name);
    }
}

void calibration_reconcile(struct loader *loader, const struct calibration_record *record,
                           int files)
{
    pthread_mutex_lock(&loader->archive->store->retention_lock);
    each_file(loader->archive->store, record, files, frames_reconcile);
    pthread_mutex_unlock(&loader->archive->store->retention_lock);
}

bool calibration_remove(struct loader *loader, const char *name, struct error *err)
{
    struct store *store = loader->archive->store;
    struct calibration_record record = {0};

    pthread_mutex_lock(&store->retention_lock);
    bool ok = calibration_find(loader, name, &record, err);
    if (ok) {
        each_file(store, &record, record.files, frames_stage);
        ok =
            store_write_on_reserve(store, (struct change){calibrations_delete, NULL, &record}, err);
        each_file(store, &record, record.files, frames_reconcile);
    }
    pthread_mutex_unlock(&store->retention_lock);

    calibration_record_clear(&record);
    return ok;
}
