#include "daemon/jobs/solving.h"

#include "daemon/base/digest.h"
#include "daemon/compute/crash_log.h"
#include "daemon/compute/lane_task.h"
#include "daemon/store/frames.h"
#include "optics/absolute/detail.h"
#include "optics/absolute/diameter.h"
#include "optics/absolute/planning.h"
#include "proto/formats/npy.h"
#include "proto/options/timestamp.h"

#include <stdlib.h>
#include <string.h>

/* A closure within its limit is still looked into when it passes this share of the maps' RMS. */
#define SUSPECT_CLOSURE 0.01

#define NOTICEABLY_SMALLER 0.98

/* The state of one run. */
struct run {
    struct solving *solving;
    struct calibration_result result;
    struct window box;         /* of residuals and detail */
    struct backend_cgls *cgls; /* NULL unless the method is pixel */
    double *diameters;         /* of the maps, in a classical set */
    struct buffer *details[SET_MAX_FLATS];
    int map;        /* being read */
    size_t samples; /* with data, in all the maps */
};

static bool blame(const struct solving *solving, int map, struct error *err)
{
    return error_set(err, err->code, "measurement %d (%s): %s", map + 1, solving->request.ids[map],
                     err->message);
}

static bool check_source(struct solving *solving, int map, struct error *err)
{
    struct source *source = &solving->sources[map];
    return source_describe(&solving->entries[map], source, err) &&
           (!source->treatment.referenced ||
            error_set(err, ERR_BAD_REQUEST,
                      "its reference was subtracted, so it no longer shows two flats; reanalyze it "
                      "with reference empty")) &&
           sources_match(solving->sources, source, err);
}

static size_t cgls_bytes(const struct solving *solving)
{
    const struct set *set = &solving->request.set;
    struct window box = window_around(&solving->circle, DETAIL_MARGIN);
    struct cgls cgls = cgls_of((struct extent){box.width, box.height}, set->maps, set->flats);
    return sizeof(float) * cgls_size(&cgls) * cgls_images(set->maps, set->flats);
}

static bool check_memory(const struct solving *solving, struct error *err)
{
    const struct service *service = solving->service;
    size_t wanted_mib = cgls_bytes(solving) / MIB + 1;
    return (wanted_mib <= (size_t)service->config.solve_mib ||
            error_set(
                err, ERR_TOO_LARGE,
                "method=pixel needs %zu MiB for this set, and solve_mib is %d; raise it, or use "
                "fewer or smaller maps",
                wanted_mib, service->config.solve_mib)) &&
           pool_could_hold(
               service->pool,
               pool_cost(detail_file_size(&solving->circle)) * solving->request.set.flats, err);
}

bool solving_prepare(struct solving *solving, struct error *err)
{
    const struct calibration_options *options = &solving->request.options;
    const struct aperture *given = &options->aperture;
    struct footprint footprints[SET_MAX_MAPS] = {0};
    int maps = solving->request.set.maps;
    for (int i = 0; i < maps; i++) {
        if (!check_source(solving, i, err))
            return blame(solving, i, err);
        footprints[i] = solving->sources[i].footprint;
    }
    solving->circle = (struct circle){given->cx, given->cy, given->radius,
                                      solving->sources[0].footprint.grid.aspect};
    if (given->kind != APERTURE_GIVEN &&
        !common_circle(footprints, maps, &solving->circle, &solving->warnings, err))
        return false;
    for (int i = 0; i < maps; i++)
        if (!circle_check_within(&solving->circle, footprints[i].grid.window, err))
            return blame(solving, i, err);
    return options->method != METHOD_PIXEL || check_memory(solving, err);
}

static bool take_map_fit(void *context, struct job *job, struct fitter *fitter, struct error *err)
{
    struct run *run = context;
    struct calibration_result *result = &run->result;
    const struct fit_result *fit = &job->measurement.result.found.fit;
    int map = run->map;
    struct map_fit map_fit = {result->circle, run->solving->sources[map].footprint.grid.window,
                              result->solution.set.order, .residual.window = run->box};
    if (!map_fit_holes(&map_fit, fit, &result->holes[map], err))
        return false;
    result->pixels = fit->pixels + result->holes[map];
    result->detail_pv_nm[map] = fit->residual.pv_nm;

    size_t box = result->holes[map] || run->diameters ? window_size(run->box) : 0,
           frame = window_size(map_fit.window);
    struct buffer *memory = NULL;
    if (box || run->cgls) {
        memory = measurement_take(&job->measurement,
                                  sizeof(float) * (box + (box > frame ? box : frame)), err);
        if (!memory)
            return false;
        buffer_pin(memory);
        map_fit.residual.pixels = box ? (float *)memory->data : NULL;
        map_fit.scratch = (float *)memory->data + box;
    }
    double *terms = result->solution.maps[map];
    bool ok = map_fit_take(&map_fit, fitter, fit, terms, err) &&
              (!run->cgls || map_fit_hand_on(&map_fit, fitter, run->cgls, map, err));
    if (ok && run->diameters)
        map_fit_diameter(&map_fit, terms, run->diameters + (size_t)map * run->box.height);
    buffer_release(memory);
    return ok;
}

