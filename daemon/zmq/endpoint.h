/* A bound ZeroMQ socket with a context of its own. */
#pragma once

#include "optics/error.h"

#include <stdint.h>

struct endpoint {
    void *context, *socket;
};

/*
 * A peer that sends a part larger than `largest_part` is dropped. Logs `verb` and the address that
 * was bound. Call endpoint_close afterwards, whatever happens.
 */
bool endpoint_open(struct endpoint *endpoint, int type, const char *address, int64_t largest_part,
                   const char *verb, struct error *err);

/* Waits a moment for messages that have not yet left. */
void endpoint_close(struct endpoint *endpoint);
