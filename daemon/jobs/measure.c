/* The job that ends in a measurement: of an upload, of an earlier frame, or of a derived map. */
#include "daemon/jobs/asked.h"
#include "daemon/jobs/derivation.h"
#include "daemon/maps/each_part.h"
#include "daemon/maps/small_map.h"
#include "daemon/store/frames.h"
#include "proto/statistics/packed_readings.h"

#include <stdlib.h>
#include <string.h>

struct measure_job {
    struct job job;
    struct entry first; /* that has its key */
    struct buffer
        *frame; /* NULL for an empty body, and for a retry whose frame could not be made */
    struct derivation_request derivation;
    struct measurement measurement;
    struct small_map small_map;
    struct packed_readings readings;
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
    self->job.source = self->measurement.entry.labels[LABEL_SOURCE];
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

/* Whether the job derives its map after the 202, and has only its request for a frame so far. */
static bool holds_request(const struct measure_job *self)
{
    struct bytes frame = buffer_bytes(self->frame);
    return *self->measurement.entry.provenance.procedure &&
           !format_matches(&format_derived, frame) && !format_matches(&format_average, frame);
}

/* These three find the frame and the options. They leave no frame for a retry that can do without.
 */

static bool open_upload(struct measure_job *self, const struct submission *submission,
                        struct measure_options *options, struct error *err)
{
    self->frame = submission->body ? buffer_hold(submission->body) : NULL;
    if (!asked_describe(self->job.jobs->loader, submission->options, NULL, &self->measurement.entry,
                        options, err))
        return false;
    if (submission->checksum && (*options->key || options->keep != KEEP_NONE))
        memcpy(self->measurement.entry.checksum, submission->checksum, CHECKSUM_SIZE);
    return true;
}

/* If the parent has gone too, its options live on in the first. */
static bool open_reanalysis(struct measure_job *self, const struct submission *submission,
                            struct measure_options *options, struct error *err)
{
    struct loader *loader = self->job.jobs->loader;
    struct entry parent = {0};
    self->frame = archive_find_finished(loader->archive, submission->parent, &parent, err)
                      ? archive_frame(loader->archive, &parent, err)
                      : NULL;
    bool ok =
        (self->frame || (find_without_frame(self, settings_get(submission->options, "key"), err) &&
                         strcmp(self->first.provenance.parent, submission->parent) == 0)) &&
        asked_describe(loader, submission->options, parent.body ? &parent : &self->first,
                       &self->measurement.entry, options, err);
    /* A frame that is known need not be hashed again, which outlasts a fit. */
    if (ok && (*options->key || options->keep != KEEP_NONE))
        memcpy(self->measurement.entry.checksum,
               self->frame ? parent.checksum : self->first.checksum, CHECKSUM_SIZE);
    entry_clear(&parent);
    return ok;
}

static bool open_derivation(struct measure_job *self, const struct procedure *procedure,
                            const struct submission *submission, struct measure_options *options,
                            struct error *err)
{
    struct derivation_request *request = &self->derivation;
    struct entry *entry = &self->measurement.entry;
    if (!derivation_read(request, procedure, submission, err) ||
        !asked_describe(self->job.jobs->loader, submission->options, NULL, entry, options, err))
        return false;
    if (options->wait || derivation_check(request, err)) {
        bool defers = !options->wait && request->ids;
        snprintf(entry->provenance.procedure, sizeof entry->provenance.procedure, "%s",
                 defers ? procedure->kind : "");
        if ((self->frame =
                 defers ? derivation_file(request, err) : procedure->derive(request, err)))
            return true;
    }
    bool ok = find_without_frame(self, options->key, err) && derivation_gave(request, &self->first);
    memcpy(entry->checksum, self->first.checksum, CHECKSUM_SIZE);
    return ok;
}

static bool open_job(struct job *job, const struct procedure *procedure,
                     const struct submission *submission, struct error *err)
{
    struct measure_job *self = own(job);
    struct loader *loader = job->jobs->loader;
    struct entry *entry = &self->measurement.entry;
    struct measure_options options;
    self->derivation.job = job;
    if (!(procedure->derive    ? open_derivation(self, procedure, submission, &options, err)
          : submission->parent ? open_reanalysis(self, submission, &options, err)
                               : open_upload(self, submission, &options, err)))
        return false;
    if (!*self->first.id &&
        !((holds_request(self) ||
           measurement_open(&self->measurement, loader, self->frame, &options, err)) &&
          pin_subtracted(loader, &options, err)))
        return false;
    name_job(self);
    job->wait = options.wait;
    self->keep = options.keep;
    self->receive_ms = submission->receive_ms;
    entry->provenance.received_ms = submission->received_ms;
    if (!*entry->checksum && (*entry->key || options.keep != KEEP_NONE))
        frame_checksum(buffer_bytes(self->frame), entry->checksum);
    return true;
}

/*
 * A request and the map that it gives have different checksums, and either try may hold either. A
 * job that failed, or is swapping the one for the other, has nothing left to compare but its kind.
 */
static bool repeats_derivation(struct measure_job *self)
{
    struct derivation_request *request = &self->derivation;
    const struct entry *first = &self->first;
    struct error ignored;
    char checksum[CHECKSUM_SIZE];
    if (!request->procedure || !(*first->provenance.procedure || holds_request(self)))
        return false;
    if (first->body && archive_check_done(first, &ignored))
        return derivation_gave(request, first);
    struct buffer *file = derivation_file(request, &ignored);
    frame_checksum(buffer_bytes(file), checksum);
    buffer_release(file);
    return strcmp(first->provenance.procedure, request->procedure->kind) == 0 &&
           (strcmp(checksum, first->checksum) == 0 || !*first->checksum ||
            (first->body && first->frame_kept));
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
    if (repeats_derivation(self))
        memcpy(self->measurement.entry.checksum, self->first.checksum, CHECKSUM_SIZE);
    if (holds_request(self)) {
        buffer_release(self->frame);
        self->frame = NULL;
    }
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
    return options->keep == KEEP_AUTO &&
           (options->limits.count > 0 || *options->labels[LABEL_PART]);
}

static bool derive_now(struct measure_job *self, struct error *err)
{
    struct buffer *request = self->frame;
    self->derivation.job = &self->job;
    self->frame = derivation_resume(&self->derivation, self->measurement.entry.provenance.procedure,
                                    buffer_bytes(request), err);
    buffer_release(request);
    return self->frame != NULL;
}

static bool reopen(struct measure_job *self, struct error *err)
{
    struct loader *loader = self->job.jobs->loader;
    const struct entry *entry = &self->measurement.entry;
    struct measure_options options;
    return (self->frame || (self->frame = frames_read(loader->archive->store, entry->id,
                                                      entry->checksum, loader->pool, err))) &&
           (!holds_request(self) || derive_now(self, err)) && entry_options(entry, &options, err) &&
           measurement_open(&self->measurement, loader, self->frame, &options, err);
}

static bool run(struct job *job, struct error *err)
{
    struct measure_job *self = own(job);
    struct measurement *measurement = &self->measurement;
    if (!measurement->upload && !reopen(self, err))
        return false;
    struct lane_task task = measurement_task(measurement);
    struct analysis analysis;
    task.request.alone = job->crashes > 0;
    task.watched = job->stored;
    /* The small map is drawn now, so that the frame can later go without any work that could fail.
     * A frame that the pool can hold, but not beside that map, is measured all the same. */
    while (lane_task_next(&task, err))
        task.ok =
            (!measures_each_part(measurement) || each_part_judge(measurement, &task, err)) &&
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
    bool durable = result->options.keep != KEEP_NONE;
    struct json_scratch scratch;
    json_scratch_begin(&scratch);
    json_t *body = result_body_json(result, &entry->provenance, entry->checksum);
    if (durable)
        readings_pack(body, &self->readings);
    entry->body = json_finish(body);
    json_scratch_end();
    return durable;
}

/* The frame stays on disk, since the client may have no other copy. */
static void note_failure(struct measure_job *self, const struct error *failure)
{
    struct entry *entry = &self->measurement.entry;
    struct measure_options options;
    entry->frame_kept = failure->code != ERR_FRAME_GONE && !holds_request(self);
    self->small_map.size = 0;
    self->readings.size = 0;
    if (entry_options_as_given(entry, &options, &(struct error){0}))
        entry->body = failed_body(&options, &entry->provenance, failure);
}

static bool record(struct job *job, const struct error *failure, struct error *err)
{
    struct measure_job *self = own(job);
    struct entry *entry = &self->measurement.entry;
    struct archive *archive = archive_of(job);
    bool swaps = *entry->provenance.procedure && !holds_request(self);
    struct buffer *frame = holds_request(self) ? NULL : self->frame;
    if (swaps)
        frame_checksum(buffer_bytes(frame), entry->checksum);
    if (failure)
        note_failure(self, failure);
    bool durable = failure || note_result(self);
    struct result_extras extras = {{self->small_map.data, self->small_map.size},
                                   {self->readings.data, self->readings.size}};
    bool ok = (entry->body || error_no_memory(err)) &&
              (!swaps || !entry->frame_kept ||
               frames_replace(archive->store, entry, buffer_bytes(frame), err)) &&
              (job->stored || !entry->frame_kept ||
               frames_write(archive->store, entry->id, buffer_bytes(self->frame), err)) &&
              archive_add(archive, entry, frame, extras, durable, err);
    if (job->stored || entry->frame_kept)
        reconcile_frame(self);
    if (ok && !entry->draft)
        prometheus_measured(job->jobs->prometheus, entry->labels[LABEL_SOURCE], entry->id,
                            &entry->provenance, failure ? NULL : &self->measurement.result);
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
        (holds_request(self)
             ? derivation_store(&self->derivation, &self->measurement.entry, err)
             : store_write(store, (struct change){entries_add_job, NULL, &self->measurement.entry},
                           err));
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
    if (*stored.id) /* a try that was given up may have swapped its frame */
        memcpy(self->measurement.entry.checksum, stored.checksum, CHECKSUM_SIZE);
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
    derivation_clear(&own(job)->derivation);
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
              archive_remove(archive, &entry, 1, REMOVE_ON_REQUEST, err);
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
