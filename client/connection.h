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

/* Text is empty where it does not apply. */
struct peer {
    const char *url;
    const char *token;   /* a bearer token */
    const char *ca_file; /* for HTTPS, in place of the system's authorities */
    const char *curve_server,
        *curve_secret; /* the daemon's public key, and this client's secret one */
    double timeout_s;
};

struct connection {
    /* True for any answer from the daemon, a refusal too. */
    bool (*send)(struct connection *connection, const struct call *call, struct reply *reply,
                 struct error *err);
    void (*close)(struct connection *connection);
};

/* ZeroMQ for a tcp:// or ipc:// URL, else HTTP. Borrows the peer's text. NULL on failure. */
struct connection *connection_open(const struct peer *peer, struct error *err);

struct connection *http_connection_open(const struct peer *peer, struct error *err);
struct connection *zmq_connection_open(const struct peer *peer, struct error *err);
