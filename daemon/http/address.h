/* Where the HTTP server listens. */
#pragma once

#include "optics/error.h"

#include <netdb.h>

struct address {
    char host[NI_MAXHOST];
    int port;
};

/* HOST:PORT, with an IPv6 host in brackets. */
bool address_parse(const char *text, struct address *address, struct error *err);

/* A listening socket, or -1. *address becomes what it was bound to. */
int address_listen(struct address *address, struct error *err);
