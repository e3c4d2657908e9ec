#include "daemon/maps/measurement.h"

#include "daemon/maps/corrections.h"
#include "daemon/maps/derived_map.h"
#include "daemon/maps/unpack.h"
#include "optics/phase/samples.h"
#include "optics/phase/smooth_model.h"
#include "proto/formats/scale.h"
#include "proto/measurement/cloud_options.h"
#include "proto/measurement/limit_options.h"

#include <stdlib.h>
#include <string.h>

/*
 * What a measurement holds at once beside its upload, in float32 frames: the decoded one, a step's
 * input and output, the surface, and six for a padded PSD or the sorting for PVq.
 */
enum { MOST_IMAGES = 10 };

/* A wedge that was typed to two digits is within this share of the true one. */
#define SAME_SET_UP 0.02

static size_t held_bytes(const struct measurement *measurement)
{
    const struct buffer *held[] = {measurement->upload, measurement->samples,
                                   measurement->mask ? measurement->mask->charge : NULL,
                                   measurement->basis ? measurement->basis->charge : NULL};
    size_t bytes = 0;
    for (size_t i = 0; i < COUNT_OF(held); i++)
        bytes += pool_cost(buffer_bytes(held[i]).size);
    return bytes;
}

struct lane_task measurement_task(const struct measurement *measurement)
{
    const struct result *result = &measurement->result;
    double resize = fmax(result->options.recipe.resize, 1),
           pixels = (double)window_size(input_grid(&result->input).window);
    size_t held = held_bytes(measurement),
           image = pool_cost((size_t)(sizeof(float) * pixels * resize * resize));
    return (struct lane_task){
        measurement->loader->compute,
        {measurement->entry.labels[LABEL_SOURCE], measurement->entry.id, false},
        .cloud = result->input.header.cloud,
        .arena = {measurement->loader->pool, held,
                  .enough = held + MOST_IMAGES * image +
                            (has_fringes(&result->options.recipe)
                                 ? pool_cost(samples_bytes(&result->input.stack)) +
                                       pool_cost(sizeof(struct model_samples))
                                 : 0)}};
}

/* Leaves *held NULL when there is no checksum. */
static bool hold(struct measurement *measurement, enum resource_kind kind, const char *checksum,
                 struct cached_resource **held, struct error *err)
{
    return !*checksum || (*held = resource_cache_get(measurement->loader, kind, checksum,
                                                     held_bytes(measurement), err));
}

static bool attach_resources(struct measurement *measurement, struct error *err)
{
    const struct provenance *provenance = &measurement->entry.provenance;
    struct measure_options *options = &measurement->result.options;
    struct plan_spec *plan = &options->recipe.fit.plan;
    if (!hold(measurement, RESOURCE_MASK, provenance->mask, &measurement->mask, err) ||
        !hold(measurement, RESOURCE_BASIS, provenance->basis, &measurement->basis, err))
        return false;
    if (measurement->mask) {
        plan->pupil.mask = measurement->mask->mask.bits;
        plan->pupil.mask_serial = plan->pupil.mask->serial;
    }
    if (!measurement->basis)
        return true;
    const struct modes *stack = plan->modes.stack = measurement->basis->modes;
    memcpy(plan->modes.id, stack->id, MODES_ID_SIZE);
    return plan->terms <= stack->count ||
           error_set(err, ERR_BAD_OPTION,
                     "terms cannot be %d: it counts the modes of basis=%s, which has %d; Fringe "
                     "terms are added with zernike_terms",
                     plan->terms, options->basis, stack->count);
}

/* Where a table's edge is in doubt, so is whatever is placed from that edge. */
static void doubt_layout(struct result *result)
{
    const struct measure_options *options = &result->options;
    if (result->input.header.width_is_doubtful &&
        options->recipe.fit.plan.pupil.aperture.kind == APERTURE_INSCRIBED)
        warning_add(
            &result->warnings, WARN_LAYOUT_ASSUMED,
            "every row ends in an empty cell, which may or may not be a column, and the frame was "
            "taken to be %d wide; give the circle as aperture=CX,CY,RADIUS",
            result->input.header.samples.width);
    if (result->input.header.top_is_doubtful &&
        (options->recipe.fit.plan.pupil.aperture.kind != APERTURE_AUTO ||
         options->recipe.fit.plan.pupil.rectangle.kind != RECTANGLE_NONE || *options->mask ||
         *options->reference || *options->subtract))
        warning_add(&result->warnings, WARN_LAYOUT_ASSUMED,
                    "the rows of bare separators under the title were read as rows with no data; "
                    "add empty_rows=keep, or empty_rows=skip if they are blank lines");
}

