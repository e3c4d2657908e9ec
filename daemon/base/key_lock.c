#include "daemon/base/key_lock.h"

#include <string.h>

static struct key_lock *holder_of(const struct key_locks *locks, enum lock_scope scope,
                                  const char *key)
{
    struct key_lock *lock = LIST_FIRST(&locks->held);
    while (lock && (lock->scope != scope || strcmp(lock->key, key) != 0))
        lock = LIST_NEXT(lock, link);
    return lock;
}

void key_lock_take(struct key_locks *locks, struct key_lock *lock, enum lock_scope scope,
                   const char *key)
{
    pthread_mutex_lock(&locks->mutex);
    for (struct key_lock *holder; (holder = holder_of(locks, scope, key));) {
        if (lock->contests)
            holder->contested = true;
        pthread_cond_wait(&locks->released, &locks->mutex);
    }
    *lock = (struct key_lock){locks, scope, .key = key};
    LIST_INSERT_HEAD(&locks->held, lock, link);
    pthread_mutex_unlock(&locks->mutex);
}

void key_lock_release(struct key_lock *lock)
{
    struct key_locks *locks = lock->locks;
    if (!locks)
        return;
    pthread_mutex_lock(&locks->mutex);
    LIST_REMOVE(lock, link);
    lock->locks = NULL;
    pthread_cond_broadcast(&locks->released);
    pthread_mutex_unlock(&locks->mutex);
}
