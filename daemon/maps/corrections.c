#include "daemon/maps/corrections.h"

#include "daemon/maps/flats.h"
#include "daemon/maps/input_map.h"
#include "daemon/store/archive.h"
#include "proto/formats/scale.h"

#include <stdlib.h>
#include <string.h>

enum { KEY_SIZE = 320 };

struct warm_correction {
    struct cache_entry entry;
    struct correction correction;
    char key[KEY_SIZE]; /* all that the patch depends on */
    struct grid grid;   /* that it was measured on */
    struct warnings warnings;
};

/* The doubts of a calibration that every result corrected by it repeats as reference_doubtful. */
static const struct {
    enum warning_code code;
    bool explains_closure; /* and so adds nothing to one that has failed */
    const char *phrase;
} doubts[] = {
    {WARN_CLOSURE_UNCHECKED, false, "has no redundancy to check itself with"},
    {WARN_LIKELY_CAUSE, true, "shows signs of a mistake in its set"},
    {WARN_UNOBSERVABLE, false, "cannot see some terms"},
    {WARN_BARELY_OBSERVABLE, false, "can barely see some terms"},
    {WARN_DETAIL_DISAGREES, true, "has a map whose detail the others do not bear out"},
};

typedef bool correction_maker(const struct job *job, struct warm_correction *warm,
                              struct error *err);

static bool look_up_reference(struct service *service, const char *reference, char *checksum,
                              struct error *err)
{
    char name[RESOURCE_NAME_MAX + 2];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(reference, "/"), reference);
    struct calibration_record record = {0};
    bool ok = calibrations_checksum(service->store, name, checksum, err) &&
              (*checksum || (calibration_find(service, name, &record, err) &&
                             calibration_check_done(&record, err)));
    if (ok && !*checksum) /* it has just finished */
        memcpy(checksum, record.checksum, CHECKSUM_SIZE);
    calibration_record_clear(&record);
    return ok;
}

/* Chains would let one request wake any number of older frames. */
static bool look_up_subtracted(struct service *service, const struct measure_options *options,
                               struct error *err)
{
    struct entry entry = {0};
    bool ok = source_find(service, options->subtract, &entry, err) &&
              (!*entry.provenance.subtracted ||
               error_set(err, ERR_BAD_OPTION,
                         "%s is itself a difference; subtract an average of it alone", entry.id));
    entry_clear(&entry);
    return ok;
}

/* It is the option that is wrong, not the route. */
static bool blame(const char *option, struct error *err)
{
    return error_set(err, err->code == ERR_NOT_FOUND ? ERR_BAD_OPTION : err->code, "%s: %s", option,
                     err->message);
}

bool corrections_look_up(struct service *service, const struct measure_options *options,
                         struct provenance *provenance, struct error *err)
{
    memcpy(provenance->subtracted, options->subtract, ID_SIZE);
    return (!*options->reference ||
            look_up_reference(service, options->reference, provenance->calibration, err) ||
            blame("reference", err)) &&
           (!*options->subtract || look_up_subtracted(service, options, err) ||
            blame("subtract", err));
}

static bool warm_matches(const struct cache_entry *entry, const void *key)
{
    return strcmp(CONTAINER_OF(entry, const struct warm_correction, entry)->key, key) == 0;
}

static void warm_destroy(struct cache_entry *entry)
{
    struct warm_correction *warm = CONTAINER_OF(entry, struct warm_correction, entry);
    free(warm->correction.heights.patch.pixels);
    free(warm);
}

static const struct cache_kind warm_kind = {warm_matches, warm_destroy};

static bool make_patch(struct warm_correction *warm, struct window window, struct error *err)
{
    if (window_size(window) == 0)
        return error_set(err, ERR_NO_OVERLAP, "the reference's circle lies outside the frame");
    size_t bytes = sizeof(float) * window_size(window);
    warm->correction.heights.patch = (struct patch){malloc(bytes), window};
    warm->entry.bytes = sizeof *warm + bytes;
    return warm->correction.heights.patch.pixels || error_no_memory(err);
}

static void take_doubts(const struct calibration *calibration, struct warnings *warnings)
{
    struct warnings rest = calibration->warnings;
    bool failed = warning_raised(&rest, WARN_CLOSURE_FAILED);
    for (size_t i = 0; i < COUNT_OF(doubts); i++) {
        if (warning_raised(&rest, doubts[i].code) && !(failed && doubts[i].explains_closure))
            warning_add(warnings, WARN_REFERENCE_DOUBTFUL, "%s %s", calibration->name,
                        doubts[i].phrase);
        rest.raised &= ~warning_bit(doubts[i].code);
    }
    warnings_pass_on(&rest, calibration->name, warnings);
}

