/* The job that ends in a measurement: of an upload, of an earlier frame, or of a derived map. */
#include "daemon/jobs/asked.h"
#include "daemon/jobs/runner.h"
#include "daemon/maps/measurement.h"
#include "daemon/maps/small_map.h"
#include "daemon/store/frames.h"

#include <stdlib.h>
#include <string.h>

struct measure_job {
    struct job job;
    struct entry first; /* that has its key */
    struct buffer
        *frame; /* NULL for an empty body, and for a retry whose frame could not be made */
    struct measurement measurement;
    struct small_map small_map;
    enum keep keep;
    bool pin; /* a retry asks for the first's frame to be kept */
    double receive_ms;
};

static struct measure_job *own(struct job *job)
{
    return CONTAINER_OF(job, struct measure_job, job);
}

static struct archive *archive_of(const struct job *job)
{
    return job->jobs->loader->archive;
}

static void name_job(struct measure_job *self)
{
    memcpy(self->job.name, self->measurement.entry.id, ID_SIZE);
    self->job.id = self->measurement.entry.id;
    self->job.key = self->measurement.entry.key;
    self->job.source = self->measurement.entry.source;
}

/* A stored difference is drawn from both frames, so the other must be out of the budget's reach. */
static bool pin_subtracted(struct loader *loader, const struct measure_options *options,
                           struct error *err)
{
    if (!*options->subtract || options->keep == KEEP_NONE)
        return true;
    struct entry subtracted = {0};
    bool ok = archive_find(loader->archive, options->subtract, &subtracted, err) &&
              ((subtracted.frame_kept && subtracted.auto_bytes == 0) ||
               archive_keep(loader->archive, options->subtract, &subtracted, err));
    entry_clear(&subtracted);
    return ok;
}

/* Whatever the body holds beside the procedure's own members is an option of the measurement. */
static bool read_derivation(const struct procedure *procedure, const struct submission *submission,
                            struct derivation_request *request, struct error *err)
{
    struct bytes text = buffer_bytes(submission->body);
    struct settings *given = submission->options;
    struct measure_options checked;
    json_t *body = json_parse_object(text.data, text.size, "the request", err);
    request->inputs = json_incref(json_object_get(body, procedure->inputs));
    json_object_del(body, procedure->inputs);
    bool ok = body && settings_add_json(given, body, err);
    json_decref(body);
    for (size_t i = 0; ok && i < procedure->options.count; i++) {
        const char *name = procedure->options.rows[i].name, *value = settings_get(given, name);
        ok = !value || settings_add(&request->options, name, value, err);
        settings_remove(given, name);
    }
    return ok && options_parse(&measure_option_table, given, &checked, err);
}

/* When the frame cannot be made again, as `cause` says, finds the finished measurement with the
 * key. */
static bool find_without_frame(struct measure_job *self, const char *key, const struct error *cause)
{
    struct error ignored;
    if (!key || !*key || (cause->code != ERR_FRAME_GONE && cause->code != ERR_NOT_FOUND))
        return false;
    for (long long seen = -1; !self->first.body;) {
        entry_clear(&self->first);
        if (!jobs_wait(self->job.jobs, &seen, &ignored) ||
            !archive_find_key(archive_of(&self->job), key, &self->first, &ignored) ||
            !*self->first.id)
            return false;
    }
    return true;
}

static bool has_same_inputs(const struct entry *first, const struct procedure *procedure,
                            const char *parent, const struct derivation_request *request)
{
    json_t *result = parent || *first->provenance.parent ? NULL : json_parse_own(first->body);
    bool same = parent ? strcmp(first->provenance.parent, parent) == 0
                       : result && procedure->derived(result, request);
    json_decref(result);
    return same;
}

