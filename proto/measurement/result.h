/* The JSON documents that the daemon answers with: a measurement's result, or a problem. */
#pragma once

#include "proto/measurement/measure_options.h"

enum { CHECKSUM_SIZE = 65 };

#define JSON_TYPE "application/json"
#define NPY_TYPE "application/x-npy"
#define HTML_TYPE "text/html; charset=utf-8"
#define CSV_TYPE "text/csv; charset=utf-8"
#define BYTES_TYPE "application/octet-stream"
#define PROBLEM_TYPE "application/problem+json"

struct timing {
    const char *backend;
    double receive_ms, queue_ms, compute_ms;
};

/* Where a measurement came from. Text is empty where it does not apply. */
struct provenance {
    long long received_ms;
    char parent[ID_SIZE]; /* the measurement that this one re-analyses */
    char origin[ID_SIZE]; /* the first of that chain of parents */
    char mask[CHECKSUM_SIZE], basis[CHECKSUM_SIZE], profile[CHECKSUM_SIZE],
        calibration[CHECKSUM_SIZE];
    char subtracted[ID_SIZE];
    char procedure[32]; /* that derives its map after the 202 */
};

struct result {
    struct measure_options options;
    struct input input;
    struct part part; /* as the steps left it; its samples last only as long as the lane's task */
    struct report report;

    struct measured found;
    struct verdict verdict;
    struct warnings warnings;
    struct timing timing;
    json_t *parts; /* with parts=each, the figures of every one; the rest is then of the worst */
};

/* One entry of `parts`. NULL when memory runs out. */
json_t *result_part_json(const struct result *result);

/* The part of a result that never changes. The upload's checksum may be empty. NULL when memory
 * runs out. */
json_t *result_body_json(const struct result *result, const struct provenance *provenance,
                         const char *checksum);

/* The body of a measurement that is queued or running. It has no `progress` if it has no steps. */
char *unfinished_body(const char *status, const struct measure_options *options,
                      const struct provenance *provenance, int step, int total);

char *failed_body(const struct measure_options *options, const struct provenance *provenance,
                  const struct error *failure);

/*
 * The whole result: the body behind the fields that do change. A `seq` of 0 is written as null.
 * NULL when memory runs out.
 */
char *result_document(const char *id, long long seq, const char *frame, const char *body);

/* An RFC 9457 problem document. NULL when memory runs out. */
json_t *problem_json(const struct error *err);
