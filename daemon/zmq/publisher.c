#include "daemon/zmq/publisher.h"

#include "daemon/zmq/endpoint.h"
#include "proto/measurement/measure_options.h"

#include <stdlib.h>
#include <string.h>
#include <zmq.h>

struct publisher {
    struct endpoint endpoint;
    pthread_mutex_t lock; /* a socket may change threads, but not be shared */
};

struct publisher *publisher_open(const struct config *config, struct access *access,
                                 struct error *err)
{
    struct publisher *publisher = alloc_zeroed(sizeof *publisher, err);
    if (!publisher)
        return NULL;
    pthread_mutex_init(&publisher->lock, NULL);
    if (endpoint_open(&publisher->endpoint, LISTENER_PUBLISH, config, access, err))
        return publisher;
    publisher_close(publisher);
    return NULL;
}

void publisher_close(struct publisher *publisher)
{
    if (publisher)
        endpoint_close(&publisher->endpoint);
    free(publisher);
}

void publisher_send(struct publisher *publisher, const char *source, const char *document)
{
    char topic[LABEL_MAX + 16];
    int length = snprintf(topic, sizeof topic, "measurement.%s\n", source);
    pthread_mutex_lock(&publisher->lock);
    if (zmq_send(publisher->endpoint.socket, topic, length, ZMQ_SNDMORE | ZMQ_DONTWAIT) >= 0)
        zmq_send(publisher->endpoint.socket, document, strlen(document), ZMQ_DONTWAIT);
    pthread_mutex_unlock(&publisher->lock);
}
