/* POST /v1/averages: the mean of repeated or turned measurements. One map is in memory at a time.
 */
#include "optics/combine/average.h"
#include "daemon/compute/held.h"
#include "daemon/jobs/rotation.h"
#include "daemon/store/frames.h"
#include "optics/backend/pixel_passes.h"

#include <string.h>

/* Each then has a row in the summary. */
enum { MOST_PLACED = 360 };

/* Turns of the other sense are suspected if they leave less than this share of the scatter's
 * variance. */
#define FAR_BETTER 0.97

struct averaging {
    struct derivation_request *request;
    struct loader *loader;
    double sigmas;
    int of;
    struct placed_maps maps;
    struct placer placer;

    json_t *references; /* the SHA-256 of each that corrected a map, by name */
    json_t *frames;     /* as keys, what the maps so far were made from */
    int current;        /* the map that is being worked on, for an error to name */
    struct input_map first;
    struct held memory;
    struct average average;
    map_taker *take; /* what is to be done with the current map */
    struct warnings warnings;
};

/* clang-format off */
static const struct option_def rows[] = {
    {"reject_sigma", &option_number, offsetof(struct averaging, sigmas), .min = 2, .max = 1000},
    {"align", &option_keyword, offsetof(struct averaging, maps.align), "camera", KEYWORDS(alignment_names)},
    {"of", &option_keyword, offsetof(struct averaging, of), "part", KEYWORDS(rotation_subjects)},
};
/* clang-format on */
static const struct option_table table = OPTION_TABLE(rows);

static const char *id_at(const struct averaging *averaging, int index)
{
    return averaging->maps.list[index].id;
}

static bool is_plain(const struct averaging *averaging)
{
    return !placed_maps_move(&averaging->maps) && averaging->of == OF_PART;
}

/* Whether the mean of the maps is to cancel the bench's error, or the part's. */
static bool cancels_errors(const struct averaging *averaging)
{
    return averaging->of == OF_BENCH ||
           (!is_plain(averaging) && !averaging->first.map.history.referenced);
}

/* Call averaging_clear afterwards, whatever happens. */
static bool read_request(struct averaging *averaging, struct derivation_request *request,
                         struct error *err)
{
    *averaging = (struct averaging){request, derivation_loader(request),
                                    .references = json_object(), json_object()};
    size_t count = json_array_size(request->inputs);
    bool listed = count > 0;
    for (size_t i = 0; i < count; i++)
        listed &= json_is_string(json_array_get(request->inputs, i)) ||
                  json_is_object(json_array_get(request->inputs, i));
    if (!listed)
        return error_set(err, ERR_BAD_REQUEST, "ids must be a list of one or more measurement ids");
    if (count > AVERAGE_MAX_MAPS)
        return error_set(err, ERR_TOO_LARGE,
                         "there are %zu ids; the limit is %d, so average averages", count,
                         AVERAGE_MAX_MAPS);
    if (!options_parse(&table, &request->options, averaging, err) ||
        !placed_maps_read(&averaging->maps, request->inputs, AVERAGE_MAX_MAPS, err))
        return false;
    if (averaging->of == OF_BENCH &&
        (averaging->maps.align != ALIGN_CAMERA || !placed_maps_move(&averaging->maps)))
        return error_set(err, ERR_BAD_REQUEST,
                         "of=bench leaves the maps where they lie, so it needs each one's "
                         "rotate_deg, and no align");
    return is_plain(averaging) || count <= MOST_PLACED ||
           error_set(err, ERR_TOO_LARGE, "there are %zu maps to turn or align; the limit is %d",
                     count, MOST_PLACED);
}

static void averaging_clear(struct averaging *averaging)
{
    held_release(&averaging->memory);
    placed_maps_clear(&averaging->maps);
    json_decref(averaging->references);
    json_decref(averaging->frames);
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
              (index == 0 ||
               placed_maps_match(&averaging->maps, &averaging->first.map, input.map, true, err)) &&
              note_origins(averaging, index, &entry, err);
    if (ok && index > 0) {
        input_maps_share_light(&averaging->first.map, &input.map);
        input_maps_compare(&averaging->first.map, "the first map", &input.map, entry.id,
                           &averaging->warnings);
    }
    if (ok)
        placed_map_describe(&averaging->maps.list[index], index ? &input : &averaging->first);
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
    for (int i = 0; i < averaging->maps.count; i++)
        if (!check_one(averaging, averaging->current = i, err))
            return error_in_current(averaging, err);
    return true;
}

/* As placer_draw, for a map that stays where it lies on the camera. */
static bool draw_unmoved(const struct analysis *analysis, struct window window, struct patch *image,
                         double *base_nm, struct error *err)
{
    struct workspace *ws = analysis->ws;
    struct window own = analysis->grid->window;
    if (!part_draw(ws, analysis->part, FIT_PUPIL, image, base_nm, err))
        return false;
    if (memcmp(&own, &window, sizeof own) == 0)
        return true;
    struct pixel_job job = {
        .in = *image,
        .of.linear = {.scale = 1,
                      .from = {.columns = window.left - own.left, .rows = window.top - own.top}}};
    if (!image_alloc(ws, window.width, window.height, &job.out, err))
        return false;
    ws->image->each_pixel(ws, PIXEL_rescale, &job);
    *image = job.out;
    return true;
}

