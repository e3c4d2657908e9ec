#include "daemon/jobs/runner.h"

#include "daemon/base/cancellation.h"
#include "daemon/base/log.h"
#include "daemon/compute/crash_log.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_PAUSE_MS = 500 };

static const struct job_type *const job_types[JOB_TYPES] = {&measurement_job, &calibration_job};

static const struct lifecycle *lifecycle_of(const struct jobs *jobs)
{
    return jobs->loader->compute->lifecycle;
}

static struct job *job_new(struct jobs *jobs, const struct job_type *type, struct error *err)
{
    struct job *job = alloc_zeroed(type->size, err);
    if (job)
        *job = (struct job){jobs, type, .name = ""};
    return job;
}

static void job_free(struct job *job)
{
    if (job) {
        job->type->release(job);
        job->type->clear(job);
    }
    free(job);
}

static void note_ending(struct jobs *jobs)
{
    pthread_mutex_lock(&jobs->mutex);
    jobs->endings++;
    pthread_cond_broadcast(&jobs->job_ended);
    pthread_mutex_unlock(&jobs->mutex);
}

bool jobs_wait(struct jobs *jobs, long long *seen, struct error *err)
{
    bool ok = true;
    pthread_mutex_lock(&jobs->mutex);
    while (jobs->endings == *seen &&
           (ok = (lifecycle_of(jobs)->state != SERVICE_STOPPING || error_stopping(err)) &&
                 cancel_check(err))) {
        struct timespec due = timespec_at(monotonic_ms() + CANCEL_POLL_MS);
        pthread_cond_clockwait(&jobs->job_ended, &jobs->mutex, CLOCK_MONOTONIC, &due);
    }
    *seen = jobs->endings;
    pthread_mutex_unlock(&jobs->mutex);
    return ok;
}

/* Waits before another try, longer as they go on. False once the daemon is stopping. */
static bool back_off(const struct jobs *jobs, double since_ms)
{
    usleep((useconds_t)(1e3 * fmin(1 + monotonic_ms() - since_ms, LONGEST_PAUSE_MS)));
    return lifecycle_of(jobs)->state != SERVICE_STOPPING;
}

/* Whether the error says nothing about the job itself. A lack of memory does, if it lasts. */
static bool may_pass(const struct jobs *jobs, const struct error *err, double since_ms)
{
    int status = error_codes[err->code].status;
    if (err->code == ERR_OUT_OF_MEMORY)
        return monotonic_ms() - since_ms < jobs->config->stall_timeout_s * 1e3;
    return status == 429 || status == 503 || err->code == ERR_CANCELLED;
}

/* False when it gives up, as the daemon is stopping or the job is being deleted. */
static bool record(struct job *job, const struct error *failure, struct error *err)
{
    for (double since_ms = monotonic_ms(); !job->type->record(job, failure, err);)
        if (!back_off(job->jobs, since_ms) || cancelled())
            return false;
    if (failure)
        log_problem(failure, "failed", job->name, job->source);
    return true;
}

static bool run_and_record(struct job *job, double since_ms, struct error *err)
{
    job->crashes = crash_count(job->id);
    if (job->crashes >= CRASHES_TO_FAIL)
        error_set(err, ERR_JOB_CRASHED, "%s", job->type->crashed);
    else if (job->type->run(job, err))
        return record(job, NULL, err);
    struct error failure = *err;
    return !may_pass(job->jobs, &failure, since_ms) && record(job, &failure, err);
}

/* One try at a stored job. False when it should have another. One that has been deleted needs none.
 */
static bool try_once(struct job *job, double since_ms, struct error *err)
{
    struct cancellation cancellation;
    enum job_state state;
    cancellation_begin(&cancellation, lifecycle_of(job->jobs), NO_SOCKET);
    key_lock_take(job->jobs->loader->locks, &cancellation.job, job->type->job_scope, job->name);
    bool ended = job->type->load(job, &state, err) &&
                 (state != JOB_PENDING || run_and_record(job, since_ms, err));
    job->type->release(job);
    cancellation_end(&cancellation);
    if (ended)
        note_ending(job->jobs);
    return ended;
}

static bool repeat(struct job *job, enum job_state first, struct error *err)
{
    for (long long seen = -1; first == JOB_PENDING && job->awaits_first;)
        if (!jobs_wait(job->jobs, &seen, err) || !job->type->find_first(job, &first, err))
            return false;
    return first == JOB_ABSENT ? error_set(err, ERR_NOT_FOUND,
                                           "the job that this repeats has been deleted meanwhile")
                               : job->type->repeat(job, err);
}

