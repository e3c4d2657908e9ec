/*
 * Accepts connections, and deals them out to libmicrohttpd's threads by descriptor. Left to race
 * for them, one thread takes several, and their uploads then share a core.
 */
#pragma once

#include "daemon/http/deadlines.h"
#include "optics/base/error.h"

struct acceptor;

/* Takes over the listener, after a failure too. Past `most` connections, clients wait. NULL on
 * failure. */
struct acceptor *acceptor_open(int listener, struct MHD_Daemon *daemon, struct deadlines *deadlines,
                               int most, struct error *err);

/* Accepts NULL. */
void acceptor_close(struct acceptor *acceptor);
