#include "daemon/zmq/publisher.h"

#include "daemon/zmq/endpoint.h"
#include "proto/measure_options.h"

#include <stdlib.h>
#include <string.h>
#include <zmq.h>

enum { LARGEST_SUBSCRIPTION = 1024 };

struct publisher {
    struct endpoint endpoint;
};

struct publisher *publisher_open(const char *address, struct error *err)
{
    struct publisher *publisher = calloc(1, sizeof *publisher);
    if (publisher ? endpoint_open(&publisher->endpoint, ZMQ_PUB, address, LARGEST_SUBSCRIPTION,
                                  "publishing", err)
                  : error_no_memory(err))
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
    if (zmq_send(publisher->endpoint.socket, topic, length, ZMQ_SNDMORE | ZMQ_DONTWAIT) >= 0)
        zmq_send(publisher->endpoint.socket, document, strlen(document), ZMQ_DONTWAIT);
}