bool jobs_submit(struct jobs *jobs, const struct procedure *procedure,
                 struct submission *submission, struct error *err)
{
    const struct job_type *type = procedure->type;
    struct job *job = job_new(jobs, type, err);
    struct key_lock lock = {0};
    enum job_state first = JOB_ABSENT;
    bool ok = job && type->open(job, procedure, submission, err);
    if (ok && *job->key) {
        key_lock_take(jobs->loader->locks, &lock, type->key_scope, job->key);
        ok = type->find_first(job, &first, err);
    }
    ok = ok && (first != JOB_ABSENT || type->start(job, err));
    key_lock_release(&lock);
    ok = ok && (first == JOB_ABSENT || repeat(job, first, err));
    if (ok && !job->stored) /* so that the memory is back before the client sends more */
        type->release(job);
    if (ok)
        submission->answer(submission, job, type->document(job));
    struct error ignored;
    for (double since_ms = monotonic_ms();
         ok && job->stored && !try_once(job, since_ms, &ignored) && back_off(jobs, since_ms);)
        continue;
    job_free(job);
    return ok;
}

bool jobs_delete(struct jobs *jobs, const struct job_type *type, const char *name,
                 struct error *err)
{
    /* If the job is still in the store when this is released, it starts again. */
    struct key_lock lock = {.contests = true};
    key_lock_take(jobs->loader->locks, &lock, type->job_scope, name);
    bool ok = type->remove(jobs->loader, name, err);
    key_lock_release(&lock);
    if (ok && type == &measurement_job)
        prometheus_deleted(jobs->prometheus, name);
    note_ending(jobs);
    return ok;
}

/* Leaves in the backlog those that must wait, so that they hold up no other. */
static void try_each(const struct backlog *backlog, bool first_round)
{
    const struct lifecycle *lifecycle = lifecycle_of(backlog->jobs);
    char *kept = backlog->names;
    for (char *next = kept, *end;
         lifecycle->state != SERVICE_STOPPING && (end = strchr(next, '\n')); next = end + 1) {
        struct error err;
        struct job *job = job_new(backlog->jobs, backlog->type, &err);
        if (job) {
            snprintf(job->name, sizeof job->name, "%.*s", (int)(end - next), next);
            job->stored = true;
        }
        if (!job || !try_once(job, lifecycle->started_ms, &err)) {
            if (first_round)
                log_problem(&err, "is put off", job ? job->name : NULL, NULL);
            kept = (char *)memmove(kept, next, end + 1 - next) + (end + 1 - next);
        }
        job_free(job);
    }
    *kept = '\0';
}

static void work_off(struct task *task)
{
    const struct backlog *backlog = CONTAINER_OF(task, struct backlog, task);
    try_each(backlog, true);
    while (*backlog->names && back_off(backlog->jobs, lifecycle_of(backlog->jobs)->started_ms))
        try_each(backlog, false);
}

bool jobs_open(struct jobs *jobs, struct error *err)
{
    struct store *store = jobs->loader->archive->store;
    bool any = false;
    jobs->solve_slot = SOLVE_SLOT_INITIALIZER;
    pthread_mutex_init(&jobs->mutex, NULL);
    pthread_cond_init(&jobs->job_ended, NULL);
    for (int i = 0; i < JOB_TYPES; i++) {
        jobs->backlogs[i] = (struct backlog){{.run = work_off}, jobs, job_types[i], NULL};
        if (!job_types[i]->list_pending(store, &jobs->backlogs[i].names, err))
            return false;
        any |= jobs->backlogs[i].names != NULL;
    }
    log_line("keeping results in %s%s", jobs->config->state_dir,
             any ? ", where jobs are waiting" : "");
    return crash_log_open(store->folder, !any, err);
}

bool jobs_resume(struct jobs *jobs, struct thread_pool *workers, struct error *err)
{
    for (int i = 0; i < JOB_TYPES; i++)
        if (jobs->backlogs[i].names && !thread_pool_submit(workers, &jobs->backlogs[i].task, err))
            return false;
    return true;
}

void jobs_close(struct jobs *jobs)
{
    for (int i = 0; i < JOB_TYPES; i++)
        free(jobs->backlogs[i].names);
}