/* A wedge that allows for the set-up says what that was, and the options replace it. */
static void doubt_set_up(struct result *result, double wedge)
{
    const struct recipe *recipe = &result->options.recipe;
    double obliquity = result->input.header.obliquity, own = oblique_wedge(recipe);
    int reflections = max_int(recipe->reflections, 1);
    bool is_face_on = (obliquity == 0 || settings_agree(obliquity, 1)) &&
                      (settings_agree(wedge, 1) || settings_agree(wedge, DEFAULT_WEDGE) ||
                       settings_agree(wedge, DEFAULT_WEDGE / reflections));
    /* It may allow for the angle alone. */
    double off = fmin(fabs(wedge / own - 1), fabs(wedge / (own * reflections) - 1));
    if (is_oblique(recipe) && !is_face_on && off > SAME_SET_UP)
        warning_add(&result->warnings, WARN_WEDGE_ASSUMED,
                    "the frame's wedge of %.4g is for another set-up than incidence_deg=%g with "
                    "reflections=%d, which gives %.4g; check both",
                    wedge, recipe->incidence_deg, reflections, own);
}

/* A design program's terms are defined on a circle that its file gives. */
static void take_own_circle(struct result *result)
{
    const struct header *header = &result->input.header;
    struct aperture *aperture = &result->options.recipe.fit.plan.pupil.aperture;
    if (header->circle.radius > 0 && aperture->kind == APERTURE_AUTO &&
        !step_reshape.given(&result->options.recipe) && !step_part.given(&result->options.recipe))
        *aperture = (struct aperture){APERTURE_GIVEN, header->circle.cx, header->circle.cy,
                                      header->circle.radius};
}

bool measurement_open(struct measurement *measurement, struct loader *loader, struct buffer *upload,
                      const struct measure_options *options, struct error *err)
{
    struct result *result = &measurement->result;
    struct recipe *recipe = &result->options.recipe;
    measurement->loader = loader;

    measurement->upload = upload ? buffer_hold(upload) : NULL;
    result->options = *options;
    result->warnings = (struct warnings){0};
    if (!attach_resources(measurement, err) ||
        !unpack_frame(loader, buffer_bytes(upload), &options->input, &result->input,
                      &result->warnings, &measurement->samples, err))
        return false;
    struct map map = input_to_map(&result->input);
    if (map.history.derived && !derived_map_open(result, err))
        return false;
    recipe->fringes.kind = result->input.in_force.interferogram;
    recipe->fringes.stack = result->input.stack;
    doubt_layout(result);
    doubt_set_up(result, map.meaning.wedge);
    take_own_circle(result);
    recipe->fit.plan.pupil.pixel_aspect = map.grid.aspect;
    recipe->screens = !options->input.recorded;
    recipe->allows_wrapped = options->accept & warning_bit(WARN_WRAPPED_PHASE);
    result->options.metrics.light = (struct light){
        isnan(options->use_wavelength_nm) ? map.meaning.wavelength_nm : options->use_wavelength_nm,
        !map.meaning.of_wavefront};
    result->options.metrics.has_cavity =
        *options->subtract || map.history.subtracted || map.history.less_cavity;
    if (step_conic.given(recipe) && recipe->conic.radius_mm == 0)
        recipe->conic.radius_mm = result->input.header.radius_mm;
    result->options.metrics.cloud = result->input.header.cloud;
    struct lane_task task = measurement_task(measurement);
    return cloud_options_check(&result->options, &result->input.header, err) &&
           measure_options_check_frame(&result->options, map.grid, &result->warnings, err) &&
           limit_options_resolve(&result->options, &map.meaning, &result->warnings, err) &&
           arena_could_add(&task.arena, input_decoded_size(&result->input), err) &&
           (!measurement->mask || options->input.recorded ||
            mask_place(&measurement->mask->mask, map.grid, &recipe->fit.plan.pupil,
                       &result->warnings, err)) &&
           corrections_attach(measurement, &map, err);
}

void measurement_close(struct measurement *measurement)
{
    corrections_release(measurement);
    report_clear(&measurement->result.report);
    json_decref(measurement->result.parts);
    measurement->result.parts = NULL;
    buffer_release(measurement->upload);
    buffer_release(measurement->samples);
    resource_cache_release(measurement->mask);
    resource_cache_release(measurement->basis);
    measurement->upload = measurement->samples = NULL;
    measurement->mask = measurement->basis = NULL;
}

