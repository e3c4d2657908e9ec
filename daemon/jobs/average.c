/* One map is in memory at a time. To reject whole maps, they are read several times. */
#include "daemon/jobs/average.h"

#include "daemon/maps/input_map.h"
#include "daemon/store/archive.h"
#include "daemon/store/frames.h"
#include "optics/combine/average.h"
#include "proto/formats/average.h"

#include <stdlib.h>
#include <string.h>

/* Maps that agree this well are alike, however well the others agree. */
#define ALIKE_NM 1e-3

struct averaging {
    struct service *service;
    json_t *ids;
    json_t *references; /* the SHA-256 of each that corrected a map, by name */
    json_t *frames;     /* as keys, what the maps so far were made from */
    int count;
    bool rejected[AVERAGE_MAX_MAPS];
    struct source first;
    struct average average;
    struct patch map;
    double base_nm; /* of that map */
    struct warnings warnings;
    struct warnings inherited; /* from the maps that have been read since the mean was started */
};

static const char *id_at(const struct averaging *averaging, int index)
{
    return json_string_value(json_array_get(averaging->ids, index));
}

static bool blame(const struct averaging *averaging, int index, struct error *err)
{
    return error_set(err, err->code, "measurement %d (%.80s): %s", index + 1,
                     id_at(averaging, index), err->message);
}

static bool note_frame(struct averaging *averaging, int index, const char *key, struct error *err)
{
    if (json_object_get(averaging->frames, key) &&
        !*averaging->warnings.message[WARN_MAPS_REPEATED])
        warning_add(
            &averaging->warnings, WARN_MAPS_REPEATED,
            "measurement %d shares a frame with an earlier one, so the scatter is understated",
            index + 1);
    return json_object_set_new(averaging->frames, key, json_true()) == 0 || error_no_memory(err);
}

static bool note_origins(struct averaging *averaging, int index, struct entry *entry,
                         struct error *err)
{
    if (!*entry->checksum) {
        struct buffer *upload = archive_frame(averaging->service, entry, err);
        if (!upload)
            return false;
        frame_checksum(buffer_bytes(upload), entry->checksum);
        buffer_release(upload);
    }
    json_t *body = json_parse_own(entry->body), *average = json_object_get(body, "average"), *id;
    const char *name, *checksum;
    size_t i;
    bool ok = (body || error_no_memory(err)) && note_frame(averaging, index, entry->id, err) &&
              note_frame(averaging, index, entry->checksum, err);
    json_array_foreach (json_object_get(average, "ids"), i, id)
        ok =
            ok && (!json_is_string(id) || note_frame(averaging, index, json_string_value(id), err));
    if (json_unpack(body, "{s{s{ss ss}}}", "resources", "reference", "name", &name, "sha256",
                    &checksum) == 0)
        averaging->references =
            json_merge(averaging->references, json_pack("{ss}", name, checksum));
    if (json_is_object(json_object_get(average, "references")))
        averaging->references =
            json_merge(averaging->references, json_incref(json_object_get(average, "references")));
    json_decref(body);
    return ok;
}

static bool check_one(struct averaging *averaging, int index, struct error *err)
{
    for (int i = 0; i < index; i++)
        if (strcmp(id_at(averaging, i), id_at(averaging, index)) == 0)
            return error_set(err, ERR_BAD_REQUEST,
                             "it is also measurement %d, and would understate the scatter", i + 1);
    struct entry entry = {0};
    struct source source;
    bool ok = source_find(averaging->service, id_at(averaging, index), &entry, err) &&
              source_describe(&entry, index ? &source : &averaging->first, err) &&
              (index == 0 || sources_match(&averaging->first, &source, err)) &&
              note_origins(averaging, index, &entry, err);
    entry_clear(&entry);
    return ok;
}

static bool check_all(struct averaging *averaging, struct error *err)
{
    bool strings = averaging->count > 0;
    for (int i = 0; i < averaging->count; i++)
        strings = strings && id_at(averaging, i);
    if (!strings)
        return error_set(err, ERR_BAD_REQUEST, "ids must be a list of one or more measurement ids");
    if (averaging->count > AVERAGE_MAX_MAPS)
        return error_set(err, ERR_TOO_LARGE,
                         "there are %d ids; the limit is %d, so average averages", averaging->count,
                         AVERAGE_MAX_MAPS);
    for (int i = 0; i < averaging->count; i++)
        if (!check_one(averaging, i, err))
            return blame(averaging, i, err);
    return true;
}

static bool read_map(struct averaging *averaging, int index, struct error *err)
{
    struct entry entry = {0};
    bool ok = source_find(averaging->service, id_at(averaging, index), &entry, err) &&
              source_heights(averaging->service, &entry, &averaging->map, &averaging->base_nm,
                             &averaging->inherited, err);
    entry_clear(&entry);
    return ok;
}