static bool take_current(void *context, const struct analysis *analysis, struct error *err)
{
    struct averaging *averaging = context;
    struct patch image;
    double base_nm;
    bool drawn = is_plain(averaging)
                     ? draw_unmoved(analysis, averaging->average.window, &image, &base_nm, err)
                     : placer_draw(&averaging->placer, analysis, averaging->current == 0,
                                   averaging->of == OF_PART
                                       ? &averaging->maps.list[averaging->current].placing
                                       : &(struct placing){0},
                                   &image, &base_nm, err);
    return drawn && averaging->take(&averaging->average, analysis->ws, &image, base_nm, err);
}

static bool read_map(void *context, int index, map_taker *take, struct error *err)
{
    struct averaging *averaging = context;
    averaging->take = take;
    return derivation_fit_map(averaging->request, id_at(averaging, averaging->current = index),
                              held_cost(&averaging->memory), take_current, averaging, err) ||
           error_in_current(averaging, err);
}

/* Of the maps that were not rejected. */
static bool inherit_doubts(struct averaging *averaging, struct error *err)
{
    struct warnings inherited = {0};
    bool ok = true;
    for (int i = 0; ok && i < averaging->maps.count; i++) {
        struct entry entry = {0};
        ok = averaging->average.stats.rejected[i] ||
             (archive_find(averaging->loader->archive, id_at(averaging, averaging->current = i),
                           &entry, err) &&
              input_map_describe(&entry, &(struct input_map){0}, &inherited, err));
        entry_clear(&entry);
    }
    warnings_merge(&averaging->warnings, &inherited);
    return ok || error_in_current(averaging, err);
}

static json_t *ids_where(const struct averaging *averaging, bool rejected)
{
    json_t *list = json_array();
    for (int i = 0; i < averaging->maps.count; i++)
        if (averaging->average.stats.rejected[i] == rejected)
            list = json_append(list, json_string(id_at(averaging, i)));
    return list;
}

/* With `found`, the rest of the summary of maps that were turned or aligned. */
static json_t *placed_json(struct averaging *averaging, bool found)
{
    json_t *asked = json_merge(placed_maps_json(&averaging->maps, found),
                               json_pack("{ss}", "of", rotation_subjects[averaging->of]));
    return !found || !cancels_errors(averaging)
               ? asked
               : json_merge(asked,
                            rotation_mixed_json(&averaging->maps, averaging->average.stats.rejected,
                                                averaging->of, &averaging->warnings));
}

/* Adds the last warnings, and to the mean's history what was done to it. */
static json_t *summarise(struct averaging *averaging, struct map_history *history)
{
    double sigmas = averaging->sigmas;
    const struct average_stats *stats = &averaging->average.stats;
    json_t *rejected = ids_where(averaging, true);
    if (json_array_size(rejected) > 0)
        warning_add(&averaging->warnings, WARN_OUTLIERS_REJECTED,
                    "%zu of the %d maps lay more than %g repeatabilities from the others, and were "
                    "left out",
                    json_array_size(rejected), averaging->maps.count, sigmas);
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
    if (!is_plain(averaging)) {
        summary = json_merge(summary, placed_json(averaging, true));
        placed_maps_doubt_alignment(&averaging->maps, &averaging->warnings);
        placed_maps_doubt_cover(&averaging->maps, &averaging->first.footprint, stats->pixels,
                                cancels_errors(averaging), history, &averaging->warnings);
        history->reweighted |= averaging->of == OF_PART;
    }
    return summary;
}

/* The mean and its deviations are the only images that come to the host. */
static struct buffer *write_frame(struct averaging *averaging, struct error *err)
{
    const struct average_stats *stats = &averaging->average.stats;
    struct map map = averaging->first.map;
    json_t *summary = summarise(averaging, &map.history);
    struct lane_task task = derivation_task(averaging->request, held_cost(&averaging->memory));
    struct buffer *file = NULL;
    while (lane_task_next(&task, err)) {
        struct frame mean = patch_frame(&stats->mean), deviations = patch_frame(&stats->deviations);
        mean.offset_nm = stats->level_nm;
        task.ok = task.ws->image->fetch(task.ws, &mean, err) &&
                  task.ws->image->fetch(task.ws, &deviations, err) &&
                  (file = derived_frame(
                       task.arena.pool,
                       &(struct derived_map){procedure_average.kind, json_incref(summary),
                                             map_with_frame(map, mean), &averaging->warnings,
                                             &stats->scatter, deviations.pixels},
                       err));
    }
    json_decref(summary);
    if (!task.ok)
        buffer_release(file);
    return task.ok ? file : NULL;
}

