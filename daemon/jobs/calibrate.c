#include "daemon/jobs/calibrate.h"

#include "daemon/base/cancellation.h"
#include "daemon/base/ids.h"
#include "daemon/base/log.h"
#include "daemon/compute/crash_log.h"
#include "daemon/jobs/solving.h"
#include "daemon/maps/flats.h"
#include "daemon/store/archive.h"
#include "daemon/store/frames.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { POLL_US = 20000 };

static struct solving *solving_new(struct service *service, struct error *err)
{
    struct solving *solving = calloc(1, sizeof *solving);
    if (solving)
        solving->service = service;
    else
        error_no_memory(err);
    return solving;
}

static void solving_free(struct solving *solving)
{
    for (int i = 0; solving && i < solving->request.set.maps; i++)
        entry_clear(&solving->entries[i]);
    if (solving)
        calibration_record_clear(&solving->record);
    free(solving);
}

static char *document_of(struct service *service, const struct calibration_record *record)
{
    int done = solve_slot_progress(&service->solve_slot, record->name);
    char *document;
    if (!record->body)
        return unfinished_calibration_body(record->name, done < 0 ? "queued" : "running",
                                           max_int(done, 0), NULL);
    if (!*record->checksum)
        return strdup(record->body);
    return asprintf(&document, "{\"sha256\":\"%s\",%s", record->checksum, record->body + 1) < 0
               ? NULL
               : document;
}

char *calibration_document(struct service *service, const char *name, struct error *err)
{
    struct calibration_record record = {0};
    char *document = NULL;
    bool running = solve_slot_progress(&service->solve_slot, name) >= 0;
    if (calibration_find(service, name, &record, err) || (running && err->code == ERR_NOT_FOUND)) {
        /* One that a client waits for is not in the store until it is done. */
        snprintf(record.name, sizeof record.name, "%s", name);
        if (!(document = document_of(service, &record)))
            error_no_memory(err);
    }
    calibration_record_clear(&record);
    return document;
}

static void respond_with(struct request *request, const struct calibration_record *record,
                         bool waited)
{
    char location[RESOURCE_NAME_MAX + 32];
    snprintf(location, sizeof location, "/v1/calibrations/%s", record->name);
    if (!waited)
        respond_header(request, "Location", location);
    respond_text(request, waited ? 200 : 202, JSON_TYPE, document_of(request->service, record));
}

static bool check_same(const struct solving *solving, const struct calibration_record *first,
                       struct error *err)
{
    return (first->request && strcmp(first->request, solving->record.request) == 0) ||
           error_set(err, ERR_NAME_TAKEN,
                     "%s exists, and a calibration never changes; choose another name",
                     first->name);
}

/* The same request again is a retry, and gets the first one's answer. */
static bool repeat(struct request *request, const struct solving *solving,
                   struct calibration_record *first, struct error *err)
{
    const struct calibration_options *options = &solving->request.options;
    if (!check_same(solving, first, err))
        return false;
    while (options->wait && !first->body) {
        if (request->service->state == SERVICE_STOPPING)
            return error_stopping(err);
        usleep(POLL_US);
        if (!cancel_check(err) || !calibration_find(request->service, options->name, first, err) ||
            !check_same(solving, first, err))
            return false;
    }
    if (options->wait && !calibration_check_done(first, err))
        return false;
    respond_with(request, first, options->wait);
    return true;
}

static bool find_inputs(struct solving *solving, struct error *err)
{
    for (int i = 0; i < solving->request.set.maps; i++)
        if (!source_find(solving->service, solving->request.ids[i], &solving->entries[i], err))
            return error_set(err, err->code, "measurement %d: %s", i + 1, err->message);
    return true;
}

/* A frame that is on disk gets a second name there, which costs neither time nor space. */
static bool hold_frames(struct solving *solving, struct error *err)
{
    struct service *service = solving->service;
    for (int i = 0; i < solving->request.set.maps; i++) {
        struct entry *entry = &solving->entries[i];
        char file[ID_SIZE];
        calibration_file_name(&solving->record, i, file);
        if (entry->frame_kept && frames_link(service->store, entry->id, file))
            continue;
        struct buffer *upload = archive_frame(service, entry, err);
        bool ok = upload && frames_write(service->store, file, buffer_bytes(upload), err);
        frame_checksum(buffer_bytes(ok ? upload : NULL), entry->checksum);
        buffer_release(upload);
        if (!ok)
            return false;
    }
    return frames_sync(service->store, err);
}

static void reconcile_files(const struct solving *solving)
{
    const struct set *set = &solving->request.set;
    calibration_reconcile(solving->service, &solving->record,
                          set->maps +
                              (solving->request.options.method == METHOD_PIXEL ? set->flats : 0));
}

static void forget_outcome(struct solving *solving)
{
    struct calibration_record *record = &solving->record;
    free(record->body);
    record->body = NULL;
    record->checksum[0] = '\0';
    record->files = solving->request.set.maps;
    record->inputs = solving->entries;
}

