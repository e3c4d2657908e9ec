/* What the daemon says: a measurement's result, or a problem. */
#pragma once

#include "proto/measure_options.h"

enum { NODE_MAX = 63, ID_SIZE = NODE_MAX + 16 };

#define JSON_TYPE "application/json"
#define PROBLEM_TYPE "application/problem+json"

struct timing {
    const char *backend;
    double receive_ms, queue_ms, compute_ms;
};

struct result {
    char id[ID_SIZE];
    struct timespec received_at;
    struct measure_options options;
    struct input input;
    struct fit_result fit;
    struct warnings warnings;
    struct timing timing;
};

/* The part of a result that never changes, as JSON text. NULL when memory runs out. */
char *result_body(const struct result *result);

/*
 * The whole result: the body behind the fields that do change. A `seq` of 0 is written as null.
 * NULL when memory runs out.
 */
char *result_document(const char *id, long long seq, const char *frame, const char *body);

/* An RFC 9457 problem document. NULL when memory runs out. */
char *problem_document(const struct error *err);
