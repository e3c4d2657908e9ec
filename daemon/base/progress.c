#include "daemon/base/progress.h"

#include <pthread.h>
#include <string.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct progress *listed;

void progress_list(struct progress *progress, const char *id)
{
    if (progress->id)
        return;
    pthread_mutex_lock(&mutex);
    progress->id = id;
    progress->next = listed;
    listed = progress;
    pthread_mutex_unlock(&mutex);
}

void progress_unlist(struct progress *progress)
{
    if (!progress->id)
        return;
    pthread_mutex_lock(&mutex);
    struct progress **link = &listed;
    while (*link != progress)
        link = &(*link)->next;
    *link = progress->next;
    progress->id = NULL;
    pthread_mutex_unlock(&mutex);
}

bool progress_of(const char *id, int *step, int *steps)
{
    pthread_mutex_lock(&mutex);
    const struct progress *found = listed;
    while (found && strcmp(found->id, id) != 0)
        found = found->next;
    if (found)
        *step = found->step, *steps = found->steps;
    pthread_mutex_unlock(&mutex);
    return found != NULL;
}