static bool make_reference(const struct job *job, struct warm_correction *warm, struct error *err)
{
    const struct result *result = &job->measurement.result;
    struct stored_calibration *stored =
        stored_calibration_open(job->service, NULL, job->entry.provenance.calibration, err);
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
    warm->grid = given->kind == APERTURE_GIVEN ? grid : calibration->grid;
    warm->correction.treatment = calibration->treatment;
    take_doubts(calibration, &warm->warnings);
    bool ok =
        make_patch(warm, window, err) &&
        stored_calibration_draw(job->service, stored, strchr(result->options.reference, '/') + 1,
                                &circle, &warm->correction.heights.patch, err);
    stored_calibration_close(stored);
    return ok;
}

static bool make_subtracted(const struct job *job, struct warm_correction *warm, struct error *err)
{
    struct entry entry = {0};
    struct source source;
    struct subtrahend *correction = &warm->correction.heights;
    bool ok =
        (source_find(job->service, job->entry.provenance.subtracted, &entry, err) ||
         (err->code == ERR_NOT_FOUND && error_set(err, ERR_FRAME_GONE, "%s has since been deleted",
                                                  job->entry.provenance.subtracted))) &&
        source_describe(&entry, &source, err) &&
        make_patch(warm, source.footprint.grid.window, err) &&
        source_heights(job->service, &entry, &correction->patch, &correction->base_nm,
                       &warm->warnings, err);
    if (ok) {
        warm->grid = source.footprint.grid;
        warm->correction.treatment = source.treatment;
    }
    entry_clear(&entry);
    return ok;
}

/* Requests that arrive together wait for the first to make it. */
static struct warm_correction *get(const struct job *job, const char *key, correction_maker *make,
                                   struct error *err)
{
    struct service *service = job->service;
    struct claim claim = {0};
    claims_take(&service->claims, &claim, key);
    struct cache_entry *found = cache_find(service->cache, &warm_kind, 0, key);
    struct warm_correction *warm =
        found ? CONTAINER_OF(found, struct warm_correction, entry) : calloc(1, sizeof *warm);
    if (!warm) {
        error_no_memory(err);
    } else if (!found && make(job, warm, err)) {
        snprintf(warm->key, sizeof warm->key, "%s", key);
        warm->entry.kind = &warm_kind;
        cache_add(service->cache, &warm->entry);
    } else if (!found) {
        warm_destroy(&warm->entry);
        warm = NULL;
    }
    claims_release(&service->claims, &claim);
    return warm;
}

static void compare_treatments(struct job *job, enum correction_kind kind, const char *name,
                               const struct treatment *others)
{
    const struct treatment *own = &job->measurement.treatment;
    struct warnings *warnings = &job->measurement.result.warnings;
    bool referenced = own->referenced || *job->entry.provenance.calibration;
    treatments_compare(own, others, name, warnings);
    if (kind == CORRECTION_SUBTRACTED && referenced != others->referenced)
        warning_add(warnings, WARN_TREATED_DIFFERENTLY,
                    "only one of %s and this frame has reference, so the difference holds the "
                    "reference's error; give it to both or to neither",
                    name);
}

/*
 * An error in the cavity adds the same optical path to both, and each one's wedge has turned that
 * into its own heights.
 */
static double scale_between(struct job *job, const char *name, const struct treatment *others)
{
    struct result *result = &job->measurement.result;
    bool of_wavefront = result->input.in_force.quantity == QUANTITY_WAVEFRONT;
    double own = result->input.wedge, other = others->wedge;
    if (isnan(own) && isnan(other) && others->of_wavefront)
        return 1;
    double scale = (isnan(own) ? DEFAULT_WEDGE : own) / (isnan(other) ? DEFAULT_WEDGE : other);
    if (isnan(own + other) && (of_wavefront || others->of_wavefront || !settings_agree(scale, 1)))
        warning_add(&result->warnings, WARN_WEDGE_ASSUMED,
                    "the wedge of %s is unknown, and was taken to be %g",
                    isnan(own) ? "this wavefront" : name, DEFAULT_WEDGE);
    return fabs(scale - 1) < 1e-6 ? 1 : scale; /* some files hold it in float32 */
}

