/* A thread that accepts a listener's connections. While there is no room for one, clients wait. */
#pragma once

#include "optics/base/error.h"

#include <pthread.h>
#include <sys/socket.h>

struct accepted {
    int socket; /* does not block */
    struct sockaddr_storage peer;
    socklen_t peer_size;
};

/* Set the first three members, and zero the rest. It must not move while it runs. */
struct acceptor {
    int listener;
    /* It is asked again and again until it says yes. `waited_ms` is how long it has said no. */
    bool (*has_room)(struct acceptor *acceptor, double waited_ms);
    /* Takes over the socket. False when the system is short of descriptors or memory. */
    bool (*take)(struct acceptor *acceptor, const struct accepted *connection);

    int wakeup;
    pthread_t thread;
    bool started;
};

bool acceptor_start(struct acceptor *acceptor, struct error *err);

/* Accepts one that was never started. It leaves the listener open. */
void acceptor_stop(struct acceptor *acceptor);
