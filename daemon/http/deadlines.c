#include "daemon/http/deadlines.h"

#include "optics/base/common.h"

#include <stdbool.h>
#include <stdlib.h>
#include <sys/socket.h>

struct deadline {
    LIST_ENTRY(deadline) link;
    int socket;
    _Atomic double due_ms;
};

/* A connection is reported closed before its socket is, so a listed descriptor is never stale. */
void deadlines_on_connection(void *context, struct MHD_Connection *connection, void **state,
                             enum MHD_ConnectionNotificationCode what)
{
    struct deadlines *deadlines = context;
    bool opened = what == MHD_CONNECTION_NOTIFY_STARTED;
    ++*(opened ? &deadlines->opened : &deadlines->closed);
    struct deadline *deadline = opened ? malloc(sizeof *deadline) : *state;
    if (!deadline)
        return;
    pthread_mutex_lock(&deadlines->lock);
    if (opened) {
        deadline->socket =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        deadline->due_ms = monotonic_ms() + deadlines->first_s * 1e3;
        LIST_INSERT_HEAD(&deadlines->open, deadline, link);
    } else {
        LIST_REMOVE(deadline, link);
        free(deadline);
    }
    pthread_mutex_unlock(&deadlines->lock);
    *state = opened ? deadline : NULL;
}

void deadline_set(struct MHD_Connection *connection, double seconds)
{
    struct deadline *deadline =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (deadline)
        deadline->due_ms = monotonic_ms() + seconds * 1e3;
}

void deadlines_enforce(struct deadlines *deadlines)
{
    double now_ms = monotonic_ms();
    pthread_mutex_lock(&deadlines->lock);
    for (struct deadline *deadline = LIST_FIRST(&deadlines->open); deadline;
         deadline = LIST_NEXT(deadline, link))
        if (deadline->due_ms < now_ms)
            shutdown(deadline->socket, SHUT_RDWR);
    pthread_mutex_unlock(&deadlines->lock);
}
