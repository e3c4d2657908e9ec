#include "daemon/jobs/job.h"

#include "daemon/base/cancellation.h"
#include "daemon/base/log.h"
#include "daemon/compute/crash_log.h"
#include "daemon/compute/lane_task.h"
#include "daemon/maps/corrections.h"
#include "daemon/store/archive.h"
#include "daemon/store/frames.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_PAUSE_MS = 500 };

struct job *job_new(struct service *service, struct error *err)
{
    struct job *job = calloc(1, sizeof *job);
    if (job)
        job->service = service;
    else
        error_no_memory(err);
    return job;
}

void job_close(struct job *job)
{
    measurement_close(&job->measurement);
    resource_cache_release(job->service, job->mask);
    resource_cache_release(job->service, job->basis);
    job->mask = job->basis = NULL;
    job->measurement.charged = 0;
}

void job_free(struct job *job)
{
    if (!job)
        return;
    job_close(job);
    corrections_release(job);
    entry_clear(&job->entry);
    free(job->small_map.data);
    free(job);
}

/* Leaves *held NULL when there is no checksum. */
static bool hold(struct job *job, enum resource_kind kind, const char *checksum,
                 const struct buffer *upload, struct cached_resource **held, struct error *err)
{
    if (!*checksum || *held)
        return true;
    size_t *charged = &job->measurement.charged;
    *held = resource_cache_get(job->service, kind, checksum,
                               pool_cost(buffer_bytes(upload).size) + *charged, err);
    if (*held)
        *charged += pool_cost(buffer_bytes((*held)->charge).size);
    return *held != NULL;
}

static bool attach_basis(const struct job *job, struct measure_options *options, struct error *err)
{
    struct plan_spec *plan = &options->fit.plan;
    const struct modes *stack = plan->modes.stack = job->basis->modes;
    memcpy(plan->modes.id, stack->id, MODES_ID_SIZE);
    return plan->terms <= stack->count ||
           error_set(err, ERR_BAD_OPTION,
                     "terms cannot be %d: it counts the modes of basis=%s, which has %d; Fringe "
                     "terms are added with zernike_terms",
                     plan->terms, options->basis, stack->count);
}

bool job_open(struct job *job, struct buffer *upload, struct measure_options options,
              struct error *err)
{
    const struct provenance *provenance = &job->entry.provenance;
    if (!hold(job, RESOURCE_MASK, provenance->mask, upload, &job->mask, err) ||
        !hold(job, RESOURCE_BASIS, provenance->basis, upload, &job->basis, err) ||
        (job->basis && !attach_basis(job, &options, err)))
        return false;
    if (job->mask) {
        options.fit.plan.pupil.mask = job->mask->mask.bits;
        options.fit.plan.pupil.mask_serial = job->mask->mask.bits->serial;
    }
    corrections_release(job);
    struct result *result = &job->measurement.result;
    return measurement_open(&job->measurement, job->service, upload, &options, err) &&
           (!job->mask || options.input.recorded ||
            mask_place(&job->mask->mask, input_grid(&result->input),
                       &result->options.fit.plan.pupil, &result->warnings, err)) &&
           corrections_attach(job, err);
}

bool job_reopen(struct job *job, struct buffer *upload, struct error *err)
{
    struct measure_options options;
    return entry_options(&job->entry, &options, err) && job_open(job, upload, options, err);
}

struct outing {
    struct job *job;
    struct visit visit;
};

static bool measure_and_visit(void *context, struct fitter *fitter, struct error *err)
{
    const struct outing *outing = context;
    struct job *job = outing->job;
    bool ok = measurement_run(&job->measurement, fitter, err) &&
              outing->visit.run(outing->visit.context, job, fitter, err);
    measurement_rest(&job->measurement);
    return ok;
}

