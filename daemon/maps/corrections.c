#include "daemon/maps/corrections.h"

#include "daemon/maps/flats.h"
#include "daemon/maps/input_map.h"
#include "proto/formats/scale.h"

#include <stdlib.h>
#include <string.h>

enum { KEY_SIZE = 320 };

struct cached_correction {
    struct cache_entry entry;
    struct subtrahend heights; /* its scale is set for each frame */
    char key[KEY_SIZE];        /* all that the patch depends on */
    struct map map;            /* that it was measured as, without samples */
    struct warnings warnings;
};

/* The doubts of a calibration that every result corrected by it repeats as reference_doubtful. */
static const struct {
    enum warning_code code;
    bool explains_closure; /* and so adds nothing to one that has failed */
    const char *phrase;
} inherited[] = {
    {WARN_CLOSURE_UNCHECKED, false, "has no redundancy to check itself with"},
    {WARN_LIKELY_CAUSE, true, "shows signs of a mistake in its set"},
    {WARN_UNOBSERVABLE, false, "cannot see some terms"},
    {WARN_BARELY_OBSERVABLE, false, "can barely see some terms"},
    {WARN_DETAIL_DISAGREES, true, "has a map whose detail the others do not bear out"},
};

typedef bool correction_maker(const struct measurement *measurement, struct cached_correction *warm,
                              struct error *err);

static bool look_up_reference(struct loader *loader, const char *reference, char *checksum,
                              struct error *err)
{
    char name[RESOURCE_NAME_MAX + 2];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(reference, "/"), reference);
    struct calibration_record record = {0};
    bool ok = calibrations_checksum(loader->archive->store, name, checksum, err) &&
              (*checksum || (calibration_find(loader, name, &record, err) &&
                             calibration_check_done(&record, err)));
    if (ok && !*checksum) /* it has just finished */
        memcpy(checksum, record.checksum, CHECKSUM_SIZE);
    calibration_record_clear(&record);
    return ok;
}

/* A difference cannot be subtracted, or one request could load a chain of any number of frames. */
static bool look_up_subtracted(struct loader *loader, const struct measure_options *options,
                               struct error *err)
{
    struct entry entry = {0};
    bool ok = input_map_find(loader, options->subtract, &entry, err) &&
              (!*entry.provenance.subtracted ||
               error_set(err, ERR_BAD_OPTION,
                         "%s is itself a difference; subtract an average of it alone", entry.id));
    entry_clear(&entry);
    return ok;
}

/* It is the option that is wrong, not the route. */
static bool error_in_option(const char *option, struct error *err)
{
    return error_set(err, err->code == ERR_NOT_FOUND ? ERR_BAD_OPTION : err->code, "%s: %s", option,
                     err->message);
}

bool corrections_look_up(struct loader *loader, const struct measure_options *options,
                         struct provenance *provenance, struct error *err)
{
    memcpy(provenance->subtracted, options->subtract, ID_SIZE);
    return (!*options->reference ||
            look_up_reference(loader, options->reference, provenance->calibration, err) ||
            error_in_option("reference", err)) &&
           (!*options->subtract || look_up_subtracted(loader, options, err) ||
            error_in_option("subtract", err));
}

static bool warm_matches(const void *entry, const void *key)
{
    return strcmp(((const struct cached_correction *)entry)->key, key) == 0;
}

static void warm_destroy(void *entry)
{
    struct cached_correction *warm = entry;
    free(warm->heights.patch.pixels);
    free(warm);
}

static const struct cache_kind warm_kind = {warm_matches, warm_destroy};

static bool make_patch(struct cached_correction *warm, struct window window, struct error *err)
{
    if (window_size(window) == 0)
        return error_set(err, ERR_NO_OVERLAP, "the reference's circle lies outside the frame");
    size_t bytes = sizeof(float) * window_size(window);
    warm->heights.patch = (struct patch){malloc(bytes), window};
    warm->heights.serial = next_serial();
    warm->entry.bytes = sizeof *warm + bytes;
    return warm->heights.patch.pixels || error_no_memory(err);
}

static void inherit_doubts(const struct calibration *calibration, struct warnings *warnings)
{
    struct warnings rest = calibration->warnings;
    bool failed = warning_raised(&rest, WARN_CLOSURE_FAILED);
    for (size_t i = 0; i < COUNT_OF(inherited); i++) {
        if (warning_raised(&rest, inherited[i].code) && !(failed && inherited[i].explains_closure))
            warning_add(warnings, WARN_REFERENCE_DOUBTFUL, "%s %s", calibration->name,
                        inherited[i].phrase);
        rest.raised &= ~warning_bit(inherited[i].code);
    }
    warnings_pass_on(&rest, calibration->name, warnings);
}

