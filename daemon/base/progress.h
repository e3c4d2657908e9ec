/* How far the jobs that work in steps have come, for whoever asks after one meanwhile. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

/* Start zeroed. */
struct progress {
    const char *id; /* of the job, while it is listed */
    atomic_int step, steps;
    struct progress *next;
};

/* Either may be called again. */
void progress_list(struct progress *progress, const char *id);
void progress_unlist(struct progress *progress);

/* False when no such job is listed. */
bool progress_of(const char *id, int *step, int *steps);
