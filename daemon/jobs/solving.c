#include "daemon/jobs/solving.h"

#include "daemon/base/digest.h"
#include "daemon/compute/crash_log.h"
#include "daemon/store/frames.h"
#include "proto/formats/npy.h"
#include "proto/options/timestamp.h"

#include <stdlib.h>
#include <string.h>

#define NOTICEABLY_SMALLER 0.98

/* The state of one run. */
struct run {
    struct solving *solving;
    struct loader *loader;
    struct calibration_result result;
    struct buffer *details[SET_MAX_FLATS];
};

static bool error_in_map(const struct solving *solving, int map, struct error *err)
{
    return error_prefix(err, "measurement %d (%s)", map + 1, solving->request.ids[map]);
}

static bool check_input(struct solving *solving, int map, struct error *err)
{
    struct input_map *input = &solving->inputs[map];
    const struct map_history *history = &input->map.history;
    return input_map_describe(&solving->entries[map], input, NULL, err) &&
           (!history->referenced ||
            error_set(err, ERR_BAD_REQUEST,
                      "its reference was subtracted, so it no longer shows two flats; reanalyze it "
                      "with reference empty")) &&
           (!history->reweighted ||
            error_set(err, ERR_BAD_REQUEST,
                      "it is a weighted or turned sum, so it no longer shows two flats")) &&
           (!input->map.meaning.of_wavefront || !isnan(input->map.meaning.wedge) ||
            error_set(
                err, ERR_AMBIGUOUS,
                "it is a wavefront, and the flats are surfaces; measure the maps with wedge=1 "
                "if they are twice the surface, or with quantity=surface if they have been "
                "halved already")) &&
           input_maps_match(&solving->inputs[0].map, &input->map, true, err);
}

static bool check_memory(const struct solving *solving, struct error *err)
{
    const struct jobs *jobs = solving->job.jobs;
    const struct set *set = &solving->request.set;
    size_t wanted_mib = solve_detail_bytes(set, &solving->circle) / MIB + 1;
    return (wanted_mib <= (size_t)jobs->config->solve_mib ||
            error_set(
                err, ERR_TOO_LARGE,
                "method=pixel needs %zu MiB for this set, and solve_mib is %d; raise it, or use "
                "fewer or smaller maps",
                wanted_mib, jobs->config->solve_mib)) &&
           pool_could_hold(jobs->loader->pool,
                           pool_cost(detail_file_size(&solving->circle)) * set->flats, err);
}

bool solving_prepare(struct solving *solving, struct error *err)
{
    const struct calibration_options *options = &solving->request.options;
    const struct aperture *given = &options->aperture;
    struct footprint footprints[SET_MAX_MAPS] = {0};
    int maps = solving->request.set.maps;
    for (int i = 0; i < maps; i++) {
        if (!check_input(solving, i, err))
            return error_in_map(solving, i, err);
        input_maps_compare(&solving->inputs[0].map, "the first map", &solving->inputs[i].map,
                           solving->request.ids[i], &solving->warnings);
        footprints[i] = solving->inputs[i].footprint;
    }
    solving->circle =
        (struct circle){given->cx, given->cy, given->radius, footprints[0].grid.aspect};
    if (given->kind != APERTURE_GIVEN &&
        !common_circle(footprints, maps, &solving->circle, &solving->warnings, err))
        return false;
    for (int i = 0; i < maps; i++)
        if (!circle_check_within(&solving->circle, footprints[i].grid.window, err))
            return error_in_map(solving, i, err);
    return options->method != METHOD_PIXEL || check_memory(solving, err);
}

/* From memory, or else from the calibration's own copy. NULL on failure. */
static struct measurement *open_map(const struct run *run, int map, struct error *err)
{
    struct archive *archive = run->loader->archive;
    const struct entry *entry = &run->solving->entries[map];
    char file[ID_SIZE];
    calibration_file_name(&run->solving->record, map, file);
    struct buffer *upload = result_cache_frame(archive->results, entry->id);
    return measurement_reopen(
        run->loader, entry,
        upload ? upload : frames_read(archive->store, file, entry->checksum, archive->pool, err),
        err);
}

/* Shrinks the circle until it clears the map's rim. */
static bool find_room(const struct run *run, int map, struct circle *circle, struct error *err)
{
    struct measurement *measurement = open_map(run, map, err);
    if (!measurement)
        return false;
    struct lane_task task = measurement_task(measurement);
    struct analysis analysis;
    const struct bitmask *pupil;
    while (lane_task_next(&task, err))
        task.ok = measurement_fit(measurement, &task, &analysis, err) &&
                  (pupil = fit_pixels(task.ws, err)) &&
                  footprint_room(pupil, circle_within(*circle, analysis.grid->window),
                                 &circle->radius, err);
    measurement_free(measurement);
    return task.ok;
}

