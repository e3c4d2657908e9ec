/* libmicrohttpd times only silence, which a byte a second defeats. This times whole transfers. */
#pragma once

#include <microhttpd.h>
#include <pthread.h>
#include <sys/queue.h>

struct deadlines {
    pthread_mutex_t lock;
    LIST_HEAD(, deadline) open;
    double first_s;                   /* for a new connection's first head */
    _Atomic long long opened, closed; /* connections so far */
};

/* For MHD_OPTION_NOTIFY_CONNECTION, with a struct deadlines. */
void deadlines_on_connection(void *deadlines, struct MHD_Connection *connection, void **state,
                             enum MHD_ConnectionNotificationCode what);

/* From now. INFINITY while it is the daemon that keeps the client waiting. */
void deadline_set(struct MHD_Connection *connection, double seconds);

/* Hangs up on the connections that are overdue. */
void deadlines_enforce(struct deadlines *deadlines);
