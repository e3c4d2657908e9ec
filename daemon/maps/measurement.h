/*
 * One upload with its options, on its way through the pipeline:
 *
 *     struct lane_task task = measurement_task(measurement);
 *     while (lane_task_next(&task, err))
 *         task.ok = measurement_fit(measurement, &task, &analysis, err) && ...;
 */
#pragma once

#include "daemon/maps/decoding.h"
#include "daemon/maps/resource_cache.h"

struct cached_correction;

/* Start zeroed. */
struct measurement {
    struct loader *loader;
    struct entry entry; /* what it is called, and what it is made from */
    struct result result;
    struct buffer *upload;
    struct buffer *samples; /* NULL when they lie in the upload */
    struct cached_resource *mask, *basis;
    struct cached_correction *corrections[CORRECTION_KINDS];
    struct decoding decoding; /* while a task lasts */
};

/*
 * Given the entry, reads the header and finds the mask, the basis and the corrections, which may
 * wait for a lane. It holds the upload. Call measurement_close afterwards, whatever happens; it may
 * then be opened again.
 */
bool measurement_open(struct measurement *measurement, struct loader *loader, struct buffer *upload,
                      const struct measure_options *options, struct error *err);
void measurement_close(struct measurement *measurement);

/* A result that is done, opened with the options that it recorded. NULL on failure. */
struct measurement *measurement_load(struct loader *loader, const char *id, struct error *err);

/* As measurement_load, from a copy of its entry and its upload. It takes the upload, which may be
 * NULL after a failure. */
struct measurement *measurement_reopen(struct loader *loader, const struct entry *entry,
                                       struct buffer *upload, struct error *err);
void measurement_free(struct measurement *measurement); /* accepts NULL */

struct lane_task measurement_task(const struct measurement *measurement);

/* Fills in measurement->decoding, for this task. */
bool measurement_decode(struct measurement *measurement, struct lane_task *task, struct error *err);

/* Decodes, conditions and fits. *analysis lasts as long as the task. */
bool measurement_fit(struct measurement *measurement, struct lane_task *task,
                     struct analysis *analysis, struct error *err);

/* After measurement_fit, adds the metrics and the verdict. */
bool measurement_judge(struct measurement *measurement, struct lane_task *task,
                       struct analysis *analysis, struct error *err);
