#include "daemon/base/signals.h"

#include "optics/base/common.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

/* A handler and not sigwait, because OpenBLAS starts threads before main, with nothing blocked. */
static int wakeup = -1;
static atomic_int stop;
static atomic_bool reload;
static sigset_t blocked_while_waiting;

void signals_wake(void)
{
    eventfd_write(wakeup, 1);
}

static void on_signal(int number)
{
    int saved = errno;
    if (number == SIGHUP)
        reload = true;
    else
        stop = number;
    signals_wake();
    errno = saved;
}

void signals_catch(void)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP};
    wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigset_t caught;
    sigemptyset(&caught);
    pthread_sigmask(SIG_BLOCK, NULL, &blocked_while_waiting);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        sigaction(numbers[i], &action, NULL);
        sigaddset(&caught, numbers[i]);
        sigdelset(&blocked_while_waiting, numbers[i]);
    }
    pthread_sigmask(SIG_BLOCK, &caught, NULL);
    /* Both then show as failed writes. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

/* Unblocked any sooner, a signal can be lost while ThreadSanitizer prepares for the first wait. */
void signals_wait(double until_ms)
{
    eventfd_t wakeups;
    struct timespec left = timespec_at(fmax(until_ms - monotonic_ms(), 0));
    ppoll(&(struct pollfd){.fd = wakeup, .events = POLLIN}, 1, &left, &blocked_while_waiting);
    eventfd_read(wakeup, &wakeups);
}

int signals_stop(void)
{
    return stop;
}

bool signals_take_reload(void)
{
    return atomic_exchange(&reload, false);
}
