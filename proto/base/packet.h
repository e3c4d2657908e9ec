/*
 * A request or a reply on the daemon's Unix socket: a prefix, a JSON head, then a body. A
 * descriptor may come with the prefix.
 *
 * These functions wait no later than `end_ms`, by monotonic_ms, and signals do not cut that short.
 * On failure errno is ETIMEDOUT if time ran out, and ECONNRESET or EPIPE if the peer has gone.
 */
#pragma once

#include "optics/base/error.h"

#include <stdint.h>
#include <sys/uio.h>
#include <sys/un.h>

#define PACKET_SIGNATURE "FLT1"

enum { NO_DESCRIPTOR = -1 };

/* In the host's byte order. */
struct packet_prefix {
    char signature[4];
    uint32_t head_size;
    uint64_t body_size;
};

/* One that is being sent. It borrows all that it is given, and must not move. */
struct packet {
    struct packet_prefix prefix;
    struct iovec unsent[3];
    int descriptor;
};

bool packet_address(const char *path, struct sockaddr_un *address, struct error *err);

void packet_lay_out(struct packet *packet, const char *head, const void *body, size_t size,
                    int descriptor);

/* After ETIMEDOUT, another call goes on where this one stopped. */
bool packet_send(int socket, struct packet *packet, double end_ms);

/* Until there is something to read, or the peer has gone. */
bool packet_await(int socket, double end_ms);

/*
 * Fails with EPROTO if the bytes are not a prefix. Whatever happens, the caller must close a
 * descriptor that came.
 */
bool packet_receive_prefix(int socket, struct packet_prefix *prefix, int *descriptor,
                           double end_ms);

/* What has come already, which may be nothing; or -1. */
ssize_t packet_receive_some(int socket, void *to, size_t most);

/* Exactly so many bytes of the head or the body. */
bool packet_receive(int socket, void *to, size_t size, double end_ms);