bool job_visit(struct job *job, struct visit visit, struct error *err)
{
    struct errand errand = {measure_and_visit,
                            &(struct outing){job, visit},
                            {job->entry.source, job->entry.id, job->crashes > 0},
                            .watched = job->stored};
    bool ok = errand_run(job->service, &errand, err);
    struct result *result = &job->measurement.result;
    result->timing =
        (struct timing){result->input.header.cloud.places ? "cpu" : job->service->backend->name,
                        job->receive_ms, errand.queue_ms, errand.compute_ms};
    return ok;
}

/* Whether keep=auto takes in the frame: that of a part which is judged, or has a name. */
static bool auto_keeps_frame(const struct measure_options *options)
{
    return options->keep == KEEP_AUTO && (options->limits.count > 0 || *options->part);
}

/* Now, while the fit is at hand, so that the frame can later go without any work that could fail.
 */
static bool draw_small_map(struct job *job, struct error *err)
{
    /* A frame that the pool can hold, but not beside its map, is measured all the same. */
    return !auto_keeps_frame(&job->measurement.result.options) ||
           small_map_draw(&job->measurement, &job->small_map, err) || err->code == ERR_TOO_LARGE;
}

static bool judge(void *context, struct job *job, struct fitter *fitter, struct error *err)
{
    (void)context, (void)fitter;
    return draw_small_map(job, err) && measurement_judge(&job->measurement, err);
}

static bool compute(struct job *job, struct error *err)
{
    return job_visit(job, (struct visit){judge, NULL}, err);
}

static void reconcile_frame(const struct job *job)
{
    struct store *store = job->service->store;
    pthread_mutex_lock(&store->retention_lock);
    frames_reconcile(store, job->entry.id);
    pthread_mutex_unlock(&store->retention_lock);
}

/* Takes the body. */
static bool conclude(struct job *job, char *body, bool durable, struct error *err)
{
    struct entry *entry = &job->entry;
    struct store *store = job->service->store;
    free(entry->body);
    entry->body = body;
    bool ok = (body || error_no_memory(err)) &&
              (job->stored || !entry->frame_kept ||
               frames_write(store, entry->id, buffer_bytes(job->measurement.upload), err)) &&
              archive_add(job->service, entry, job->measurement.upload,
                          (struct bytes){job->small_map.data, job->small_map.size}, durable, err);
    if (job->stored || entry->frame_kept)
        reconcile_frame(job);
    return ok;
}

static bool archive_result(struct job *job, struct error *err)
{
    const struct result *result = &job->measurement.result;
    /* One that is larger than the whole budget would only push out all the others, and then go. */
    long long size = (long long)job->measurement.upload->size;
    bool budgeted =
        auto_keeps_frame(&result->options) && size <= service_auto_frames_budget(job->service);
    job->entry.auto_bytes = budgeted ? size : 0;
    job->entry.frame_kept = budgeted || result->options.keep == KEEP_FRAME;
    enum verdict_outcome outcome = result->verdict.outcome;
    job->entry.verdict = outcome == VERDICT_NONE ? NULL : verdict_names[outcome];
    bool ok = conclude(job, result_body(result, &job->entry.provenance, job->entry.checksum),
                       result->options.keep != KEEP_NONE, err);
    if (ok && !job->entry.draft)
        prometheus_measured(job->service->prometheus, job->entry.source, result);
    return ok;
}

/* The frame stays on disk, since the client may have no other copy. */
static bool archive_failure(struct job *job, const struct error *failure, struct error *err)
{
    struct measure_options options;
    job->entry.frame_kept = failure->code != ERR_FRAME_GONE;
    job->small_map.size = 0;
    if (!entry_options_as_given(&job->entry, &options, err) ||
        !conclude(job, figureless_body("failed", &options, &job->entry.provenance, failure), true,
                  err))
        return false;
    log_problem(failure, "failed", job->entry.id, job->entry.source);
    prometheus_measured(job->service->prometheus, job->entry.source, NULL);
    return true;
}

bool job_measure(struct job *job, struct error *err)
{
    return compute(job, err) && archive_result(job, err);
}

