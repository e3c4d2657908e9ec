/* The daemon's Unix socket. A connection may have one buffer, which it keeps when it reconnects. */
#include "client/lib/connection.h"

#include "client/lib/head.h"
#include "optics/base/common.h"
#include "proto/base/packet.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum { FAREWELL_MS = 1000 };

struct local_connection {
    struct connection connection;
    const struct flatd_settings *peer;
    struct sockaddr_un address;
    int socket, file;
    size_t size; /* of the buffer, or 0 */
};

static void close_descriptor(int *descriptor)
{
    if (*descriptor != NO_DESCRIPTOR)
        close(*descriptor);
    *descriptor = NO_DESCRIPTOR;
}

/* The daemon must see this before the buffer is refilled, even if a forked child has the socket. */
static void hang_up(struct local_connection *local)
{
    if (local->socket != NO_DESCRIPTOR)
        shutdown(local->socket, SHUT_RDWR);
    close_descriptor(&local->socket);
}

/* Leaves errno as it was. */
static bool error_no_answer(const struct local_connection *local, struct error *err)
{
    int number = errno;
    error_format(err, ERR_SYSTEM_FAILURE,
                 "no answer from %s: %s; is flatd running with that socket?", local->peer->url,
                 strerror(number));
    errno = number;
    return false;
}

static bool receive_reply(int socket, struct flatd_reply *reply, int *file, double end_ms)
{
    struct packet_prefix prefix;
    if (!packet_receive_prefix(socket, &prefix, file, end_ms))
        return false;
    char *head = malloc(prefix.head_size),
         *body = prefix.body_size < PTRDIFF_MAX ? malloc(prefix.body_size + 1) : NULL;
    bool whole = head && body && packet_receive(socket, head, prefix.head_size, end_ms) &&
                 packet_receive(socket, body, prefix.body_size, end_ms);
    int status = 0;
    if (whole && head_read_status(head, prefix.head_size, &status, &(struct error){0})) {
        body[prefix.body_size] = '\0';
        *reply = (struct flatd_reply){status, body, .size = prefix.body_size};
    } else {
        free(body);
        errno = whole ? EPROTO : errno;
    }
    free(head);
    return reply->body != NULL;
}

/* With `key`, the size goes in the head in place of a body. *file goes out, or else comes in. */
static bool exchange(struct local_connection *local, const struct outbound *message,
                     const char *key, int *file, struct flatd_reply *reply, struct error *err)
{
    char *head = head_write(message, local->peer->token, key, err);
    if (!head)
        return false;
    struct packet packet;
    int came = NO_DESCRIPTOR;
    double end_ms = monotonic_ms() + local->peer->timeout_s * 1e3;
    packet_lay_out(&packet, head, message->body, key ? 0 : message->size,
                   file ? *file : NO_DESCRIPTOR);
    bool ok = (packet_send(local->socket, &packet, end_ms) &&
               receive_reply(local->socket, reply, &came, end_ms)) ||
              error_no_answer(local, err);
    if (ok && file && *file == NO_DESCRIPTOR)
        *file = came;
    else
        close_descriptor(&came);
    free(head);
    return ok;
}

static bool map_buffer(struct local_connection *local, struct error *err)
{
    void *memory =
        mmap(NULL, local->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, local->file, 0);
    if (memory == MAP_FAILED)
        return error_set(err, ERR_SYSTEM_FAILURE, "cannot map the buffer: %s", strerror(errno));
    local->connection.memory = memory;
    return true;
}

/* Connects, and has the daemon take up the buffer if there is one. The reply is then to that. */
static bool reconnect(struct local_connection *local, struct flatd_reply *reply, struct error *err)
{
    local->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (local->socket < 0 || connect(local->socket, (const struct sockaddr *)&local->address,
                                     sizeof local->address) != 0)
        return error_no_answer(local, err);
    const struct outbound borrow = {.options = (const char *[]){NULL}, .size = local->size};
    return local->size == 0 ||
           (exchange(local, &borrow, "borrow", &local->file, reply, err) &&
            (reply->status != 204 || local->connection.memory || map_buffer(local, err)));
}

static bool send_once(struct local_connection *local, const struct outbound *message,
                      struct flatd_reply *reply, struct error *err)
{
    if (local->socket == NO_DESCRIPTOR && !reconnect(local, reply, err))
        return false;
    if (reply->body && reply->status != 204) { /* the buffer was refused */
        hang_up(local);
        return true;
    }
    if (message->borrows)
        return true;
    flatd_reply_clear(reply);
    return exchange(local, message, local->size ? "shared" : NULL, NULL, reply, err);
}

static bool send_message(struct connection *connection, const struct outbound *message,
                         struct flatd_reply *reply, struct error *err)
{
    struct local_connection *local = CONTAINER_OF(connection, struct local_connection, connection);
    /* That the daemon has closed an idle connection does not count as a failure. */
    for (bool reused = local->socket != NO_DESCRIPTOR;; reused = false) {
        errno = 0;
        if (send_once(local, message, reply, err))
            return true;
        bool closed = errno == EPIPE || errno == ECONNRESET;
        flatd_reply_clear(reply);
        hang_up(local);
        if (!reused || !closed)
            return false;
    }
}

static void close_connection(struct connection *connection)
{
    struct local_connection *local = CONTAINER_OF(connection, struct local_connection, connection);
    if (connection->memory)
        munmap(connection->memory, local->size);
    /* Once the daemon has closed its end, the buffer's room can be borrowed again. */
    if (connection->memory && local->socket != NO_DESCRIPTOR &&
        shutdown(local->socket, SHUT_WR) == 0)
        packet_await(local->socket, monotonic_ms() + FAREWELL_MS);
    close_descriptor(&local->socket);
    close_descriptor(&local->file);
    free(local);
}

struct connection *local_connection_open(const struct flatd_settings *peer, size_t size,
                                         struct error *err)
{
    struct sockaddr_un address;
    struct local_connection *local = packet_address(peer->url + strlen(LOCAL_SCHEME), &address, err)
                                         ? alloc_zeroed(sizeof *local, err)
                                         : NULL;
    if (!local)
        return NULL;
    *local = (struct local_connection){{.send = send_message, .close = close_connection},
                                       peer,
                                       address,
                                       NO_DESCRIPTOR,
                                       NO_DESCRIPTOR,
                                       size};
    return &local->connection;
}