static bool attach(struct job *job, enum correction_kind kind, const char *key,
                   correction_maker *make, struct error *err)
{
    struct result *result = &job->measurement.result;
    struct warm_correction *warm = get(job, key, make, err);
    if (!warm)
        return false;
    job->measurement.corrections[kind] = &warm->correction;
    warnings_merge(&result->warnings, &warm->warnings);
    const struct treatment *others = &warm->correction.treatment;
    const char *name =
        kind == CORRECTION_REFERENCE ? "the calibration" : job->entry.provenance.subtracted;
    bool recorded = result->options.input.recorded;
    compare_treatments(job, kind, name, others);
    result->correction_scales[kind] =
        recorded ? result->options.correction_scales[kind] : scale_between(job, name, others);
    if (kind == CORRECTION_REFERENCE && !recorded &&
        warning_raised(&warm->warnings, WARN_CLOSURE_FAILED) &&
        !(result->options.accept & warning_bit(WARN_CLOSURE_FAILED)))
        return error_set(err, ERR_CLOSURE_FAILED,
                         "the set of %s failed its closure check, so its flats are wrong; solve it "
                         "again, or add accept=%s",
                         result->options.reference, warning_codes[WARN_CLOSURE_FAILED].code);
    if (kind == CORRECTION_REFERENCE && result->options.reference_circle.kind == APERTURE_GIVEN)
        return true;
    struct grid grid = input_grid(&result->input);
    if (isnan(grid.pixel_mm) != isnan(warm->grid.pixel_mm))
        warning_add(
            &result->warnings, WARN_PIXEL_SIZE_UNMATCHED, "%s has a pixel size, and %s has none",
            isnan(grid.pixel_mm) ? name : "this frame", isnan(grid.pixel_mm) ? "this frame" : name);
    return grids_match(&warm->grid, &grid, err) ||
           error_set(err, err->code, "it and this frame are not on one camera grid: %s%s",
                     err->message,
                     kind == CORRECTION_REFERENCE
                         ? "; for another camera or zoom, give reference_circle=CX,CY,RADIUS"
                         : "");
}

static bool attach_reference(struct job *job, struct error *err)
{
    const struct result *result = &job->measurement.result;
    const struct aperture *given = &result->options.reference_circle;
    struct grid grid = input_grid(&result->input);
    char key[KEY_SIZE];
    int used = snprintf(key, sizeof key, "\t%s %s", job->entry.provenance.calibration,
                        result->options.reference);
    if (given->kind == APERTURE_GIVEN)
        snprintf(key + used, sizeof key - used, " %a %a %a %a %d %d %d %d", given->cx, given->cy,
                 given->radius, grid.aspect, grid.window.left, grid.window.top, grid.window.width,
                 grid.window.height);
    return attach(job, CORRECTION_REFERENCE, key, make_reference, err);
}

static bool attach_subtracted(struct job *job, struct error *err)
{
    char key[KEY_SIZE];
    snprintf(key, sizeof key, "\t%s", job->entry.provenance.subtracted);
    return attach(job, CORRECTION_SUBTRACTED, key, make_subtracted, err);
}

/* A profile that served the maps would otherwise correct their average a second time. */
static bool check_once(bool done, struct error *err)
{
    return !done || error_set(err, ERR_BAD_OPTION,
                              "the maps of this average were corrected already; leave the option "
                              "out, or give it as empty to override a profile");
}

bool corrections_attach(struct job *job, struct error *err)
{
    const struct provenance *provenance = &job->entry.provenance;
    const struct treatment *earlier = &job->measurement.treatment;
    struct result *result = &job->measurement.result;
    if (!*provenance->calibration && result->options.reference_circle.kind == APERTURE_GIVEN)
        warning_add(&result->warnings, WARN_OPTION_IGNORED, "reference_circle needs reference");
    return (!*provenance->calibration ||
            (check_once(earlier->referenced, err) && attach_reference(job, err)) ||
            blame("reference", err)) &&
           (!*provenance->subtracted ||
            (check_once(earlier->subtracted, err) && attach_subtracted(job, err)) ||
            blame("subtract", err));
}

void corrections_release(struct job *job)
{
    for (int kind = 0; kind < CORRECTION_KINDS; kind++) {
        struct correction **held = &job->measurement.corrections[kind];
        if (*held)
            cache_release(job->service->cache,
                          &CONTAINER_OF(*held, struct warm_correction, correction)->entry);
        *held = NULL;
    }
}