struct measurement *measurement_reopen(struct loader *loader, const struct entry *entry,
                                       struct buffer *upload, struct error *err)
{
    struct measure_options options;
    struct measurement *measurement = upload ? alloc_zeroed(sizeof *measurement, err) : NULL;
    bool ok = measurement && entry_copy(&measurement->entry, entry, err) &&
              entry_options(entry, &options, err) &&
              measurement_open(measurement, loader, upload, &options, err);
    buffer_release(upload);
    if (!ok)
        measurement_free(measurement);
    return ok ? measurement : NULL;
}

struct measurement *measurement_load(struct loader *loader, const char *id, struct error *err)
{
    struct entry entry = {0};
    bool found =
        archive_find_finished(loader->archive, id, &entry, err) && archive_check_done(&entry, err);
    struct measurement *measurement = measurement_reopen(
        loader, &entry, found ? archive_frame(loader->archive, &entry, err) : NULL, err);
    entry_clear(&entry);
    return measurement;
}

void measurement_free(struct measurement *measurement)
{
    if (measurement) {
        measurement_close(measurement);
        entry_clear(&measurement->entry);
    }
    free(measurement);
}

bool measurement_decode(struct measurement *measurement, struct lane_task *task, struct error *err)
{
    return decoding_start(&measurement->decoding, &measurement->result.input,
                          measurement->samples ? measurement->samples : measurement->upload,
                          &task->arena, task->ws->backend->alloc != NULL, err);
}

bool measurement_fit(struct measurement *measurement, struct lane_task *task,
                     struct analysis *analysis, struct error *err)
{
    struct result *result = &measurement->result;
    struct report *report = &result->report;
    struct decoding *decoding = &measurement->decoding;
    const struct fit_result *fit;
    if (!measurement_decode(measurement, task, err) ||
        !pipeline_condition(task->ws, &result->options.recipe, &decoding->source, &result->part,
                            report, err) ||
        !decoding_finish(decoding, report->level, &report->warnings, err) ||
        !(fit = fit_part(task->ws, &result->part, &report->warnings, err)))
        return false;
    double thickness_mm = result->input.header.derivation.thickness_mm,
           ppm_per_nm = thickness_mm > 0 ? 1 / thickness_mm : NAN;
    result->found.fit = *fit;
    result->found.homogeneity.pv_ppm = fit->surface.pv_nm * ppm_per_nm;
    result->found.homogeneity.rms_ppm = fit->surface.rms_nm * ppm_per_nm;
    *analysis = (struct analysis){task->ws, &result->part, &result->part.map.grid,
                                  &result->found.fit, &report->warnings};
    return true;
}

static bool judge(struct result *result, struct error *err)
{
    warnings_merge(&result->warnings, &result->report.warnings);
    return limits_judge(&result->options.limits, &result->found, result->options.accept,
                        &result->warnings, &result->verdict, err);
}

static bool measure_and_judge(struct result *result, const struct analysis *analysis,
                              struct error *err)
{
    if (!metrics_measure(analysis, &result->options.metrics, &result->found.metrics, err))
        return false;
    if (result->input.header.derivation.history.derived)
        derived_map_doubt(result);
    return judge(result, err);
}

/* A trim is for a noisy rim, but the drawing counts every pixel of its clear aperture. */
static bool doubt_trim(struct measurement *measurement, struct lane_task *task, struct error *err)
{
    struct result *result = &measurement->result;
    struct measurement *untrimmed = malloc(sizeof *untrimmed);
    struct analysis analysis;
    if (!untrimmed)
        return error_no_memory(err);
    lane_task_clear(task);
    *untrimmed = *measurement; /* it shares what that holds, and so is not closed */
    struct result *other = &untrimmed->result;
    other->report = (struct report){0};
    other->options.recipe.fit.plan.pupil.trim = 0;
    bool ok = measurement_fit(untrimmed, task, &analysis, err) &&
              measure_and_judge(other, &analysis, err);
    if (ok && other->verdict.outcome != VERDICT_PASS)
        warning_add(
            &result->warnings, WARN_TRIM_DECIDES,
            "trim=%d cuts into the clear aperture; without it the PV is %.4g nm, and the part "
            "does not pass",
            result->options.recipe.fit.plan.pupil.trim, other->found.fit.surface.pv_nm);
    report_clear(&other->report);
    free(untrimmed);
    return ok && judge(result, err);
}

bool measurement_judge(struct measurement *measurement, struct lane_task *task,
                       struct analysis *analysis, struct error *err)
{
    struct result *result = &measurement->result;
    return measure_and_judge(result, analysis, err) &&
           (result->verdict.outcome != VERDICT_PASS || !result->part.trimmed_within ||
            result->options.recipe.fit.plan.pupil.trim == 0 || doubt_trim(measurement, task, err));
}