/* From memory, or else from the calibration's own copy. NULL on failure. */
static struct job *open_map(const struct solving *solving, int map, struct error *err)
{
    struct service *service = solving->service;
    const struct entry *entry = &solving->entries[map];
    char file[ID_SIZE];
    calibration_file_name(&solving->record, map, file);
    struct buffer *upload = result_cache_frame(service->results, entry->id);
    upload =
        upload ? upload : frames_read(service->store, file, entry->checksum, service->pool, err);
    struct job *job = upload ? source_job(service, entry, upload, err) : NULL;
    buffer_release(upload);
    return job;
}

static bool take_room(void *context, struct job *job, struct fitter *fitter, struct error *err)
{
    struct circle *circle = context;
    struct window window = input_grid(&job->measurement.result.input).window;
    return footprint_room(fitter_pupil(fitter), circle_within(*circle, window), &circle->radius,
                          err);
}

/* A measurement's circle encloses its pixels, so a ragged or trimmed rim lies inside it. */
static bool clear_rims(const struct solving *solving, struct calibration_result *result,
                       struct error *err)
{
    struct circle *circle = &result->circle;
    *circle = solving->circle;
    int deepest = 0;
    for (int map = 0; map < solving->request.set.maps; map++) {
        if (solving->request.options.aperture.kind == APERTURE_GIVEN ||
            !footprint_may_be_ragged(&solving->sources[map].footprint))
            continue;
        struct circle own = solving->circle;
        struct job *job = open_map(solving, map, err);
        bool ok = job && job_visit(job, (struct visit){take_room, &own}, err);
        job_free(job);
        if (!ok)
            return blame(solving, map, err);
        if (own.radius < circle->radius)
            *circle = own, deepest = map;
    }
    if (circle->radius < NOTICEABLY_SMALLER * solving->circle.radius)
        warning_add(&result->warnings, WARN_CIRCLE_REDUCED,
                    "the rim of measurement %d reduces the radius from %.1f to %.1f pixels",
                    deepest + 1, solving->circle.radius, circle->radius);
    return true;
}

static bool read_map(struct run *run, int map, struct error *err)
{
    struct solving *solving = run->solving;
    struct calibration_result *result = &run->result;
    const struct entry *entry = &solving->entries[map];
    struct job *job = open_map(solving, map, err);
    if (!job)
        return false;
    struct measure_options *options = &job->measurement.result.options;
    map_fit_spec(&options->fit, solving->request.set.order,
                 circle_within(result->circle, solving->sources[map].footprint.grid.window));
    options->conditioning.diameter_mm = 0;
    run->map = map;
    bool ok = job_visit(job, (struct visit){take_map_fit, run}, err) &&
              source_pass_warnings(entry, &result->warnings, err);
    job_free(job);
    run->samples += result->pixels - result->holes[map];
    memcpy(result->checksums[map], entry->checksum, CHECKSUM_SIZE);
    result->inputs = json_append(result->inputs, json_parse_own(entry->request));
    return ok && (result->inputs || error_no_memory(err));
}

static void settle_noise(const struct solving *solving, struct calibration_result *result)
{
    double given_nm = solving->request.options.noise_nm;
    result->noise_source = isnan(given_nm) ? NOISE_AVERAGES : NOISE_GIVEN;
    for (int i = 0; i < solving->request.set.maps; i++) {
        double noise_nm = isnan(given_nm) ? solving->sources[i].noise_nm : given_nm;
        result->solution.map_noise[i] = noise_nm / sqrt((double)result->pixels);
        if (isnan(noise_nm))
            result->noise_source = NOISE_CLOSURE;
    }
}

static bool solve_terms(struct run *run, struct error *err)
{
    const struct calibration_request *request = &run->solving->request;
    struct calibration_result *result = &run->result;
    struct solution *solution = &result->solution;
    const struct set *set = &solution->set;
    for (int map = 0; map < set->maps; map++)
        if (!read_map(run, map, err))
            return blame(run->solving, map, err);
    settle_noise(run->solving, result);
    if (!solution_find(solution, request->options.refine, err))
        return false;
    if (run->diameters)
        diameter_solve(set, run->diameters, run->box.height,
                       result->diameters = run->diameters + (size_t)3 * run->box.height);
    double power = 0;
    for (int map = 0; map < set->maps; map++)
        power += coeffs_power(solution->maps[map], set->order) / set->maps;
    return !(solution->closure_nm >
             fmin(request->options.closure_limit_nm, SUSPECT_CLOSURE * sqrt(power))) ||
           diagnose(&request->set, solution->maps, &result->diagnosis, err);
}

