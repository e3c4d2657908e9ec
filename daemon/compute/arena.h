/* The memory that one measurement borrows from the pool for its images. */
#pragma once

#include "daemon/base/pool.h"

enum { MOST_LOANS = 12 };

struct loans {
    struct pool *pool;
    size_t beside; /* what the measurement holds apart from these, which must fit as well */
    size_t enough; /* a pool that would serve the whole measurement, for a refusal to name */
    struct buffer *buffers[MOST_LOANS];
};

/* Whether this many more bytes could ever fit beside the loans and what is beside them. */
bool loans_could_add(const struct loans *loans, size_t bytes, struct error *err);

/* A buffer that fits beside them, for the caller to release. NULL on failure. */
struct buffer *loans_take_beside(const struct loans *loans, size_t bytes, struct error *err);

/* These two make a struct lender. */
void *loans_borrow(void *loans, size_t bytes, struct error *err);
void loans_give_back(void *loans, const void *memory);

/* With what is beside them. */
size_t loans_bytes(const struct loans *loans);

void loans_end(struct loans *loans);
