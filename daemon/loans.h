/* The memory that one measurement borrows from the pool for its images. */
#pragma once

#include "daemon/pool.h"

enum { MOST_LOANS = 12 };

struct loans {
    struct pool *pool;
    size_t beside; /* what the measurement holds apart from these, which must fit as well */
    struct buffer *buffers[MOST_LOANS];
};

/* These two make a struct lender. */
void *loans_borrow(void *loans, size_t bytes, struct error *err);
void loans_give_back(void *loans, const void *memory);

/* With what is beside them. */
size_t loans_bytes(const struct loans *loans);

void loans_end(struct loans *loans);