static bool open_job(struct job *job, const struct procedure *procedure,
                     const struct submission *submission, struct error *err)
{
    struct measure_job *self = own(job);
    struct loader *loader = job->jobs->loader;
    struct entry *entry = &self->measurement.entry, parent = {0};
    struct derivation_request request = {0};
    struct measure_options options;
    bool made = procedure->derive || submission->parent;
    if (procedure->derive)
        self->frame = read_derivation(procedure, submission, &request, err)
                          ? procedure->derive(loader, &request, err)
                          : NULL;
    else if (submission->parent)
        self->frame = archive_find_finished(loader->archive, submission->parent, &parent, err)
                          ? archive_frame(loader->archive, &parent, err)
                          : NULL;
    else if (submission->body)
        self->frame = buffer_hold(submission->body);

    /* If the parent has gone too, its options live on in the first. */
    bool lacks_frame = made && !self->frame;
    const struct entry *base = !submission->parent ? NULL : parent.body ? &parent : &self->first;
    bool ok =
        (!lacks_frame ||
         (find_without_frame(self, settings_get(submission->options, "key"), err) &&
          has_same_inputs(&self->first, procedure, submission->parent, &request))) &&
        asked_describe(loader, submission->options, base, entry, &options, err) &&
        (lacks_frame || (measurement_open(&self->measurement, loader, self->frame, &options, err) &&
                         pin_subtracted(loader, &options, err)));
    if (ok) {
        name_job(self);
        job->wait = options.wait;
        self->keep = options.keep;
        self->receive_ms = submission->receive_ms;
        entry->provenance.received_ms = submission->received_ms;
        /* A frame that is known need not be hashed again, which outlasts a fit. */
        const char *known = lacks_frame ? self->first.checksum : parent.checksum;
        bool needs_checksum = *entry->key || options.keep != KEEP_NONE;
        if (needs_checksum && *known)
            memcpy(entry->checksum, known, CHECKSUM_SIZE);
        else if (needs_checksum)
            frame_checksum(buffer_bytes(self->frame), entry->checksum);
    }
    json_decref(request.inputs);
    settings_clear(&request.options);
    entry_clear(&parent);
    return ok;
}

static enum job_state state_of(const struct entry *entry)
{
    return !*entry->id ? JOB_ABSENT : entry->body ? JOB_FINISHED : JOB_PENDING;
}

static bool find_first(struct job *job, enum job_state *state, struct error *err)
{
    struct measure_job *self = own(job);
    entry_clear(&self->first);
    if (!archive_find_key(archive_of(job), job->key, &self->first, err))
        return false;
    if ((*state = state_of(&self->first)) == JOB_ABSENT)
        return self->frame ||
               error_set(err, ERR_NOT_FOUND, "the measurement with this key has just been deleted");
    measurement_close(&self->measurement); /* the first may be waiting for its memory */
    bool ok = asked_check_same(&self->first, &self->measurement.entry, err) &&
              asked_check_kept(&self->first, self->keep, &self->pin, err);
    job->awaits_first = job->wait || self->pin;
    return ok;
}

static bool repeat(struct job *job, struct error *err)
{
    struct measure_job *self = own(job);
    entry_clear(&self->measurement.entry);
    self->measurement.entry = self->first;
    self->first = (struct entry){0};
    name_job(self);
    return (!self->pin || archive_keep_copy(archive_of(job), job->name, self->frame,
                                            &self->measurement.entry, err)) &&
           (!job->wait || archive_check_done(&self->measurement.entry, err));
}

/* Whether keep=auto takes in the frame: that of a part which is judged, or has a name. */
static bool auto_keeps_frame(const struct measure_options *options)
{
    return options->keep == KEEP_AUTO && (options->limits.count > 0 || *options->part);
}

static bool reopen(struct measure_job *self, struct error *err)
{
    struct loader *loader = self->job.jobs->loader;
    struct measure_options options;
    return (self->frame = frames_read(loader->archive->store, self->measurement.entry.id,
                                      self->measurement.entry.checksum, loader->pool, err)) &&
           entry_options(&self->measurement.entry, &options, err) &&
           measurement_open(&self->measurement, loader, self->frame, &options, err);
}

static bool run(struct job *job, struct error *err)
{
    struct measure_job *self = own(job);
    struct measurement *measurement = &self->measurement;
    if (!self->frame && !reopen(self, err))
        return false;
    struct lane_task task = measurement_task(measurement);
    struct analysis analysis;
    task.request.alone = job->crashes > 0;
    task.watched = job->stored;
    /* The small map is drawn now, so that the frame can later go without any work that could fail.
     * A frame that the pool can hold, but not beside that map, is measured all the same. */
    while (lane_task_next(&task, err))
        task.ok =
            measurement_fit(measurement, &task, &analysis, err) &&
            (!auto_keeps_frame(&measurement->result.options) ||
             small_map_draw(&analysis, &self->small_map, err) || err->code == ERR_TOO_LARGE) &&
            measurement_judge(measurement, &task, &analysis, err);
    measurement->result.timing =
        (struct timing){task.cloud.places ? "cpu" : task.compute->backend->name, self->receive_ms,
                        task.queue_ms, task.compute_ms};
    return task.ok;
}

static void reconcile_frame(const struct measure_job *self)
{
    struct store *store = archive_of(&self->job)->store;
    pthread_mutex_lock(&store->retention_lock);
    frames_reconcile(store, self->measurement.entry.id);
    pthread_mutex_unlock(&store->retention_lock);
}

