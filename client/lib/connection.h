/* One try at a request, over either transport. */
#pragma once

#include "client/lib/flatd.h"
#include "optics/base/error.h"

struct outbound {
    const char *method, *path;
    const char *const *options;
    const void *body;
    size_t size;
};

struct connection {
    /* True for any answer, a refusal too. Then it sets the reply's status, body and size. */
    bool (*send)(struct connection *connection, const struct outbound *message,
                 struct flatd_reply *reply, struct error *err);
    void (*close)(struct connection *connection);
};

/* These borrow the settings, in which no text is NULL. NULL on failure. */
struct connection *http_connection_open(const struct flatd_settings *peer, struct error *err);
struct connection *zmq_connection_open(const struct flatd_settings *peer, struct error *err);
