/*
 * A request for a map that is derived from stored ones, and what the procedures that serve it
 * share.
 *
 * With wait=false, the request itself is stored as the job's frame, and its maps are kept until the
 * job has ended. The derived frame then takes the request's place.
 */
#pragma once

#include "daemon/base/progress.h"
#include "daemon/jobs/runner.h"
#include "daemon/maps/input_map.h"

extern const struct procedure procedure_average, procedure_combine, procedure_homogeneity,
    procedure_stitch;

/* Start zeroed but for the job, and release with derivation_clear. */
struct derivation_request {
    const struct job *job;
    const struct procedure *procedure;
    json_t *inputs;          /* the body's list; NULL if it has none */
    struct settings options; /* those of the procedure's own table */
    json_t *ids;             /* of its maps, once it has been checked */
    struct progress progress;
};

/* Moves whatever the body holds beside the procedure's own members to the submission's options. */
bool derivation_read(struct derivation_request *request, const struct procedure *procedure,
                     const struct submission *submission, struct error *err);

/* Runs the procedure's check. */
bool derivation_check(struct derivation_request *request, struct error *err);

/* The request as a file, which is the same for the same request. NULL on failure. */
struct buffer *derivation_file(const struct derivation_request *request, struct error *err);

/* From such a file, and the procedure's kind. NULL on failure. */
struct buffer *derivation_resume(struct derivation_request *request, const char *kind,
                                 struct bytes file, struct error *err);

/* Stores the job, whose maps then stay on disk until it has ended. */
bool derivation_store(struct derivation_request *request, struct entry *job, struct error *err);

/* Whether a finished measurement was derived as the request asks. */
bool derivation_gave(struct derivation_request *request, const struct entry *result);

void derivation_clear(struct derivation_request *request);

/* For the procedures. */

static inline struct loader *derivation_loader(const struct derivation_request *request)
{
    return request->job->jobs->loader;
}

/* Finds and describes one of the maps, adds its id to the request, and passes on its doubts. */
bool derivation_add_map(struct derivation_request *request, const char *id, struct input_map *input,
                        struct warnings *inherited, struct error *err);

typedef bool map_reader(void *context, const struct analysis *analysis, struct error *err);

/* Fits one of the maps in a task of its own, as a step of the job. `beside` is what the caller
 * holds of the pool. */
bool derivation_fit_map(struct derivation_request *request, const char *id, size_t beside,
                        map_reader *read, void *context, struct error *err);

/* A task for the work that follows the maps. */
struct lane_task derivation_task(const struct derivation_request *request, size_t beside);

/* Whether an object or a list has all that another has, at any depth; null there stands for
 * nothing. It takes the second. */
bool json_contains(json_t *whole, json_t *part);