/* A stored solve can start again, so only one that a client waits for is worth delaying a stop. */
static bool report(void *context, int done, struct error *err)
{
    const struct solving *solving = context;
    struct service *service = solving->service;
    solve_slot_report(&service->solve_slot, done);
    return solving->stored && service->state == SERVICE_STOPPING ? error_stopping(err)
                                                                 : cancel_check(err);
}

static bool find_blind_detail(struct calibration_result *result, struct error *err)
{
    struct set finest = result->solution.set;
    double gains[ZERNIKE_MAX_ORDER + 1];
    finest.order = ZERNIKE_MAX_ORDER;
    if (!set_gains(&finest, gains, err))
        return false;
    for (int m = finest.order; m > result->solution.set.order; m--)
        result->blind_detail = isinf(gains[m]) ? m : result->blind_detail;
    return true;
}

static bool solve_detail(struct run *run, struct error *err)
{
    struct service *service = run->solving->service;
    struct calibration_result *result = &run->result;
    struct circle circle = circle_within(result->circle, run->box);
    double squares, start_ms = monotonic_ms();
    if (!detail_solve(service->backend, run->cgls, &result->solution.set, &circle,
                      (struct progress){report, run->solving}, &squares, err))
        return false;
    result->iterate_ms = monotonic_ms() - start_ms;
    result->pixel_closure_nm = sqrt(squares / (double)run->samples);
    for (int flat = 0; flat < result->solution.set.flats; flat++) {
        struct buffer *file = pool_take(service->pool, detail_file_size(&result->circle), err);
        if (!(run->details[flat] = file))
            return false;
        buffer_pin(file);
        npy_write_header(SAMPLE_F32, run->box.width, run->box.height, file->data);
        if (!service->backend->cgls_read(run->cgls, flat, (float *)(file->data + NPY_HEADER_SIZE),
                                         err))
            return false;
    }
    return find_blind_detail(result, err);
}

static bool measure_flats(void *context, struct fitter *fitter, struct error *err)
{
    struct run *run = context;
    struct calibration_result *result = &run->result;
    const struct set *set = &result->solution.set;
    struct figure figures[SET_MAX_FLATS];
    for (int flat = 0; flat < set->flats; flat++) {
        struct buffer *file = run->details[flat];
        figures[flat] =
            (struct figure){set->order,
                            result->solution.flats[flat],
                            {file ? (float *)(file->data + NPY_HEADER_SIZE) : NULL, run->box},
                            result->circle,
                            detail_shift(set, &result->circle, flat)};
    }
    return figures_measure(fitter_engine(fitter), figures, set->flats, result->figures, err);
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
        if (!frames_write(solving->service->store, file, buffer_bytes(run->details[flat]), err))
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
    struct service *service = solving->service;
    struct backend *backend = service->backend;
    struct calibration_result *result = &run->result;
    const struct set *set = &solving->request.set;
    double start_ms = monotonic_ms();
    result->created_ms = timestamp_now();
    result->grid = solving->sources[0].footprint.grid;
    result->treatment = solving->sources[0].treatment;
    result->inputs = json_array();
    result->solution.set = *set;
    result->pixel_closure_nm = result->iterate_ms = NAN;
    result->warnings = solving->warnings;
    result->backend = backend->name;
    if (!clear_rims(solving, result, err))
        return false;
    run->box = window_around(&result->circle, DETAIL_MARGIN);
    if (set_is_classical(set) &&
        !(run->diameters = calloc((size_t)6 * run->box.height, sizeof(double))))
        return error_no_memory(err);
    if (method == METHOD_PIXEL &&
        !(report(solving, 0, err) &&
          (run->cgls = backend->cgls_new(backend, (struct extent){run->box.width, run->box.height},
                                         set->maps, set->flats, err))))
        return false;
    if (!solve_terms(run, err) || (run->cgls && !solve_detail(run, err)) ||
        !errand_aside(service, measure_flats, run, err))
        return false;
    result->compute_ms = monotonic_ms() - start_ms;
    return write_up(run, err);
}

bool solving_run(struct solving *solving, enum method method, struct error *err)
{
    struct service *service = solving->service;
    struct run *run = calloc(1, sizeof *run);
    if (!run)
        return error_no_memory(err);
    run->solving = solving;
    if (method == METHOD_PIXEL) {
        if (!solve_slot_take(&service->solve_slot, solving->record.name, err)) {
            free(run);
            return false;
        }
        crash_log_watch(CRASH_SLOT_SOLVER, solving->stored ? solving->record.id : NULL);
    }
    bool ok = run_all(run, method, err);
    if (!ok && err->code == ERR_BACKEND_LOST)
        service_lose_backend(service, err);
    if (run->cgls)
        service->backend->cgls_free(run->cgls);
    if (method == METHOD_PIXEL) {
        crash_log_watch(CRASH_SLOT_SOLVER, NULL);
        solve_slot_release(&service->solve_slot);
    }
    for (int flat = 0; flat < SET_MAX_FLATS; flat++)
        buffer_release(run->details[flat]);
    json_decref(run->result.inputs);
    free(run->diameters);
    free(run);
    return ok;
}
