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
#include "proto/measurement/result.h"

struct cached_correction;

/* Start zeroed. */
struct measurement {
    struct loader *loader;
    const struct entry *entry; /* borrowed: what it is called, and what it is made from */
    struct result result;
    struct buffer *upload;
    struct buffer *samples; /* NULL when they lie in the upload */
    struct cached_resource *mask, *basis;
    struct cached_correction *corrections[CORRECTION_KINDS];
    struct decoding decoding; /* while a task lasts */
};

/*
 * Reads the header, and finds the mask, the basis and the corrections, which may wait for a lane.
 * It holds the upload. Call measurement_close afterwards, whatever happens; it may then be opened
 * again.
 */
bool measurement_open(struct measurement *measurement, struct loader *loader,
                      const struct entry *entry, struct buffer *upload,
                      const struct measure_options *options, struct error *err);
void measurement_close(struct measurement *measurement);

/*
 * A finished measurement, opened with the options that its result recorded. With no upload, that is
 * taken from the archive. NULL on failure.
 */
struct measurement *measurement_reopen(struct loader *loader, const struct entry *entry,
                                       struct buffer *upload, struct error *err);
void measurement_free(struct measurement *measurement); /* accepts NULL */

struct lane_task measurement_task(const struct measurement *measurement);

/* Decodes, conditions and fits. *analysis lasts as long as the task. */
bool measurement_fit(struct measurement *measurement, struct lane_task *task,
                     struct analysis *analysis, struct error *err);

/* After measurement_fit, adds the metrics and the verdict. */
bool measurement_judge(struct measurement *measurement, struct lane_task *task,
                       struct analysis *analysis, struct error *err);
