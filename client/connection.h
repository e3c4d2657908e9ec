/* A connection to flatd, over HTTP or ZeroMQ. One thread uses it at a time. */
#pragma once

#include "proto/formats/format.h"
#include "proto/settings.h"

struct call {
    const char *method, *path;
    const struct settings *options;
    struct bytes body;
};

struct reply {
    int status;
    char *body; /* ends in a NUL beyond `size`; the caller frees it */
    size_t size;
};

struct connection {
    /* True for any answer from the daemon, a refusal too. */
    bool (*send)(struct connection *connection, const struct call *call, struct reply *reply,
                 struct error *err);
    void (*close)(struct connection *connection);
};

/* ZeroMQ for a tcp:// or ipc:// URL, else HTTP. Borrows the URL. NULL on failure. */
struct connection *connection_open(const char *url, double timeout_s, struct error *err);

struct connection *http_connection_open(const char *url, double timeout_s, struct error *err);
struct connection *zmq_connection_open(const char *url, double timeout_s, struct error *err);
