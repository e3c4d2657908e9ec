/* The frame buffer that one connection shares with its client. */
#pragma once

#include "daemon/api/request.h"

/* Start zeroed. */
struct loan {
    struct buffer *buffer; /* NULL until it is borrowed */
    bool used;
};

/*
 * For a request that may write. With NO_DESCRIPTOR in *file, it makes the memory and puts its
 * descriptor there, for the caller to send and close. Otherwise it takes up the memory that an
 * earlier connection was lent, so that a client's pointers outlast a restart.
 */
bool loan_open(struct loan *loan, const struct request *request, size_t size, int *file,
               struct error *err);

/* Makes its first bytes the body of an admitted request. The first use may be slow. */
bool loan_submit(struct loan *loan, struct request *request, size_t size, struct error *err);

/* Once that request has been answered. Accepts one that was never opened. */
void loan_close(struct loan *loan);