static bool make_reference(const struct measurement *measurement, struct cached_correction *warm,
                           struct error *err)
{
    const struct result *result = &measurement->result;
    struct stored_calibration *stored = stored_calibration_open(
        measurement->loader, NULL, measurement->entry.provenance.calibration, err);
    if (!stored)
        return false;
    const struct calibration *calibration = &stored->calibration;
    const struct aperture *given = &result->options.reference_circle;
    struct grid grid = input_grid(&result->input);
    struct circle circle = calibration->circle;
    struct window window = window_around(&circle, 0);
    if (given->kind == APERTURE_GIVEN) {
        circle = (struct circle){given->cx, given->cy, given->radius, grid.aspect};
        window = window_overlap(window_around(&circle, 0), grid.window);
    }
    warm->map = calibration->first;
    inherit_doubts(calibration, &warm->warnings);
    bool ok = make_patch(warm, window, err) &&
              stored_calibration_draw(measurement->loader, stored,
                                      strchr(result->options.reference, '/') + 1, &circle,
                                      &warm->heights.patch, err);
    stored_calibration_close(stored);
    return ok;
}

static bool make_subtracted(const struct measurement *measurement, struct cached_correction *warm,
                            struct error *err)
{
    const char *id = measurement->entry.provenance.subtracted;
    struct entry entry = {0};
    struct input_map input = {0};
    bool ok = (input_map_find(measurement->loader, id, &entry, err) ||
               (err->code == ERR_NOT_FOUND &&
                error_set(err, ERR_FRAME_GONE, "%s has since been deleted", id))) &&
              input_map_describe(&entry, &input, &warm->warnings, err) &&
              make_patch(warm, input.map.grid.window, err) &&
              input_map_heights(measurement->loader, id, &warm->heights.patch,
                                &warm->heights.base_nm, err);
    warm->map = input.map;
    entry_clear(&entry);
    return ok;
}

/* Requests that arrive together wait for the first to make it. */
static struct cached_correction *get(const struct measurement *measurement, const char *key,
                                     correction_maker *make, struct error *err)
{
    struct loader *loader = measurement->loader;
    struct key_lock lock = {0};
    key_lock_take(loader->locks, &lock, LOCK_CORRECTION, key);
    struct cached_correction *found = cache_find(loader->compute->cache, &warm_kind, 0, key),
                             *warm = found ? found : alloc_zeroed(sizeof *warm, err);
    if (warm && !found && make(measurement, warm, err)) {
        snprintf(warm->key, sizeof warm->key, "%s", key);
        warm->entry.kind = &warm_kind;
        cache_add(loader->compute->cache, warm);
    } else if (warm && !found) {
        warm_destroy(warm);
        warm = NULL;
    }
    key_lock_release(&lock);
    return warm;
}

/*
 * An error in the cavity adds the same optical path to both, and each one's wedge has turned that
 * into its own heights.
 */
static double scale_between(const struct meaning *frame, const char *name,
                            const struct meaning *others, struct warnings *warnings)
{
    double own = frame->wedge, other = others->wedge;
    if (isnan(own) && isnan(other) && others->of_wavefront)
        return 1;
    double scale = meaning_wedge(frame) / meaning_wedge(others);
    if (isnan(own + other) &&
        (frame->of_wavefront || others->of_wavefront || !settings_agree(scale, 1)))
        warning_add(
            warnings, WARN_WEDGE_ASSUMED,
            "the wedge of %s is unknown, and was taken to be %g; %s with wedge=1 if that is "
            "the whole optical path, as a reflected wavefront is",
            isnan(own) ? "this wavefront" : name, DEFAULT_WEDGE,
            isnan(own) ? "measure it" : "make it again from maps");
    return fabs(scale - 1) < 1e-6 ? 1 : scale; /* some files hold it in float32 */
}

static bool attach(struct measurement *measurement, const struct map *map,
                   enum correction_kind kind, const char *key, correction_maker *make,
                   struct error *err)
{
    struct result *result = &measurement->result;
    struct cached_correction *warm = get(measurement, key, make, err);
    if (!warm)
        return false;
    measurement->corrections[kind] = warm;
    warnings_merge(&result->warnings, &warm->warnings);

