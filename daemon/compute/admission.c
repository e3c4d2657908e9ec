#include "daemon/compute/admission.h"

#include <stdlib.h>
#include <string.h>

#define MOST_HELD_OVER_FREE 4.0

struct share {
    int count; /* 0 when no source has this one */
    size_t bytes;
    char source[LABEL_MAX + 1];
};

bool admission_init(struct admission *admission, int most_count, size_t most_bytes)
{
    *admission = (struct admission){PTHREAD_MUTEX_INITIALIZER,
                                    0,
                                    most_count,
                                    0,
                                    most_bytes,
                                    calloc(most_count, sizeof(struct share))};
    return admission->shares != NULL;
}

void admission_clear(struct admission *admission)
{
    free(admission->shares);
}

/* There must be room for one more ticket, and so for one more source. */
static struct share *share_of(struct admission *admission, const char *source)
{
    struct share *vacant = NULL, *share = admission->shares;
    for (int seen = 0; seen < admission->count; seen += share++->count)
        if (share->count == 0)
            vacant = vacant ? vacant : share;
        else if (strcmp(share->source, source) == 0)
            return share;
    share = vacant ? vacant : share;
    snprintf(share->source, sizeof share->source, "%s", source);
    return share;
}

static bool take(struct admission *admission, const char *source, size_t bytes,
                 struct ticket *ticket, struct error *err)
{
    int places = ticket->share ? 0 : 1,
        places_left = admission->most_count - admission->count - places;
    if (places_left < 0)
        return error_set(err, ERR_BUSY,
                         "the queue is full, with %d requests in it; try again shortly",
                         admission->count);
    if (bytes > admission->most_bytes - admission->bytes)
        return error_set(err, ERR_BUSY,
                         "the frame pool has no room for %zu more bytes; try again shortly", bytes);
    struct share *share = ticket->share ? ticket->share : share_of(admission, source);
    size_t bytes_left = admission->most_bytes - admission->bytes - bytes;
    /* What it holds besides this ticket: a source's only request is let in whenever it fits. */
    if ((places && share->count > MOST_HELD_OVER_FREE * places_left) ||
        (double)(share->bytes - ticket->bytes) > MOST_HELD_OVER_FREE * (double)bytes_left)
        return error_set(
            err, ERR_BUSY,
            "the queue is full for this source, which has %d requests in it; try again shortly",
            share->count);
    admission->count += places;
    admission->bytes += bytes;
    share->count += places;
    share->bytes += bytes;
    *ticket = (struct ticket){share, ticket->bytes + bytes};
    return true;
}

bool admission_take(struct admission *admission, const char *source, size_t bytes,
                    struct ticket *ticket, struct error *err)
{
    pthread_mutex_lock(&admission->lock);
    bool ok = take(admission, source, bytes, ticket, err);
    pthread_mutex_unlock(&admission->lock);
    return ok;
}

void admission_return(struct admission *admission, struct ticket *ticket)
{
    if (!ticket->share)
        return;
    pthread_mutex_lock(&admission->lock);
    admission->count--;
    admission->bytes -= ticket->bytes;
    ticket->share->count--;
    ticket->share->bytes -= ticket->bytes;
    pthread_mutex_unlock(&admission->lock);
    *ticket = (struct ticket){0};
}

int admission_count(struct admission *admission)
{
    pthread_mutex_lock(&admission->lock);
    int count = admission->count;
    pthread_mutex_unlock(&admission->lock);
    return count;
}
