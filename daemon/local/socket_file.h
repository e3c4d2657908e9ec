/* A listening Unix socket, and its name in the file system. */
#pragma once

#include "proto/base/packet.h"

#include <sys/stat.h>

struct socket_file {
    int socket;
    struct sockaddr_un address;
    struct stat made; /* zeros until the file is there */
};

/*
 * For the daemon's user and group alone. It replaces a socket that nobody listens on, and nothing
 * else. Call socket_file_close afterwards, whatever happens.
 */
bool socket_file_open(struct socket_file *file, const char *path, struct error *err);

void socket_file_close(struct socket_file *file);
