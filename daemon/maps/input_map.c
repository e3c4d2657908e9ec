#include "daemon/maps/input_map.h"

#include "daemon/store/archive.h"
#include "proto/formats/scale.h"
#include "proto/options/warnings.h"

/* Filtered or resampled heights no longer say what each pixel of the camera saw. */
static bool check_unaltered(const struct entry *entry, struct error *err)
{
    struct measure_options options;
    return entry_options(entry, &options, err) &&
           (options.input.points != POINTS_SCATTERED ||
            error_set(err, ERR_GRID_MISMATCH, "%s is of scattered points, and not on a grid",
                      entry->id)) &&
           (!conditioning_alters(&options.conditioning) ||
            error_set(err, ERR_GRID_MISMATCH,
                      "%s was filtered or resampled; reanalyze it without that, and condition the "
                      "outcome instead",
                      entry->id));
}

bool source_find(struct service *service, const char *id, struct entry *entry, struct error *err)
{
    entry_clear(entry);
    if (!archive_find_finished(service, id, entry, err))
        return err->code == ERR_NOT_FOUND &&
               error_set(err, err->code, "%s; measure it on this node, with keep=frame",
                         err->message);
    return archive_check_done(entry, err) && check_unaltered(entry, err) &&
           archive_check_frame(service, entry, err);
}

bool source_describe(const struct entry *entry, struct source *source, struct error *err)
{
    json_t *body = json_parse_own(entry->body), *average = json_object_get(body, "average");
    struct footprint *footprint = &source->footprint;
    struct circle *circle = &footprint->circle;
    json_int_t pixels = 0;
    bool ok = grid_from_json(json_object_get(body, "input"), &footprint->grid) &&
              json_unpack(body, "{s{sF sF sF sI}}", "aperture", "cx", &circle->cx, "cy",
                          &circle->cy, "radius", &circle->radius, "pixels", &pixels) == 0;
    source->wavelength_nm =
        json_number_or_nan(json_object_get(json_object_get(body, "input"), "wavelength_nm"));
    source->noise_nm = json_number_or_nan(json_object_get(average, "noise_nm"));
    source->treatment = treatment_of_result(body);
    json_decref(body);
    if (!ok)
        return error_no_memory(err);
    circle->cx += footprint->grid.window.left;
    circle->cy += footprint->grid.window.top;
    footprint->pixels = pixels;
    circle->aspect = footprint->grid.aspect;
    return true;
}

bool sources_match(const struct source *first, const struct source *other, struct error *err)
{
    return (grids_match(&first->footprint.grid, &other->footprint.grid, err) ||
            error_set(err, err->code, "it is not on the first one's camera grid: %s",
                      err->message)) &&
           ((first->treatment.subtracted == other->treatment.subtracted &&
             first->treatment.referenced == other->treatment.referenced) ||
            error_set(err, ERR_BAD_REQUEST,
                      "only one of it and the first has reference or subtract; reanalyze so "
                      "that all are corrected alike")) &&
           ((first->treatment.of_wavefront == other->treatment.of_wavefront &&
             (isnan(first->treatment.wedge + other->treatment.wedge) ||
              settings_agree(first->treatment.wedge, other->treatment.wedge))) ||
            error_set(err, ERR_BAD_REQUEST,
                      "it has another wedge or quantity than the first, so they are not of one "
                      "set-up"));
}

struct job *source_job(struct service *service, const struct entry *entry, struct buffer *upload,
                       struct error *err)
{
    struct job *job = job_new(service, err);
    if (job && entry_copy(&job->entry, entry, err) && job_reopen(job, upload, err))
        return job;
    job_free(job);
    return NULL;
}

void warnings_pass_on(const struct warnings *from, const char *name, struct warnings *to)
{
    warning_set passed = warning_bit(WARN_MAPS_REPEATED) |
                         (warnings_bearing_on(from, ON_SURFACE) & ~warning_bit(WARN_NO_VALUE));
    for (int code = 0; code < WARNING_CODE_COUNT; code++)
        if (passed & from->raised & ~to->raised & warning_bit(code))
            warning_add(to, code, "in %s, %s", name, from->message[code]);
}

bool source_pass_warnings(const struct entry *entry, struct warnings *warnings, struct error *err)
{
    json_t *body = json_parse_own(entry->body);
    struct warnings own = {0};
    warnings_add_json(&own, json_object_get(body, "warnings"));
    warnings_pass_on(&own, entry->id, warnings);
    json_decref(body);
    return body || error_no_memory(err);
}

struct taking {
    const struct patch *patch;
    double base_nm;
};

static bool take_heights(void *context, struct job *job, struct fitter *fitter, struct error *err)
{
    struct taking *taking = context;
    struct window window = input_grid(&job->measurement.result.input).window;
    struct buffer *scratch =
        measurement_take(&job->measurement, sizeof(float) * window_size(window), err);
    struct frame map;
    bool ok = scratch && fitter_render(fitter, FIT_PUPIL, (float *)scratch->data, &map, err);
    if (ok) {
        patch_copy(taking->patch, &map, window);
        taking->base_nm = map.offset_nm;
    }
    buffer_release(scratch);
    return ok;
}

bool source_heights(struct service *service, const struct entry *entry, const struct patch *patch,
                    double *base_nm, struct warnings *warnings, struct error *err)
{
    struct buffer *upload = archive_frame(service, entry, err);
    struct job *job = upload ? source_job(service, entry, upload, err) : NULL;
    struct taking taking = {patch, 0};
    bool ok = job && job_visit(job, (struct visit){take_heights, &taking}, err);
    ok = ok && source_pass_warnings(entry, warnings, err);
    *base_nm = taking.base_nm;
    job_free(job);
    buffer_release(upload);
    return ok;
}