bool job_store(struct job *job, struct error *err)
{
    struct store *store = job->service->store;
    job->stored = frames_write(store, job->entry.id, buffer_bytes(job->measurement.upload), err) &&
                  store_write(store, (struct change){entries_add_job, NULL, &job->entry}, err);
    if (!job->stored)
        reconcile_frame(job);
    return job->stored;
}

bool job_pause(const struct service *service, double since_ms)
{
    usleep((useconds_t)(1e3 * fmin(1 + monotonic_ms() - since_ms, LONGEST_PAUSE_MS)));
    return service->state != SERVICE_STOPPING;
}

static bool load_frame(struct job *job, struct error *err)
{
    struct buffer *upload = frames_read(job->service->store, job->entry.id, job->entry.checksum,
                                        job->service->pool, err);
    bool ok = upload && job_reopen(job, upload, err);
    if (!ok) /* or the next try would take it for opened */
        job_close(job);
    buffer_release(upload);
    return ok;
}

bool job_may_pass(const struct service *service, const struct error *err, double since_ms)
{
    int status = error_codes[err->code].status;
    if (err->code == ERR_OUT_OF_MEMORY)
        return monotonic_ms() - since_ms < service->config.stall_timeout_s * 1e3;
    return status == 429 || status == 503 || err->code == ERR_CANCELLED;
}

/* With a body, the next try would take the job for a stored result, and draw it without judging. */
static void forget_outcome(struct entry *entry)
{
    free(entry->body);
    entry->body = NULL;
    entry->verdict = NULL;
    entry->auto_bytes = 0;
}

/* False when it gives up, as the daemon is stopping or the job is being deleted. */
static bool record_outcome(struct job *job, const struct error *failure, struct error *err)
{
    double since_ms = monotonic_ms();
    while (!(failure ? archive_failure(job, failure, err) : archive_result(job, err)))
        if (!job_pause(job->service, since_ms) || cancelled()) {
            forget_outcome(&job->entry);
            return false;
        }
    return true;
}

static bool check_strikes(const struct job *job, struct error *err)
{
    return job->crashes < CRASHES_TO_FAIL ||
           error_set(err, ERR_JOB_CRASHED,
                     "the daemon crashed twice on this frame, the second time running it alone; "
                     "the frame is kept");
}

static bool run_and_record(struct job *job, double since_ms, struct error *err)
{
    if (check_strikes(job, err) && (job->measurement.upload || load_frame(job, err)) &&
        compute(job, err))
        return record_outcome(job, NULL, err);
    struct error failure = *err;
    return !job_may_pass(job->service, &failure, since_ms) && record_outcome(job, &failure, err);
}

/* False when it should be tried again. A job that has been deleted needs nothing more. */
static bool attempt(struct job *job, double since_ms, struct error *err)
{
    struct cancellation cancellation;
    struct entry stored = {0};
    cancellation_begin_job(&cancellation, job->service, JOB_MEASUREMENT, job->entry.id);
    bool ended = entries_find(job->service->store, job->entry.id, NULL, &stored, err) &&
                 (!*stored.id || stored.body || run_and_record(job, since_ms, err));
    cancellation_end(&cancellation);
    entry_clear(&stored);
    return ended;
}

void job_finish(struct job *job)
{
    struct error err;
    double since_ms = monotonic_ms();
    while (!attempt(job, since_ms, &err)) {
        /* Its frame is on disk, and the memory may be what another job is waiting for. */
        job_close(job);
        if (!job_pause(job->service, since_ms))
            return;
    }
}

bool job_resume(struct service *service, const char *id, struct error *err)
{
    struct job *job = job_new(service, err);
    bool ended = job && entries_find(service->store, id, NULL, &job->entry, err);
    if (ended) {
        job->stored = true;
        job->crashes = crash_count(id);
        ended = attempt(job, service->started_ms, err);
    }
    job_free(job);
    return ended;
}
