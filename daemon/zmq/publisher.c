#include "daemon/zmq/publisher.h"

#include <string.h>
#include <zmq.h>

bool publisher_open(struct publisher *publisher, const struct config *config, struct access *access,
                    struct error *err)
{
    pthread_mutex_init(&publisher->lock, NULL);
    return endpoint_open(&publisher->endpoint, LISTENER_PUBLISH, config, access, err);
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
