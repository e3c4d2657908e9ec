/*
 * One measurement, from its upload to the archive, as straight-line code on a thread that may wait.
 */
#pragma once

#include "daemon/maps/resource_cache.h"
#include "daemon/maps/small_map.h"

struct job {
    struct service *service;
    struct entry entry;
    struct measurement measurement;
    struct cached_resource *mask, *basis;
    struct small_map small_map;
    bool stored; /* it is in the jobs table, and its frame is on disk */
    int crashes; /* see daemon/compute/crash_log.h */
    double receive_ms;
};

/* NULL when memory runs out. */
struct job *job_new(struct service *service, struct error *err);
void job_free(struct job *job);

/* Readies the job for this upload, given its entry's options: its mask and basis, the frame's
 * header and its corrections. */
bool job_open(struct job *job, struct buffer *upload, struct measure_options options,
              struct error *err);

/* Gives back the memory that it holds. It may be opened again. */
void job_close(struct job *job);

/* As job_open, for an entry from the archive, whose options are read from it. */
bool job_reopen(struct job *job, struct buffer *upload, struct error *err);

/* Measures, and archives the result as its options ask. */
bool job_measure(struct job *job, struct error *err);

struct visit {
    /* On the lane, while the fitter has the fit. After a lack of memory it may be called again. */
    bool (*run)(void *context, struct job *job, struct fitter *fitter, struct error *err);
    void *context;
};

/* Conditions and fits, archives nothing, and lets other work use the fit. */
bool job_visit(struct job *job, struct visit visit, struct error *err);

/* Puts the job and its frame on disk, so that it will be finished whatever happens. */
bool job_store(struct job *job, struct error *err);

/* Sees a stored job through to done, failed or deleted, or leaves it for the next start. */
void job_finish(struct job *job);

/* One try at the same, for a job that an earlier run left. False when it should have another. */
bool job_resume(struct service *service, const char *id, struct error *err);

/* Waits before another try, longer as they go on. False once the daemon is stopping. */
bool job_pause(const struct service *service, double since_ms);

/* Whether the error says nothing about the job itself. A lack of memory does, if it lasts. */
bool job_may_pass(const struct service *service, const struct error *err, double since_ms);
