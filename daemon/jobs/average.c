/* POST /v1/averages: the mean of repeated measurements. One map is in memory at a time. */
#include "optics/combine/average.h"
#include "daemon/jobs/runner.h"
#include "daemon/maps/input_map.h"
#include "daemon/store/frames.h"

#include <string.h>

static const struct option_def rows[] = {
    {"reject_sigma", &option_number, 0, .min = 2, .max = 1000}};
static const struct option_table table = OPTION_TABLE(rows);

struct averaging {
    struct loader *loader;
    json_t *ids;
    json_t *references; /* the SHA-256 of each that corrected a map, by name */
    json_t *frames;     /* as keys, what the maps so far were made from */
    int count;
    int current; /* the map that is being worked on, for an error to name */
    struct input_map first;
    struct average_stats stats;
    struct warnings warnings;
};

static const char *id_at(const struct averaging *averaging, int index)
{
    return json_string_value(json_array_get(averaging->ids, index));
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
        struct buffer *upload = archive_frame(averaging->loader->archive, entry, err);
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
    struct input_map input;
    bool ok = input_map_find(averaging->loader, id_at(averaging, index), &entry, err) &&
              input_map_describe(&entry, index ? &input : &averaging->first, NULL, err) &&
              (index == 0 || input_maps_match(&averaging->first.map, &input.map, true, err)) &&
              note_origins(averaging, index, &entry, err);
    entry_clear(&entry);
    return ok;
}

static bool error_in_current(const struct averaging *averaging, struct error *err)
{
    return error_prefix(err, "measurement %d (%.80s)", averaging->current + 1,
                        id_at(averaging, averaging->current));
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
        if (!check_one(averaging, averaging->current = i, err))
            return error_in_current(averaging, err);
    return true;
}

static bool read_map(void *context, int index, const struct patch *map, double *base_nm,
                     struct error *err)
{
    struct averaging *averaging = context;
    averaging->current = index;
    return input_map_heights(averaging->loader, id_at(averaging, index), map, base_nm, err);
}

/* Of the maps that were not rejected. */
static bool inherit_doubts(struct averaging *averaging, struct error *err)
{
    struct warnings inherited = {0};
    bool ok = true;
    for (int i = 0; ok && i < averaging->count; i++) {
        struct entry entry = {0};
        ok = averaging->stats.rejected[i] ||
             (archive_find(averaging->loader->archive, id_at(averaging, averaging->current = i),
                           &entry, err) &&
              input_map_describe(&entry, &(struct input_map){0}, &inherited, err));
        entry_clear(&entry);
    }
    warnings_merge(&averaging->warnings, &inherited);
    return ok;
}

static json_t *ids_where(const struct averaging *averaging, bool rejected)
{
    json_t *list = json_array();
    for (int i = 0; i < averaging->count; i++)
        if (averaging->stats.rejected[i] == rejected)
            list = json_append(list, json_string(id_at(averaging, i)));
    return list;
}

static struct buffer *write_frame(struct averaging *averaging, double sigmas, struct error *err)
{
    const struct average_stats *stats = &averaging->stats;
    json_t *rejected = ids_where(averaging, true);
    if (json_array_size(rejected) > 0)
        warning_add(&averaging->warnings, WARN_OUTLIERS_REJECTED,
                    "%zu of the %d maps lay more than %g repeatabilities from the others, and were "
                    "left out",
                    json_array_size(rejected), averaging->count, sigmas);
    /* clang-format off */
    json_t *summary = json_pack("{so so so so so sI sO}",
        "ids", ids_where(averaging, false),
        "repeatability_nm", json_finite(stats->repeatability_nm),
        "noise_nm", json_finite(stats->noise_nm),
        "reject_sigma", json_finite(sigmas),
        "rejected_ids", rejected,
        "rejected_pixels", (json_int_t)stats->rejected_pixels,
        "references", averaging->references);
    /* clang-format on */
    struct map mean = map_with_frame(averaging->first.map, patch_frame(&stats->mean));
    mean.frame.offset_nm = stats->level_nm;
    return derived_frame(averaging->loader->pool,
                         &(struct derived_map){"average", summary, mean, &averaging->warnings,
                                               &stats->scatter, stats->deviations},
                         err);
}

static struct buffer *take_average(struct averaging *averaging, double sigmas, struct error *err)
{
    struct window window = averaging->first.map.grid.window;
    size_t image = sizeof(float) * window_size(window);
    struct buffer *memory = pool_take_beside(averaging->loader->pool, image * AVERAGE_IMAGES,
                                             INPUT_MAP_IMAGES * pool_cost(image), err),
                  *file = NULL;
    if (memory && ((average_maps((struct map_series){averaging->count, read_map, averaging}, window,
                                 averaging->first.footprint.circle, sigmas, (float *)memory->data,
                                 &averaging->stats, err) &&
                    inherit_doubts(averaging, err)) ||
                   error_in_current(averaging, err)))
        file = write_frame(averaging, sigmas, err);
    buffer_release(memory);
    return file;
}

static struct buffer *derive(struct loader *loader, const struct derivation_request *request,
                             struct error *err)
{
    struct averaging averaging = {loader, request->inputs, json_object(), json_object(),
                                  .count = (int)json_array_size(request->inputs)};
    double sigmas;
    struct buffer *file =
        options_parse(&table, &request->options, &sigmas, err) && check_all(&averaging, err)
            ? take_average(&averaging, sigmas, err)
            : NULL;
    json_decref(averaging.references);
    json_decref(averaging.frames);
    return file;
}

static bool has_member(json_t *list, json_t *wanted)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), wanted))
            return true;
    return false;
}

static bool derived(json_t *result, const struct derivation_request *request)
{
    json_t *ids = request->inputs, *used, *rejected, *sigma;
    double sigmas;
    bool same = options_parse(&table, &request->options, &sigmas, &(struct error){0}) &&
                json_unpack(result, "{s{so so so}}", "average", "ids", &used, "rejected_ids",
                            &rejected, "reject_sigma", &sigma) == 0 &&
                json_array_size(ids) == json_array_size(used) + json_array_size(rejected) &&
                (json_is_null(sigma) ? isnan(sigmas) : json_number_value(sigma) == sigmas);
    for (size_t i = 0; same && i < json_array_size(used); i++)
        same = has_member(ids, json_array_get(used, i));
    for (size_t i = 0; same && i < json_array_size(rejected); i++)
        same = has_member(ids, json_array_get(rejected, i));
    return same;
}

const struct procedure procedure_average = {&measurement_job, "ids", OPTION_TABLE(rows), derive,
                                            derived};