/* A measurement's circle encloses its pixels, so a ragged or trimmed rim lies inside it. */
static bool clear_rims(struct run *run, struct error *err)
{
    const struct solving *solving = run->solving;
    struct circle *circle = &run->result.solve.circle;
    *circle = solving->circle;
    int deepest = 0;
    for (int map = 0; map < solving->request.set.maps; map++) {

        struct circle own = solving->circle;
        if (solving->request.options.aperture.kind != APERTURE_GIVEN &&
            footprint_may_be_ragged(&solving->inputs[map].footprint) &&
            !find_room(run, map, &own, err))
            return error_in_map(solving, map, err);
        if (own.radius < circle->radius)
            *circle = own, deepest = map;
    }
    if (circle->radius < NOTICEABLY_SMALLER * solving->circle.radius)
        warning_add(&run->result.warnings, WARN_CIRCLE_REDUCED,
                    "the rim of measurement %d reduces the radius from %.1f to %.1f pixels",
                    deepest + 1, solving->circle.radius, circle->radius);
    return true;
}

/* The height of a flat's surface for each nanometre of the map. */
static double surface_share(const struct map *map)
{
    return map->meaning.of_wavefront ? DEFAULT_WEDGE / meaning_wedge(&map->meaning) : 1;
}

/* The steps' thresholds and corrections are in the map's own heights, so this comes after them. */
static bool refit_scaled(struct result *result, struct workspace *ws, double share,
                         struct error *err)
{
    struct part *part = &result->part;
    part->map.frame.scale_nm *= share;
    part->map.frame.offset_nm *= share;
    part->map.serial = next_serial();
    part->spec.probed = NULL;
    const struct fit_result *fit = fit_part(ws, part, NULL, err);
    if (fit)
        result->found.fit = *fit;
    return fit != NULL;
}

static bool read_map(struct run *run, int map, struct error *err)
{
    struct calibration_result *result = &run->result;
    struct input_map *input = &run->solving->inputs[map];
    const struct entry *entry = &run->solving->entries[map];
    struct measurement *measurement = open_map(run, map, err);
    if (!measurement)
        return false;
    struct recipe *recipe = &measurement->result.options.recipe;
    map_fit_spec(&recipe->fit, result->solve.solution.set.order,
                 circle_within(result->solve.circle, input->map.grid.window));
    recipe->diameter_mm = 0;
    struct lane_task task = measurement_task(measurement);
    struct analysis analysis;
    double share = surface_share(&input->map);
    task.arena.pins = true;
    while (lane_task_next(&task, err))
        task.ok = measurement_fit(measurement, &task, &analysis, err) &&
                  (share == 1 || refit_scaled(&measurement->result, task.ws, share, err)) &&
                  solve_add_map(&result->solve, map, &analysis, err);
    measurement_free(measurement);
    memcpy(result->checksums[map], entry->checksum, CHECKSUM_SIZE);
    result->inputs = json_append(result->inputs, json_parse_own(entry->request));
    return task.ok && input_map_describe(entry, input, &result->warnings, err) &&
           (result->inputs || error_no_memory(err));
}

static bool find_terms(struct run *run, struct error *err)
{
    const struct solving *solving = run->solving;
    const struct calibration_options *options = &solving->request.options;
    double noise_nm[SET_MAX_MAPS];
    run->result.noise_source = isnan(options->noise_nm) ? NOISE_AVERAGES : NOISE_GIVEN;
    for (int map = 0; map < solving->request.set.maps; map++) {
        if (!read_map(run, map, err))
            return error_in_map(solving, map, err);
        noise_nm[map] =
            surface_share(&solving->inputs[map].map) *
            (isnan(options->noise_nm) ? solving->inputs[map].noise_nm : options->noise_nm);
        if (isnan(noise_nm[map]))
            run->result.noise_source = NOISE_CLOSURE;
    }
    return solve_terms(&run->result.solve, noise_nm, options->refine, options->closure_limit_nm,
                       err);
}

/* A stored solve can start again, so only one that a client waits for is worth delaying a stop. */
static bool report(void *context, int done, struct error *err)
{
    const struct job *job = context;
    solve_slot_report(&job->jobs->solve_slot, done);
    return job->stored && job->jobs->loader->compute->lifecycle->state == SERVICE_STOPPING
               ? error_stopping(err)
               : cancel_check(err);
}