static bool take_mean(struct averaging *averaging, struct error *err)
{
    struct window window = averaging->first.map.grid.window;
    averaging->placer = (struct placer){averaging->maps.align, .window = window};
    averaging->average =
        (struct average){{averaging->maps.count, read_map, averaging, cancels_errors(averaging)},
                         window,
                         averaging->first.footprint.circle,
                         averaging->sigmas,
                         .memory = averaging->memory.floats};
    if (!average_gather(&averaging->average, err))
        return false;
    struct lane_task task = derivation_task(averaging->request, held_cost(&averaging->memory));
    while (lane_task_next(&task, err))
        task.ok = average_finish(&averaging->average, task.ws, err);
    return task.ok;
}

static void reverse_turns(struct placed_maps *maps)
{
    for (int i = 0; i < maps->count; i++)
        maps->list[i].placing.rotate_deg *= -1;
}

/* Turned the wrong way, the part's own error cancels along with the bench's. The maps then differ
 * more than if they are turned rightly. */
static bool take_checked_mean(struct averaging *averaging, struct error *err)
{
    double reversed_nm = NAN;
    if (averaging->of == OF_PART && rotation_has_sense(&averaging->maps)) {
        reverse_turns(&averaging->maps);
        if (take_mean(averaging, err))
            reversed_nm = averaging->average.stats.repeatability_nm;
        else if (error_codes[err->code].status != 422)
            return false;
        reverse_turns(&averaging->maps);
        averaging->request->progress.step = 0;
    }
    if (!take_mean(averaging, err))
        return false;
    if (pow(reversed_nm / averaging->average.stats.repeatability_nm, 2) < FAR_BETTER)
        warning_add(&averaging->warnings, WARN_LIKELY_CAUSE,
                    "the maps differ by %.3g nm RMS, and by %.3g with every rotate_deg negated; it "
                    "must turn a map back to where the part began",
                    averaging->average.stats.repeatability_nm, reversed_nm);
    return true;
}

static struct buffer *take_average(struct averaging *averaging, struct error *err)
{
    struct loader *loader = averaging->loader;
    size_t pixels = window_size(averaging->first.map.grid.window),
           floats = pixels * average_images(averaging->sigmas),
           most_bytes =
               sizeof(float) * floats + INPUT_MAP_IMAGES * pool_cost(sizeof(float) * pixels);
    return pool_could_hold(loader->pool, most_bytes, err) &&
                   held_take(&averaging->memory, loader->compute, floats, false, err) &&
                   take_checked_mean(averaging, err) && inherit_doubts(averaging, err)
               ? write_frame(averaging, err)
               : NULL;
}

/* A plain average is derived before its 202, and so its maps may be deleted at once. */
static bool check(struct derivation_request *request, struct error *err)
{
    struct averaging averaging;
    bool ok = read_request(&averaging, request, err) &&
              (is_plain(&averaging) || check_all(&averaging, err));
    for (int i = 0; ok && !is_plain(&averaging) && i < averaging.maps.count; i++)
        ok = derivation_add_map(request, id_at(&averaging, i), &averaging.first, NULL, err);
    averaging_clear(&averaging);
    return ok;
}

static struct buffer *derive(struct derivation_request *request, struct error *err)
{
    struct averaging averaging;
    struct buffer *file = read_request(&averaging, request, err) && check_all(&averaging, err)
                              ? take_average(&averaging, err)
                              : NULL;
    averaging_clear(&averaging);
    return file;
}

/* The maps of a plain average are in its summary, in their order, either as used or as rejected. */
static bool lists_ids(const struct averaging *averaging, json_t *summary)
{
    json_t *lists[] = {json_object_get(summary, "ids"), json_object_get(summary, "rejected_ids")};
    size_t taken[2] = {0};
    for (int i = 0; i < averaging->maps.count; i++)
        for (int which = 0; which < 2; which++) {
            const char *next = json_string_value(json_array_get(lists[which], taken[which]));
            taken[which] += next && strcmp(next, id_at(averaging, i)) == 0;
        }
    return taken[0] == json_array_size(lists[0]) && taken[1] == json_array_size(lists[1]) &&
           (int)(taken[0] + taken[1]) == averaging->maps.count;
}

static bool derived(json_t *summary, struct derivation_request *request)
{
    struct averaging averaging;
    bool same =
        read_request(&averaging, request, &(struct error){0}) && lists_ids(&averaging, summary) &&
        json_contains(summary,
                      json_merge(json_pack("{so}", "reject_sigma", json_finite(averaging.sigmas)),
                                 is_plain(&averaging) ? json_pack("{sn}", "maps")
                                                      : placed_json(&averaging, false)));
    averaging_clear(&averaging);
    return same;
}

const struct procedure procedure_average = {
    &measurement_job, "average", {"ids", "maps"}, OPTION_TABLE(rows), check, derive, derived};
