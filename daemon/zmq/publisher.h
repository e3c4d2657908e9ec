/* The PUB socket: a topic, "measurement.SOURCE" and a newline, then the result. */
#pragma once

#include "daemon/zmq/endpoint.h"

/* Start zeroed. */
struct publisher {
    struct endpoint endpoint; /* it has no socket while publishing is off */
    pthread_mutex_t lock;     /* a socket may change threads, but not be shared */
};

/* Call endpoint_close on its endpoint afterwards, whatever happens. */
bool publisher_open(struct publisher *publisher, const struct config *config, struct access *access,
                    struct error *err);

/* Never waits: a subscriber that is far behind misses results. */
void publisher_send(struct publisher *publisher, const char *source, const char *document);
