#include "daemon/base/key_lock.h"

#include <stdbool.h>
#include <string.h>

static struct claim *holder_of(const struct claims *claims, const char *key)
{
    struct claim *claim = LIST_FIRST(&claims->held);
    while (claim && strcmp(claim->key, key) != 0)
        claim = LIST_NEXT(claim, link);
    return claim;
}

static void take(struct claims *claims, struct claim *claim, const char *key, bool contest)
{
    pthread_mutex_lock(&claims->lock);
    for (struct claim *holder; (holder = holder_of(claims, key));) {
        if (contest)
            holder->contested = true;
        pthread_cond_wait(&claims->released, &claims->lock);
    }
    claim->key = key;
    LIST_INSERT_HEAD(&claims->held, claim, link);
    pthread_mutex_unlock(&claims->lock);
}

void claims_take(struct claims *claims, struct claim *claim, const char *key)
{
    take(claims, claim, key, false);
}

void claims_contest(struct claims *claims, struct claim *claim, const char *key)
{
    take(claims, claim, key, true);
}

void claims_release(struct claims *claims, struct claim *claim)
{
    if (!claim->key)
        return;
    pthread_mutex_lock(&claims->lock);
    LIST_REMOVE(claim, link);
    claim->key = NULL;
    pthread_cond_broadcast(&claims->released);
    pthread_mutex_unlock(&claims->lock);
}
