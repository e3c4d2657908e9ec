#include "daemon/crew.h"

#include "optics/common.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { STACK_SIZE = 2 * MIB, SIGNAL_STACK_SIZE = 64 * 1024 };

struct member {
    struct crew *crew;
    pthread_t thread;
    pthread_cond_t wake;
    bool idle;
};

struct crew {
    pthread_mutex_t lock;
    STAILQ_HEAD(, task) tasks;
    int waiting, most_waiting;
    int size, most_threads;
    bool stopping;
    struct member members[];
};

struct crew *crew_new(int most_threads, int most_waiting)
{
    struct crew *crew = calloc(1, sizeof *crew + most_threads * sizeof(struct member));
    if (!crew)
        return NULL;
    pthread_mutex_init(&crew->lock, NULL);
    STAILQ_INIT(&crew->tasks);
    crew->most_threads = most_threads;
    crew->most_waiting = most_waiting;
    return crew;
}

static void work(struct member *member)
{
    struct crew *crew = member->crew;
    pthread_mutex_lock(&crew->lock);
    for (struct task *task; (task = STAILQ_FIRST(&crew->tasks)) || !crew->stopping;) {
        member->idle = !task;
        if (!task) {
            pthread_cond_wait(&member->wake, &crew->lock);
            continue;
        }
        STAILQ_REMOVE_HEAD(&crew->tasks, link);
        crew->waiting--;
        pthread_mutex_unlock(&crew->lock);
        task->run(task);
        pthread_mutex_lock(&crew->lock);
    }
    pthread_mutex_unlock(&crew->lock);
}

/* With a stack for signal handlers, so that even an overflow is put down to its job. */
static void *start_member(void *member)
{
    char spare[SIGNAL_STACK_SIZE];
    stack_t before, stack = {.ss_sp = spare, .ss_size = sizeof spare};
    bool lent = sigaltstack(&stack, &before) == 0;
    work(member);
    if (lent)
        sigaltstack(&before, NULL);
    return NULL;
}

/* Wakes the first idle member, whose memory is the warmest, or adds one. */
static bool find_hands(struct crew *crew, struct error *err)
{
    for (struct member *member = crew->members; member < crew->members + crew->size; member++)
        if (member->idle) {
            member->idle = false;
            pthread_cond_signal(&member->wake);
            return true;
        }
    if (crew->size == crew->most_threads)
        return true;
    struct member *member = &crew->members[crew->size];
    *member = (struct member){.crew = crew, .wake = PTHREAD_COND_INITIALIZER};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int failure = pthread_create(&member->thread, &attributes, start_member, member);
    pthread_attr_destroy(&attributes);
    crew->size += !failure;
    return crew->size > 0 ||
           error_set(err, ERR_OUT_OF_MEMORY, "cannot start a thread: %s", strerror(failure));
}

bool crew_submit(struct crew *crew, struct task *task, struct error *err)
{
    pthread_mutex_lock(&crew->lock);
    bool ok = crew->stopping ? error_stopping(err)
              : crew->waiting >= crew->most_waiting
                  ? error_set(err, ERR_BUSY, "%d requests are waiting already; try again shortly",
                              crew->waiting)
                  : find_hands(crew, err);
    if (ok) {
        STAILQ_INSERT_TAIL(&crew->tasks, task, link);
        crew->waiting++;
    }
    pthread_mutex_unlock(&crew->lock);
    return ok;
}

void crew_stop(struct crew *crew)
{
    if (!crew)
        return;
    pthread_mutex_lock(&crew->lock);
    int size = crew->stopping ? 0 : crew->size;
    crew->stopping = true;
    pthread_mutex_unlock(&crew->lock);
    for (int i = 0; i < size; i++)
        pthread_cond_signal(&crew->members[i].wake);
    for (int i = 0; i < size; i++)
        pthread_join(crew->members[i].thread, NULL);
}

void crew_free(struct crew *crew)
{
    crew_stop(crew);
    free(crew);
}
