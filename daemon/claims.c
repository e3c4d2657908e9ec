#include "daemon/claims.h"

#include <stdbool.h>
#include <string.h>

static bool is_held(const struct claims *claims, const char *key)
{
    const struct claim *claim = LIST_FIRST(&claims->held);
    while (claim && strcmp(claim->key, key) != 0)
        claim = LIST_NEXT(claim, link);
    return claim != NULL;
}

void claims_take(struct claims *claims, struct claim *claim, const char *key)
{
    pthread_mutex_lock(&claims->lock);
    while (is_held(claims, key))
        pthread_cond_wait(&claims->released, &claims->lock);
    claim->key = key;
    LIST_INSERT_HEAD(&claims->held, claim, link);
    pthread_mutex_unlock(&claims->lock);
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
