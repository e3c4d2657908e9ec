/*
 * Accepts connections, and deals them out to libmicrohttpd's threads by descriptor. Left to race
 * for them, one thread takes several, and their uploads then share a core.
 */
#pragma once

#include "daemon/http/deadlines.h"
#include "optics/base/error.h"

/* Start zeroed. It must not move while it is open. */
struct acceptor {
    int listener, wakeup, most;
    struct MHD_Daemon *daemon;
    struct deadlines *deadlines;
    long long handed_over;
    pthread_t thread;
    bool started;
};

/*
 * Takes over the listener. Past `most` connections, clients wait. Call acceptor_close afterwards,
 * whatever happens.
 */
bool acceptor_open(struct acceptor *acceptor, int listener, struct MHD_Daemon *daemon,
                   struct deadlines *deadlines, int most, struct error *err);
/* Accepts one that was never opened. */
void acceptor_close(struct acceptor *acceptor);