    const struct provenance *provenance = &measurement->entry.provenance;
    const char *name = kind == CORRECTION_REFERENCE ? "the calibration" : provenance->subtracted;
    bool recorded = result->options.input.recorded,
         referenced = map->history.referenced || *provenance->calibration;
    struct map as_read = *map;
    if (!map->history.derived)
        as_read.history.step_sign = step_sign_of(&result->options);
    input_maps_compare(&as_read, "this frame", &warm->map, name, &result->warnings);
    if (kind == CORRECTION_SUBTRACTED && referenced != warm->map.history.referenced)
        warning_add(&result->warnings, WARN_TREATED_DIFFERENTLY,
                    "only one of %s and this frame has reference, so the difference holds the "
                    "reference's error; give it to both or to neither",
                    name);
    if (kind == CORRECTION_REFERENCE && map->history.subtracted)
        warning_add(&result->warnings, WARN_TREATED_DIFFERENTLY,
                    "the maps had subtract, which cancels the reference's error, so reference puts "
                    "it back; leave it out");
    struct correction *correction = &result->options.recipe.corrections[kind];
    *correction = (struct correction){warm->heights, warm->map.history.trim};
    correction->heights.scale =
        recorded ? result->options.correction_scales[kind]
                 : scale_between(&map->meaning, name, &warm->map.meaning, &result->warnings);
    if (kind == CORRECTION_REFERENCE && !recorded &&
        warning_raised(&warm->warnings, WARN_CLOSURE_FAILED) &&
        !(result->options.accept & warning_bit(WARN_CLOSURE_FAILED)))
        return error_set(err, ERR_CLOSURE_FAILED,
                         "the set of %s failed its closure check, so its flats are wrong; solve it "
                         "again, or add accept=%s",
                         result->options.reference, warning_codes[WARN_CLOSURE_FAILED].code);
    if (kind == CORRECTION_REFERENCE && result->options.reference_circle.kind == APERTURE_GIVEN)
        return true;
    struct grid grid = map->grid;
    if (isnan(grid.pixel_mm) != isnan(warm->map.grid.pixel_mm))
        warning_add(
            &result->warnings, WARN_PIXEL_SIZE_UNMATCHED, "%s has a pixel size, and %s has none",
            isnan(grid.pixel_mm) ? name : "this frame", isnan(grid.pixel_mm) ? "this frame" : name);
    return grids_match(&warm->map.grid, &grid, err) ||
           error_set(err, err->code, "it and this frame are not on one camera grid: %s%s",
                     err->message,
                     kind == CORRECTION_REFERENCE
                         ? "; for another camera or zoom, give reference_circle=CX,CY,RADIUS"
                         : "");
}

static bool attach_reference(struct measurement *measurement, const struct map *map,
                             struct error *err)
{
    const struct result *result = &measurement->result;
    const struct aperture *given = &result->options.reference_circle;
    struct grid grid = map->grid;
    char key[KEY_SIZE];
    int used = snprintf(key, sizeof key, "%s %s", measurement->entry.provenance.calibration,
                        result->options.reference);
    if (given->kind == APERTURE_GIVEN)
        snprintf(key + used, sizeof key - used, " %a %a %a %a %d %d %d %d", given->cx, given->cy,
                 given->radius, grid.aspect, grid.window.left, grid.window.top, grid.window.width,
                 grid.window.height);
    return attach(measurement, map, CORRECTION_REFERENCE, key, make_reference, err);
}

/* Otherwise the profile of some maps, given again, would wrongly correct what is made from them. */
static bool check_uncorrected(const struct result *result, bool done, struct error *err)
{
    const struct derivation *derivation = &result->input.header.derivation;
    if (done)
        return error_set(err, ERR_BAD_OPTION,
                         "the maps of this %s were corrected already; leave the option "
                         "out, or give it as empty to override a profile",
                         derivation->kind);
    return !derivation->history.reweighted ||
           error_set(err, ERR_BAD_OPTION,
                     "a weighted or turned sum does not hold the bench's error as one map does; "
                     "give the option to the maps, and leave it out here or give it as empty");
}

bool corrections_attach(struct measurement *measurement, const struct map *map, struct error *err)
{
    const struct provenance *provenance = &measurement->entry.provenance;
    struct result *result = &measurement->result;
    if (!*provenance->calibration && result->options.reference_circle.kind == APERTURE_GIVEN)
        warning_add(&result->warnings, WARN_OPTION_IGNORED, "reference_circle needs reference");
    return (!*provenance->calibration ||
            (check_uncorrected(result, map->history.referenced, err) &&
             attach_reference(measurement, map, err)) ||
            error_in_option("reference", err)) &&
           (!*provenance->subtracted ||
            (check_uncorrected(result, map->history.subtracted, err) &&
             attach(measurement, map, CORRECTION_SUBTRACTED, provenance->subtracted,
                    make_subtracted, err)) ||
            error_in_option("subtract", err));
}

void corrections_release(struct measurement *measurement)
{
    for (int kind = 0; kind < CORRECTION_KINDS; kind++) {
        cache_release(measurement->corrections[kind]);
        measurement->corrections[kind] = NULL;
    }
}
