#include "daemon/http/acceptor.h"

#include "optics/base/common.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { REST_MS = 20, LOST_AFTER_MS = 2000 };

/* False when the system is short of descriptors or memory. */
static bool accept_one(struct acceptor *acceptor)
{
    struct sockaddr_storage peer;
    socklen_t size = sizeof peer;
    int socket =
        accept4(acceptor->listener, (struct sockaddr *)&peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0)
        return errno == EAGAIN || errno == ECONNABORTED || errno == EINTR;
    acceptor->handed_over +=
        MHD_add_connection(acceptor->daemon, socket, (struct sockaddr *)&peer, size) == MHD_YES;
    return true;
}

static void *accept_connections(void *argument)
{
    struct acceptor *acceptor = argument;
    struct pollfd watched[] = {{.fd = acceptor->wakeup, .events = POLLIN},
                               {.fd = acceptor->listener, .events = POLLIN}};
    int rested_ms = 0;
    for (bool able = true; !watched[0].revents;) {
        /* A connection that is dropped for want of memory is never reported. */
        if (rested_ms > LOST_AFTER_MS || acceptor->handed_over < acceptor->deadlines->opened)
            acceptor->handed_over = acceptor->deadlines->opened;
        bool open = able && acceptor->handed_over - acceptor->deadlines->closed < acceptor->most;
        int ready = poll(watched, open ? 2 : 1, open ? -1 : REST_MS);
        able = !open || ready <= 0 || !watched[1].revents || accept_one(acceptor);
        rested_ms = open ? 0 : min_int(rested_ms, LOST_AFTER_MS) + REST_MS;
    }
    return NULL;
}

bool acceptor_open(struct acceptor *acceptor, int listener, struct MHD_Daemon *daemon,
                   struct deadlines *deadlines, int most, struct error *err)
{
    *acceptor =
        (struct acceptor){listener, eventfd(0, EFD_CLOEXEC), most, daemon, .deadlines = deadlines};
    acceptor->started = acceptor->wakeup >= 0 &&
                        pthread_create(&acceptor->thread, NULL, accept_connections, acceptor) == 0;
    return acceptor->started || error_set(err, ERR_SYSTEM_FAILURE,
                                          "cannot start the thread that accepts HTTP connections");
}

void acceptor_close(struct acceptor *acceptor)
{
    if (!acceptor->daemon)
        return;
    if (acceptor->started) {
        eventfd_write(acceptor->wakeup, 1);
        pthread_join(acceptor->thread, NULL);
    }
    if (acceptor->wakeup >= 0)
        close(acceptor->wakeup);
    close(acceptor->listener);
}
