#include "daemon/base/acceptor.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { REST_MS = 20 };

/* False when the system is short of descriptors or memory. */
static bool accept_one(struct acceptor *acceptor)
{
    struct accepted connection = {.peer_size = sizeof connection.peer};
    connection.socket = accept4(acceptor->listener, (struct sockaddr *)&connection.peer,
                                &connection.peer_size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    return connection.socket >= 0 ? acceptor->take(acceptor, &connection)
                                  : errno == EAGAIN || errno == ECONNABORTED || errno == EINTR;
}

static void *accept_connections(void *argument)
{
    struct acceptor *acceptor = argument;
    struct pollfd watched[] = {{.fd = acceptor->wakeup, .events = POLLIN},
                               {.fd = acceptor->listener, .events = POLLIN}};
    double waited_ms = 0;
    for (bool able = true; !watched[0].revents;) {
        bool open = acceptor->has_room(acceptor, waited_ms) && able;
        int ready = poll(watched, open ? 2 : 1, open ? -1 : REST_MS);
        able = !open || ready <= 0 || !watched[1].revents || accept_one(acceptor);
        waited_ms = open ? 0 : waited_ms + REST_MS;
    }
    return NULL;
}

bool acceptor_start(struct acceptor *acceptor, struct error *err)
{
    acceptor->wakeup = eventfd(0, EFD_CLOEXEC);
    if (acceptor->wakeup >= 0) {
        acceptor->started =
            pthread_create(&acceptor->thread, NULL, accept_connections, acceptor) == 0;
        if (!acceptor->started)
            close(acceptor->wakeup);
    }
    return acceptor->started ||
           error_set(err, ERR_SYSTEM_FAILURE, "cannot start the thread that accepts connections");
}

void acceptor_stop(struct acceptor *acceptor)
{
    if (!acceptor->started)
        return;
    eventfd_write(acceptor->wakeup, 1);
    pthread_join(acceptor->thread, NULL);
    close(acceptor->wakeup);
}
