#include "daemon/jobs/calibrate.h"

#include "daemon/base/ids.h"
#include "daemon/jobs/solving.h"
#include "daemon/maps/flats.h"
#include "daemon/store/frames.h"

#include <stdlib.h>
#include <string.h>

static struct solving *own(struct job *job)
{
    return CONTAINER_OF(job, struct solving, job);
}

static char *document_of(struct jobs *jobs, const struct calibration_record *record)
{
    int done = solve_slot_progress(&jobs->solve_slot, record->name);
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

char *calibration_document(struct jobs *jobs, const char *name, struct error *err)
{
    struct calibration_record record = {0};
    char *document = NULL;
    bool running = solve_slot_progress(&jobs->solve_slot, name) >= 0;
    if (calibration_find(jobs->loader, name, &record, err) ||
        (running && err->code == ERR_NOT_FOUND)) {
        /* One that a client waits for is not in the store until it is done. */
        snprintf(record.name, sizeof record.name, "%s", name);
        if (!(document = document_of(jobs, &record)))
            error_no_memory(err);
    }
    calibration_record_clear(&record);
    return document;
}

static bool open_job(struct job *job, const struct procedure *procedure,
                     const struct submission *submission, struct error *err)
{
    (void)procedure;
    struct solving *solving = own(job);
    struct calibration_record *record = &solving->record;
    if (!calibration_request_parse(buffer_bytes(submission->body), submission->options,
                                   &solving->request, err))
        return false;
    memcpy(record->name, solving->request.options.name, sizeof record->name);
    memcpy(job->name, record->name, sizeof record->name);
    job->key = job->name;
    job->id = record->id;
    job->wait = job->awaits_first = solving->request.options.wait;
    return (record->request = json_finish(calibration_request_json(&solving->request))) ||
           error_no_memory(err);
}

static enum job_state state_of(const struct calibration_record *record)
{
    return !*record->name ? JOB_ABSENT : record->body ? JOB_FINISHED : JOB_PENDING;
}

static bool find_first(struct job *job, enum job_state *state, struct error *err)
{
    struct calibration_record *first = &own(job)->first;
    if (!calibrations_find(job->jobs->loader->archive->store, job->name, first, err))
        return false;
    return (*state = state_of(first)) == JOB_ABSENT ||
           (first->request && strcmp(first->request, own(job)->record.request) == 0) ||
           error_set(err, ERR_NAME_TAKEN,
                     "%s exists, and a calibration never changes; choose another name",
                     first->name);
}

static bool repeat(struct job *job, struct error *err)
{
    return !job->wait || calibration_check_done(&own(job)->first, err);
}

static bool find_inputs(struct solving *solving, struct error *err)
{
    for (int i = 0; i < solving->request.set.maps; i++)
        if (!input_map_find(solving->job.jobs->loader, solving->request.ids[i],
                            &solving->entries[i], err))
            return error_prefix(err, "measurement %d", i + 1);
    return true;
}

/* A frame that is on disk gets a second name there, which costs neither time nor space. */
static bool hold_frames(struct solving *solving, struct error *err)
{
    struct archive *archive = solving->job.jobs->loader->archive;
    for (int i = 0; i < solving->request.set.maps; i++) {
        struct entry *entry = &solving->entries[i];
        char file[ID_SIZE];
        calibration_file_name(&solving->record, i, file);
        if (entry->frame_kept && frames_link(archive->store, entry->id, file))
            continue;
        struct buffer *upload = archive_frame(archive, entry, err);
        bool ok = upload && frames_write(archive->store, file, buffer_bytes(upload), err);
        frame_checksum(buffer_bytes(ok ? upload : NULL), entry->checksum);
        buffer_release(upload);
        if (!ok)
            return false;
    }
    return frames_sync(archive->store, err);
}

/* Moves the files that it may have written to where the database says they belong. */
static void release(struct job *job)
{
    struct solving *solving = own(job);
    const struct set *set = &solving->request.set;
    if (solving->has_written)
        calibration_reconcile(
            job->jobs->loader, &solving->record,
            set->maps + (solving->request.options.method == METHOD_PIXEL ? set->flats : 0));
    solving->has_written = false;
}

/* A pixel solve that nobody waits for has its terms solved first, so that refusals come at once. */
static bool start(struct job *job, struct error *err)
{
    struct solving *solving = own(job);
    struct calibration_record *record = &solving->record;
    enum method method = solving->request.options.method;
    bool later = !job->wait && method == METHOD_PIXEL;
    if (!set_check(&solving->request.set, err) || !find_inputs(solving, err) ||
        !(solving->prepared = solving_prepare(solving, err)) ||
        !(solving->has_written = id_make("calibration", record->id, err)) ||
        !hold_frames(solving, err) || !solving_run(solving, later ? METHOD_ZERNIKE : method, err))
        return false;
    if (later) {
        free(record->body);
        record->body = NULL;
        record->checksum[0] = '\0';
        record->inputs = solving->entries;
    }
    bool ok = calibration_commit(job->jobs->loader, record, err);
    job->stored = ok && later;
    release(job);
    return ok;
}

/* Once it is deleted, its name may pass to another solve. */
static bool load(struct job *job, enum job_state *state, struct error *err)
{
    struct solving *solving = own(job);
    struct calibration_record stored = {0}, *found = job->id ? &stored : &solving->record;
    bool ok = calibrations_find(job->jobs->loader->archive->store, job->name, found, err);
    job->id = solving->record.id;
    *state = strcmp(found->id, job->id) == 0 ? state_of(found) : JOB_ABSENT;
    calibration_record_clear(&stored);
    return ok;
}

/* For one that an earlier run left. */
static bool reload(struct solving *solving, struct error *err)
{
    const struct calibration_record *record = &solving->record;
    if (!calibration_request_parse(text_bytes(record->request), &(struct settings){0},
                                   &solving->request, err))
        return false;
    for (int i = 0; i < solving->request.set.maps; i++)
        if (!calibrations_input(solving->job.jobs->loader->archive->store, record, i,
                                &solving->entries[i], err))
            return false;
    return solving->prepared = solving_prepare(solving, err);
}

static bool run(struct job *job, struct error *err)
{
    own(job)->has_written = true;
    return (own(job)->prepared || reload(own(job), err)) &&
           solving_run(own(job), METHOD_PIXEL, err);
}

static bool record_outcome(struct job *job, const struct error *failure, struct error *err)
{
    struct calibration_record *record = &own(job)->record;
    if (failure) {
        free(record->body);
        record->checksum[0] = '\0';
        record->body = unfinished_calibration_body(record->name, "failed", 0, failure);
    }
    return (record->body || error_no_memory(err)) &&
           calibration_commit(job->jobs->loader, record, err);
}

static char *document(struct job *job)
{
    const struct solving *solving = own(job);
    return document_of(job->jobs, *solving->first.name ? &solving->first : &solving->record);
}

static void clear(struct job *job)
{
    struct solving *solving = own(job);
    for (int i = 0; i < solving->request.set.maps; i++)
        entry_clear(&solving->entries[i]);
    calibration_record_clear(&solving->record);
    calibration_record_clear(&solving->first);
}

const struct job_type calibration_job = {sizeof(struct solving),
                                         "calibrations",
                                         LOCK_CALIBRATION_NAME,
                                         LOCK_CALIBRATION_JOB,
                                         "the daemon crashed twice during this solve",
                                         open_job,
                                         find_first,
                                         repeat,
                                         start,
                                         load,
                                         run,
                                         record_outcome,
                                         document,
                                         release,
                                         clear,
                                         calibrations_list_unfinished,
                                         calibration_remove};

const struct procedure procedure_calibrate = {.type = &calibration_job};
