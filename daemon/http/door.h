/*
 * Accepts connections, and deals them out to libmicrohttpd's threads by descriptor. Left to race
 * for them, one thread takes several, and their uploads then share a core.
 */
#pragma once

#include "daemon/http/deadlines.h"
#include "optics/error.h"

struct door;

/* Takes over the listener, after a failure too. Past `most` connections, clients wait. NULL on
 * failure. */
struct door *door_open(int listener, struct MHD_Daemon *daemon, struct deadlines *deadlines,
                       int most, struct error *err);

/* Accepts NULL. */
void door_close(struct door *door);
