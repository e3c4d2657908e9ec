/* Helper threads that any number of callers share. */
#pragma once

#include "optics/base/cancel.h"
#include "optics/base/common.h"

/* With fewer, waking a helper takes longer than the work. */
enum { PIXELS_PER_THREAD = 1 << 18 };

struct parallel;

typedef void parallel_body(void *context, int index);

/* How many cores this process may run on. */
int usable_cores(void);

/* NULL on failure. */
struct parallel *parallel_new(int helpers, struct error *err);
void parallel_free(struct parallel *pool);

/*
 * Runs task(context, 0) to task(context, count - 1) in any order, on the calling thread and on up
 * to `helpers` idle ones. Returns when all have finished. They have the caller's cancel token. A
 * pool of NULL has no helpers.
 */
void parallel_for(struct parallel *pool, int helpers, int count, parallel_body *task,
                  void *context);

struct parallel_loop {
    /* `scratch` is one thread's, aligned for any vector, and holds what its last piece left. */
    void (*work)(void *context, int piece, void *scratch);
    void *context;
    int pieces;
    size_t scratch_bytes;
};

/* Does every piece, on up to so many threads. Fails if memory runs out, or the work is cancelled.
 */
bool parallel_for_pieces(struct parallel *pool, int threads, struct parallel_loop loop,
                         struct error *err);
