/* The body of a ZeroMQ request, on its way from one part or several into a buffer of the pool. */
#pragma once

#include "daemon/base/pool.h"

#include <zmq.h>

/* Laid end to end, they are the body. */
struct body_parts {
    zmq_msg_t *each;
    int count;
};

size_t body_size(struct body_parts parts);

/* Refuses parts that are whole files, of which a reader might take the first and drop the rest. */
bool body_check(struct body_parts parts, struct error *err);

/* Takes over a part where libzmq put it, and leaves it empty. NULL on failure. */
struct buffer *body_adopt(struct pool *pool, zmq_msg_t *part, struct error *err);

/* Copies the parts to a buffer of their size, and leaves them empty. */
void body_gather(struct body_parts parts, struct buffer *body);
