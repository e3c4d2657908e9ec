/*
 * What is done with a large frame before it is measured, and while the rest of it is still
 * arriving: its checksum, and its copy to the device. Both only save time, so neither can fail.
 */
#pragma once

#include "daemon/api/request.h"

/* For an admitted request whose body has its buffer and its final size. Never waits. */
void intake_begin(struct request *request);

/* So many bytes are in the buffer. Never waits. */
void intake_advance(struct request *request, size_t arrived);

/* Writes the next piece of a body, which has room for it, after the bytes so far, and advances. */
void intake_append(struct request *request, size_t so_far, struct bytes piece);

/* Does what is left, on the request's worker. It fills the body if `lent` or `gather` is set. */
bool intake_finish(struct request *request, struct error *err);

/* After intake_finish: the body's checksum, or NULL if it is yet to be worked out. */
const char *intake_checksum(const struct request *request);

/* Accepts a request that has none. */
void intake_end(struct request *request);