static bool find_detail(struct run *run, struct error *err)
{
    struct solve *solve = &run->result.solve;
    double start_ms = monotonic_ms();
    if (!solve_detail(solve, (struct iteration_report){report, &run->solving->job}, err))
        return false;
    run->result.iterate_ms = monotonic_ms() - start_ms;
    for (int flat = 0; flat < solve->solution.set.flats; flat++) {
        struct buffer *file = pool_take(run->loader->pool, detail_file_size(&solve->circle), err);
        if (!(run->details[flat] = file))
            return false;
        buffer_pin(file);
        npy_write_header(SAMPLE_F32, solve->box.width, solve->box.height, file->data);
        if (!solve->backend->cgls.read(solve->cgls, flat, (float *)(file->data + NPY_HEADER_SIZE),
                                       err))
            return false;
    }
    return true;
}

static bool measure_flats(struct run *run, struct error *err)
{
    float *details[SET_MAX_FLATS];
    for (int flat = 0; flat < SET_MAX_FLATS; flat++)
        details[flat] =
            run->details[flat] ? (float *)(run->details[flat]->data + NPY_HEADER_SIZE) : NULL;
    struct lane_task task = system_task(run->loader->compute);
    while (lane_task_next(&task, err))
        task.ok = solve_measure(&run->result.solve, task.ws, details, err);
    return task.ok;
}

static bool write_up(struct run *run, struct error *err)
{
    struct solving *solving = run->solving;
    struct calibration_result *result = &run->result;
    struct calibration_record *record = &solving->record;
    result->files = solving->request.set.maps;
    for (int flat = 0; flat < SET_MAX_FLATS && run->details[flat]; flat++, result->files++) {
        char file[ID_SIZE];
        calibration_file_name(record, result->files, file);
        frame_checksum(buffer_bytes(run->details[flat]), result->checksums[result->files]);
        if (!frames_write(run->loader->archive->store, file, buffer_bytes(run->details[flat]), err))
            return false;
    }
    record->files = result->files;
    free(record->body);
    return ((record->body = calibration_body(&solving->request, result)) || error_no_memory(err)) &&
           digest_text(text_bytes(record->body), record->checksum, err);
}

static bool run_all(struct run *run, enum method method, struct error *err)
{
    struct solving *solving = run->solving;
    struct backend *backend = run->loader->compute->backend;
    struct calibration_result *result = &run->result;
    double start_ms = monotonic_ms();
    result->created_ms = timestamp_now();
    result->first = solving->inputs[0].map;
    if (result->first.meaning.of_wavefront) /* the flats are surfaces, whatever the maps were */
        result->first.meaning =
            (struct meaning){false, result->first.meaning.wavelength_nm, DEFAULT_WEDGE};
    result->inputs = json_array();
    result->solve.solution.set = solving->request.set;
    result->iterate_ms = NAN;
    result->warnings = solving->warnings;
    result->backend = backend->name;
    if (!clear_rims(run, err) || (method == METHOD_PIXEL && !report(&solving->job, 0, err)) ||
        !solve_begin(&result->solve, backend, method == METHOD_PIXEL, err) ||
        !find_terms(run, err) || (method == METHOD_PIXEL && !find_detail(run, err)) ||
        !measure_flats(run, err))
        return false;
    result->compute_ms = monotonic_ms() - start_ms;
    return write_up(run, err);
}

bool solving_run(struct solving *solving, enum method method, struct error *err)
{
    struct jobs *jobs = solving->job.jobs;
    struct run *run = calloc(1, sizeof *run);
    if (!run)
        return error_no_memory(err);
    run->solving = solving;
    run->loader = jobs->loader;
    if (method == METHOD_PIXEL) {
        if (!solve_slot_take(&jobs->solve_slot, solving->record.name, err)) {
            free(run);
            return false;
        }
        crash_log_watch(CRASH_SLOT_SOLVER, solving->job.stored ? solving->record.id : NULL);
    }
    bool ok = run_all(run, method, err);
    if (!ok && err->code == ERR_BACKEND_LOST)
        compute_lose_backend(run->loader->compute, err);
    solve_clear(&run->result.solve);
    if (method == METHOD_PIXEL) {
        crash_log_watch(CRASH_SLOT_SOLVER, NULL);
        solve_slot_release(&jobs->solve_slot);
    }
    for (int flat = 0; flat < SET_MAX_FLATS; flat++)
        buffer_release(run->details[flat]);
    json_decref(run->result.inputs);
    free(run);
    return ok;
}