/* A pixel solve that nobody waits for has its terms solved first, so that refusals come at once. */
static bool begin(struct solving *solving, struct error *err)
{
    const struct calibration_options *options = &solving->request.options;
    bool later = !options->wait && options->method == METHOD_PIXEL;
    if (!set_check(&solving->request.set, err) || !find_inputs(solving, err) ||
        !solving_prepare(solving, err) || !id_make("calibration", solving->record.id, err))
        return false;
    bool ok = hold_frames(solving, err) &&
              solving_run(solving, later ? METHOD_ZERNIKE : options->method, err);
    if (later)
        forget_outcome(solving);
    ok = ok && calibration_commit(solving->service, &solving->record, err);
    reconcile_files(solving);
    solving->stored = ok && later;
    return ok;
}

/* False when it gives up, as the daemon is stopping or the solve is being deleted. */
static bool record_outcome(struct solving *solving, const struct error *failure)
{
    struct calibration_record *record = &solving->record;
    struct error err;
    double since_ms = monotonic_ms();
    if (failure) {
        log_problem(failure, "failed", record->name, NULL);
        free(record->body);
        record->checksum[0] = '\0';
        if (!(record->body = unfinished_calibration_body(record->name, "failed", 0, failure)))
            return true;
    }
    bool recorded;
    while (!(recorded = calibration_commit(solving->service, record, &err)) &&
           job_pause(solving->service, since_ms) && !cancelled())
        continue;
    reconcile_files(solving);
    return recorded;
}

static bool run_and_record(struct solving *solving, double since_ms)
{
    struct error err;
    if (solving_run(solving, METHOD_PIXEL, &err))
        return record_outcome(solving, NULL);
    return !job_may_pass(solving->service, &err, since_ms) && record_outcome(solving, &err);
}

/* False when it should be tried again. Once it is deleted, its name may pass to another solve. */
static bool attempt(struct solving *solving, double since_ms)
{
    struct cancellation cancellation;
    struct calibration_record stored = {0};
    struct error ignored;
    cancellation_begin_job(&cancellation, solving->service, JOB_SOLVE, solving->record.name);
    bool ended =
        calibrations_find(solving->service->store, solving->record.name, &stored, &ignored) &&
        (strcmp(stored.id, solving->record.id) != 0 || stored.body ||
         run_and_record(solving, since_ms));
    cancellation_end(&cancellation);
    calibration_record_clear(&stored);
    return ended;
}

static void finish(struct solving *solving)
{
    double since_ms = monotonic_ms();
    while (!attempt(solving, since_ms) && job_pause(solving->service, since_ms))
        continue;
}

static bool answer(struct request *request, struct solving *solving, struct error *err)
{
    struct service *service = request->service;
    const struct calibration_options *options = &solving->request.options;
    struct calibration_record first = {0};
    struct name_claim claim = {0};
    calibration_claim(service, options->name, &claim);
    bool ok = calibrations_find(service->store, options->name, &first, err) &&
              (*first.name || begin(solving, err));
    claims_release(&service->claims, &claim.claim);
    if (ok && *first.name) {
        ok = repeat(request, solving, &first, err);
    } else if (ok) {
        /* The solve keeps the request's place in the queue until it is done. */
        struct ticket ticket = solving->stored ? request_take_ticket(request) : (struct ticket){0};
        respond_with(request, &solving->record, options->wait);
        if (solving->stored)
            finish(solving);
        admission_return(&service->admission, &ticket);
    }
    calibration_record_clear(&first);
    return ok;
}

bool calibrate(struct request *request, struct error *err)
{
    struct solving *solving = solving_new(request->service, err);
    bool ok = solving && calibration_request_parse(buffer_bytes(request->body), &request->query,
                                                   &solving->request, err);
    if (ok) {
        struct calibration_record *record = &solving->record;
        memcpy(record->name, solving->request.options.name, sizeof record->name);
        record->request = json_finish(calibration_request_json(&solving->request));
        ok = (record->request || error_no_memory(err)) && answer(request, solving, err);
    }
    solving_free(solving);
    return ok;
}

static bool reload(struct solving *solving, struct error *err)
{
    const struct calibration_record *record = &solving->record;
    if (!calibration_request_parse(text_bytes(record->request), &(struct settings){0},
                                   &solving->request, err))
        return false;
    for (int i = 0; i < solving->request.set.maps; i++)
        if (!calibrations_input(solving->service->store, record, i, &solving->entries[i], err))
            return false;
    return solving_prepare(solving, err) &&
           (crash_count(record->id) < CRASHES_TO_FAIL ||
            error_set(err, ERR_JOB_CRASHED, "the daemon crashed twice during this solve"));
}

/* Whether the solve that an earlier run left is ready to go on. It may have been deleted since. */
static bool take_up(struct service *service, struct solving *solving, const char *name,
                    struct error *err)
{
    bool found = solving && calibrations_find(service->store, name, &solving->record, err);
    if (found && (!*solving->record.name || solving->record.body))
        return false;
    if (found && reload(solving, err))
        return true;
    if (found && error_codes[err->code].status != 503)
        record_outcome(solving, err);
    else
        log_problem(err, "is put off until the next start", name, NULL);
    return false;
}

void calibrate_resume(struct service *service, const char *name)
{
    struct error err;
    struct cancellation cancellation;
    struct solving *solving = solving_new(service, &err);
    cancellation_begin_job(&cancellation, service, JOB_SOLVE, name);
    bool ready = take_up(service, solving, name, &err);
    cancellation_end(&cancellation);
    if (ready) {
        solving->stored = true;
        finish(solving);
    }
    solving_free(solving);
}
