/* Where the HTTP server listens. */
#pragma once

#include "optics/base/error.h"

#include <netdb.h>

struct address {
    char host[NI_MAXHOST];
    int port;
};

/* HOST:PORT, with an IPv6 host in brackets. */
bool address_parse(const char *text, struct address *address, struct error *err);

/* A listening socket, or -1. */
int address_listen(const struct address *address, struct error *err);

enum { ADDRESS_URL_SIZE = 128 };

/* What a socket is bound to. */
bool address_url(int socket, const char *scheme, char url[ADDRESS_URL_SIZE], struct error *err);

/* Whether only this host can reach HOST:PORT, or a URL or ZeroMQ endpoint. */
bool address_is_local(const char *text);
