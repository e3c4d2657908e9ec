#include "daemon/api/arrivals.h"

#include "daemon/api/service.h"

/* A body has stalled once it is this far behind the pace that transfer_timeout_s asks of it. */
enum { GRACE_MS = 2000 };

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, arrival) arriving;

void arrival_begin(struct arrival *arrival, struct request *request)
{
    *arrival = (struct arrival){request, PTHREAD_MUTEX_INITIALIZER,
                                .stalled_at_ms = monotonic_ms() + GRACE_MS};
    pthread_mutex_lock(&list_lock);
    LIST_INSERT_HEAD(&arriving, arrival, link);
    pthread_mutex_unlock(&list_lock);
}

static bool error_displaced(struct error *err)
{
    return error_set(err, ERR_BUSY,
                     "the upload stalled, and another request needed its room; send it again");
}

bool arrival_lock(struct arrival *arrival, struct error *err)
{
    pthread_mutex_lock(&arrival->lock);
    if (!arrival->displaced)
        return true;
    pthread_mutex_unlock(&arrival->lock);
    return error_displaced(err);
}

/* Each piece puts off the stall by its share of the time limit, so a trickle gains little. */
void arrival_unlock(struct arrival *arrival, size_t bytes_arrived)
{
    const struct request *request = arrival->request;
    double share = (double)bytes_arrived / fmax((double)buffer_bytes(request->body).size, 1),
           bought_ms = share * request->service->config.transfer_timeout_s * 1e3,
           now_ms = monotonic_ms();
    arrival->stalled_at_ms =
        fmin(fmax(arrival->stalled_at_ms, now_ms) + bought_ms, now_ms + GRACE_MS);
    pthread_mutex_unlock(&arrival->lock);
}

bool arrival_end(struct arrival *arrival, struct error *err)
{
    if (arrival->request) {
        pthread_mutex_lock(&list_lock);
        LIST_REMOVE(arrival, link);
        pthread_mutex_unlock(&list_lock);
        pthread_mutex_destroy(&arrival->lock);
        arrival->request = NULL;
    }
    return !arrival->displaced || error_displaced(err);
}

/* Gives it locked, or NULL. One that is locked already is receiving, and may be the caller's. */
static struct arrival *lock_largest_stalled(void)
{
    double now_ms = monotonic_ms();
    struct arrival *largest = NULL, *each;
    LIST_FOREACH(each, &arriving, link)
    {
        if (pthread_mutex_trylock(&each->lock) != 0)
            continue;
        struct arrival *passed_over = each;
        if (!each->displaced && each->stalled_at_ms < now_ms &&
            (!largest || each->request->ticket.bytes > largest->request->ticket.bytes)) {
            passed_over = largest;
            largest = each;
        }
        if (passed_over)
            pthread_mutex_unlock(&passed_over->lock);
    }
    return largest;
}

bool arrivals_displace_stalled(void)
{
    pthread_mutex_lock(&list_lock);
    struct arrival *stalled = lock_largest_stalled();
    if (stalled) {
        request_release_input(stalled->request);
        stalled->displaced = true;
        pthread_mutex_unlock(&stalled->lock);
    }
    pthread_mutex_unlock(&list_lock);
    return stalled != NULL;
}
