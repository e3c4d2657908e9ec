/* One try at a request, over any transport. */
#pragma once

#include "client/lib/flatd.h"
#include "optics/base/error.h"

#define LOCAL_SCHEME "unix://"

struct outbound {
    const char *method, *path;
    const char *const *options;
    const void *body;
    size_t size;
    bool borrows; /* asks for nothing but the connection's buffer */
};

struct connection {
    /* True for any answer, a refusal too. Then it sets the reply's status, body and size. */
    bool (*send)(struct connection *connection, const struct outbound *message,
                 struct flatd_reply *reply, struct error *err);
    void (*close)(struct connection *connection);
    void *memory; /* of a buffer that it has borrowed, or NULL */
};

/* These borrow the settings, in which no text is NULL. NULL on failure. */
struct connection *http_connection_open(const struct flatd_settings *peer, struct error *err);
struct connection *zmq_connection_open(const struct flatd_settings *peer, struct error *err);

/*
 * With a size, it borrows a buffer, and each message's body must be the start of that. It can be
 * used again after a failure.
 */
struct connection *local_connection_open(const struct flatd_settings *peer, size_t size,
                                         struct error *err);
