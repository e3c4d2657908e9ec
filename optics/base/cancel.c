#include "optics/base/cancel.h"

#include "optics/base/common.h"

static _Thread_local struct cancel_token *current;

struct cancel_token *cancel_token(void)
{
    return current;
}

void cancel_set_token(struct cancel_token *token)
{
    current = token;
}

bool cancel_check(struct error *err)
{
    return !current || current->check(current, err);
}

bool cancelled(void)
{
    struct error ignored;
    return !cancel_check(&ignored);
}

/* By the wall clock, since ThreadSanitizer does not know pthread_mutex_clocklock. */
bool cancel_or_lock(pthread_mutex_t *mutex, struct error *err)
{
    while (cancel_check(err)) {
        struct timespec due;
        clock_gettime(CLOCK_REALTIME, &due);
        due = timespec_at((double)due.tv_sec * 1e3 + (double)due.tv_nsec / 1e6 + CANCEL_POLL_MS);
        if (pthread_mutex_timedlock(mutex, &due) == 0)
            return true;
    }
    return false;
}