/* Gives the entry its body, and says what is kept. Returns whether the result goes on disk. */
static bool note_result(struct measure_job *self)
{
    const struct result *result = &self->measurement.result;
    struct entry *entry = &self->measurement.entry;
    /* One that is larger than the whole budget would only push out all the others, and then go. */
    long long size = (long long)self->frame->size;
    bool budgeted =
        auto_keeps_frame(&result->options) && size <= retention_budget(self->job.jobs->retention);
    entry->auto_bytes = budgeted ? size : 0;
    entry->frame_kept = budgeted || result->options.keep == KEEP_FRAME;
    entry->verdict =
        result->verdict.outcome == VERDICT_NONE ? NULL : verdict_names[result->verdict.outcome];
    entry->body = result_body(result, &entry->provenance, entry->checksum);
    return result->options.keep != KEEP_NONE;
}

/* The frame stays on disk, since the client may have no other copy. */
static void note_failure(struct measure_job *self, const struct error *failure)
{
    struct entry *entry = &self->measurement.entry;
    struct measure_options options;
    entry->frame_kept = failure->code != ERR_FRAME_GONE;
    self->small_map.size = 0;
    if (entry_options_as_given(entry, &options, &(struct error){0}))
        entry->body = unmeasured_body("failed", &options, &entry->provenance, failure);
}

static bool record(struct job *job, const struct error *failure, struct error *err)
{
    struct measure_job *self = own(job);
    struct entry *entry = &self->measurement.entry;
    struct archive *archive = archive_of(job);
    if (failure)
        note_failure(self, failure);
    bool durable = failure || note_result(self);
    bool ok = (entry->body || error_no_memory(err)) &&
              (job->stored || !entry->frame_kept ||
               frames_write(archive->store, entry->id, buffer_bytes(self->frame), err)) &&
              archive_add(archive, entry, self->frame,
                          (struct bytes){self->small_map.data, self->small_map.size}, durable, err);
    if (job->stored || entry->frame_kept)
        reconcile_frame(self);
    if (ok && !entry->draft)
        prometheus_measured(job->jobs->prometheus, entry->source,
                            failure ? NULL : &self->measurement.result);
    if (!ok) { /* with a body, the next try would take the job for a result, and not judge it */
        free(entry->body);
        entry->body = NULL;
        entry->verdict = NULL;
        entry->auto_bytes = 0;
    }
    return ok;
}

static bool start(struct job *job, struct error *err)
{
    struct measure_job *self = own(job);
    struct store *store = archive_of(job)->store;
    if (job->wait)
        return run(job, err) && record(job, NULL, err);
    job->stored =
        frames_write(store, self->measurement.entry.id, buffer_bytes(self->frame), err) &&
        store_write(store, (struct change){entries_add_job, NULL, &self->measurement.entry}, err);
    if (!job->stored)
        reconcile_frame(self);
    return job->stored;
}

static bool load(struct job *job, enum job_state *state, struct error *err)
{
    struct measure_job *self = own(job);
    struct entry stored = {0}, *found = job->id ? &stored : &self->measurement.entry;
    bool ok = entries_find(archive_of(job)->store, job->name, NULL, found, err);
    *state = state_of(found);
    if (ok && *state == JOB_PENDING && !job->id)
        name_job(self);
    entry_clear(&stored);
    return ok;
}

static char *document(struct job *job)
{
    return archive_document(archive_of(job), &own(job)->measurement.entry);
}

static void release(struct job *job)
{
    struct measure_job *self = own(job);
    measurement_close(&self->measurement);
    buffer_release(self->frame);
    self->frame = NULL;
}

static void clear(struct job *job)
{
    entry_clear(&own(job)->measurement.entry);
    entry_clear(&own(job)->first);
    free(own(job)->small_map.data);
}

static bool remove_measurement(struct loader *loader, const char *id, struct error *err)
{
    struct archive *archive = loader->archive;
    struct entry entry = {0};
    pthread_mutex_lock(&archive->store->retention_lock);
    bool ok = (archive_find_finished(archive, id, &entry, err) || err->code == ERR_NOT_FINISHED) &&
              entries_check_unneeded(archive->store, entry.id, err) &&
              archive_remove(archive, &entry, 1, false, err);
    pthread_mutex_unlock(&archive->store->retention_lock);
    entry_clear(&entry);
    return ok;
}

const struct job_type measurement_job = {
    sizeof(struct measure_job),
    "measurements",
    LOCK_RETRY_KEY,
    LOCK_MEASUREMENT_JOB,
    "the daemon crashed twice on this frame, the second time running it alone; the frame is kept",
    open_job,
    find_first,
    repeat,
    start,
    load,
    run,
    record,
    document,
    release,
    clear,
    entries_list_jobs,
    remove_measurement};

const struct procedure procedure_measure = {.type = &measurement_job};
