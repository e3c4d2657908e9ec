/*
 * Stopping work that is no longer wanted. A thread is given a token, and long work asks it between
 * bands whether to go on. Cancelled work fails like any other, so it leaves nothing in a cache.
 */
#pragma once

#include "optics/base/error.h"

#include <pthread.h>

/* How long a thread may wait for something without asking its token. */
enum { CANCEL_POLL_MS = 100 };

struct cancel_token {
    /* To stop the work, fills *err and returns false, then and ever after. Any thread may call. */
    bool (*check)(struct cancel_token *token, struct error *err);
};

/* This thread's token. With NULL, as at first, nothing is cancelled. */
struct cancel_token *cancel_token(void);
void cancel_set_token(struct cancel_token *token);

/* Fills *err and returns false once this thread's work is cancelled. */
bool cancel_check(struct error *err);

/* For a loop that cannot fail. One that ends early on this must be followed by cancel_check. */
bool cancelled(void);

/* Locks the mutex, unless the work is cancelled while it waits. */
bool cancel_or_lock(pthread_mutex_t *mutex, struct error *err);
