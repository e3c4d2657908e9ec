#include "daemon/signals.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>

/* A handler and not sigwait, because OpenBLAS starts threads before main, with nothing blocked. */
static sem_t arrived;
static atomic_int received;
static sigset_t stopping;

static void on_signal(int number)
{
    received = number;
    sem_post(&arrived);
}

void signals_catch(void)
{
    sem_init(&arrived, 0, 0);
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    sigemptyset(&stopping);
    sigaddset(&stopping, SIGTERM);
    sigaddset(&stopping, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stopping, NULL);
}

int signals_wait(void)
{
    pthread_sigmask(SIG_UNBLOCK, &stopping, NULL);
    while (sem_wait(&arrived) != 0)
        continue;
    return received;
}
