/* The target of an HTTP request: the host and the path that it names. */
#pragma once

#include "optics/base/error.h"

#include <microhttpd.h>

enum { AUTHORITY_SIZE = 300 };

/* Must not move once it has been read. */
struct target {
    const char *host; /* with its port, if one was given; NULL when the request names none */
    const char *path;
    char authority[AUTHORITY_SIZE];
};

/* `url` is from the request line: a path, or a whole URL as one sends it to a proxy. */
bool target_read(struct target *target, struct MHD_Connection *connection, const char *url,
                 struct error *err);

/* For MHD_OPTION_UNESCAPE_CALLBACK. A % that begins no escape stands for itself. */
size_t target_unescape(void *unused, struct MHD_Connection *connection, char *text);
