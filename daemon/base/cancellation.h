/*
 * Cancels a thread's work when its client has gone, its job is being deleted, or a shutdown has run
 * out of time.
 */
#pragma once

#include "daemon/base/key_lock.h"
#include "daemon/base/lifecycle.h"
#include "optics/base/cancel.h"

enum { NO_SOCKET = -1 };

struct cancellation {
    struct cancel_token token, *outer;
    const struct lifecycle *lifecycle;
    int socket;
    _Atomic double next_look_ms; /* at the socket */
    atomic_bool hung_up;
    struct key_lock job; /* if the caller takes this lock, a contest for it cancels the work */
};

/* Makes this the thread's token until cancellation_end, which also releases `job`. They may nest.
 */
void cancellation_begin(struct cancellation *cancellation, const struct lifecycle *lifecycle,
                        int socket);
void cancellation_end(struct cancellation *cancellation);