/* Afresh, of the maps that are not rejected. */
static bool take_mean(struct averaging *averaging, float *memory, struct error *err)
{
    average_start(&averaging->average, averaging->map.window, averaging->first.footprint.circle,
                  memory);
    averaging->inherited = (struct warnings){0};
    for (int i = 0; i < averaging->count; i++)
        if (!averaging->rejected[i] &&
            !(read_map(averaging, i, err) &&
              average_add(&averaging->average, &averaging->map, averaging->base_nm, err)))
            return blame(averaging, i, err);
    return true;
}

static bool take_distances(struct averaging *averaging, double *distances_nm, struct error *err)
{
    for (int i = 0; i < averaging->count; i++)
        if (!read_map(averaging, i, err) ||
            !average_distance(&averaging->average, &averaging->map, &distances_nm[i], err))
            return blame(averaging, i, err);
    return true;
}

/*
 * Outliers drag the mean and widen the scatter, and so hide each other. Each map is therefore held
 * against the majority that lies nearest the mean.
 */
static bool find_outliers(struct averaging *averaging, float *memory, double sigmas,
                          struct error *err)
{
    double distances_nm[AVERAGE_MAX_MAPS] = {0};
    int count = averaging->count, majority = count / 2 + 1;
    if (!take_mean(averaging, memory, err) || !take_distances(averaging, distances_nm, err))
        return false;
    for (int i = 0; i < count; i++) {
        int nearer = 0;
        for (int j = 0; j < count; j++)
            nearer += distances_nm[j] < distances_nm[i];
        averaging->rejected[i] = nearer >= majority;
    }
    if (!take_mean(averaging, memory, err) || !take_distances(averaging, distances_nm, err))
        return false;
    double expected_nm = average_repeatability(&averaging->average) * sqrt(1 + 1.0 / majority);
    for (int i = 0; i < count; i++)
        averaging->rejected[i] &= distances_nm[i] > fmax(sigmas * expected_nm, ALIKE_NM);
    return true;
}

static bool accumulate(struct averaging *averaging, float *memory, double sigmas, struct error *err)
{
    return (isnan(sigmas) || averaging->count < LEAST_TO_REJECT ||
            find_outliers(averaging, memory, sigmas, err)) &&
           take_mean(averaging, memory, err);
}

static json_t *ids_where(const struct averaging *averaging, bool rejected)
{
    json_t *list = json_array();
    for (int i = 0; i < averaging->count; i++)
        if (averaging->rejected[i] == rejected)
            list = json_append(list, json_string(id_at(averaging, i)));
    return list;
}

static struct buffer *write_frame(struct averaging *averaging, double sigmas, struct error *err)
{
    struct average *average = &averaging->average;
    const struct source *first = &averaging->first;
    struct average_stats figures = average_finish(average, sigmas);
    warnings_merge(&averaging->warnings, &averaging->inherited);
    if (average->maps < averaging->count)
        warning_add(&averaging->warnings, WARN_OUTLIERS_REJECTED,
                    "%d of the %d maps lay more than %g repeatabilities from the others, and were "
                    "left out",
                    averaging->count - average->maps, averaging->count, sigmas);
    /* clang-format off */
    json_t *summary = json_pack("{so so so so so sI sO so}",
        "ids", ids_where(averaging, false),
        "repeatability_nm", json_finite(figures.repeatability_nm),
        "noise_nm", json_finite(figures.noise_nm),
        "reject_sigma", json_finite(sigmas),
        "rejected_ids", ids_where(averaging, true),
        "rejected_pixels", (json_int_t)figures.rejected_pixels,
        "references", averaging->references,
        "treatment", treatment_json(&first->treatment));
    /* clang-format on */
    char *notes = average_notes_text(
        &(struct average_notes){summary, first->footprint.grid, first->wavelength_nm,
                                figures.level_nm, &figures.scatter, &averaging->warnings});
    json_decref(summary);
    struct buffer *file =
        notes || error_no_memory(err)
            ? pool_take(averaging->service->pool, average_file_size(notes, &average->mean), err)
            : NULL;
    if (file)
        average_file_write(notes, &average->mean, average->squares, file->data);
    free(notes);
    return file;
}

static struct buffer *make_frame(struct averaging *averaging, double sigmas, struct error *err)
{
    struct pool *pool = averaging->service->pool;
    struct window window = averaging->first.footprint.grid.window;
    size_t image = sizeof(float) * window_size(window), own = image * (AVERAGE_IMAGES + 1);
    struct buffer *memory = pool_take_beside(pool, own, SOURCE_IMAGES * pool_cost(image), err),
                  *file = NULL;
    if (memory) {
        averaging->map = (struct patch){(float *)memory->data, window};
        if (accumulate(averaging, (float *)(memory->data + image), sigmas, err))
            file = write_frame(averaging, sigmas, err);
    }
    buffer_release(memory);
    return file;
}

struct buffer *averaging_run(struct service *service, json_t *ids, double reject_sigma,
                             struct error *err)
{
    struct averaging averaging = {service, ids, json_object(), json_object(),
                                  .count = (int)json_array_size(ids)};
    struct buffer *file =
        check_all(&averaging, err) ? make_frame(&averaging, reject_sigma, err) : NULL;
    json_decref(averaging.references);
    json_decref(averaging.frames);
    return file;
}
