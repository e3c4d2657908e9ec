#include "daemon/zmq/outgoing.h"

#include <stdlib.h>
#include <sys/socket.h>

struct ipc_peer {
    int socket;      /* libzmq's, which may close it and reuse its number */
    uint64_t cookie; /* the kernel's id of that connection, which is never used again */
    int unsent;
    double moved_ms;
    LIST_ENTRY(ipc_peer) link;
};

struct unsent_reply {
    struct outgoing *outgoing;
    struct buffer *_Atomic buffer; /* set last, which hands all of this to libzmq's thread */
    struct ipc_peer *peer;         /* NULL over TCP */
};

/* 0 for anything but an open Unix socket. */
static uint64_t unix_cookie(int socket)
{
    int family;
    uint64_t cookie;
    bool known =
        getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family}) == 0 &&
        family == AF_UNIX &&
        getsockopt(socket, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){sizeof cookie}) == 0;
    return known ? cookie : 0;
}

/* False when memory runs out. */
static bool count_unsent(struct unsent_reply *unsent, int socket)
{
    uint64_t cookie = unix_cookie(socket);
    if (!cookie)
        return true;
    struct outgoing *outgoing = unsent->outgoing;
    pthread_mutex_lock(&outgoing->lock);
    struct ipc_peer *peer = LIST_FIRST(&outgoing->peers);
    while (peer && peer->cookie != cookie)
        peer = LIST_NEXT(peer, link);
    if (!peer && (peer = malloc(sizeof *peer))) {
        *peer = (struct ipc_peer){socket, cookie, .moved_ms = monotonic_ms()};
        LIST_INSERT_HEAD(&outgoing->peers, peer, link);
    }
    if (peer)
        peer->unsent++;
    pthread_mutex_unlock(&outgoing->lock);
    unsent->peer = peer;
    return peer != NULL;
}

/* libzmq calls this on any thread, once the reply has been sent or dropped. */
static void release_reply(void *data, void *context)
{
    (void)data;
    struct unsent_reply *unsent = context;
    struct buffer *buffer = unsent->buffer;
    struct ipc_peer *peer = unsent->peer;
    if (peer) {
        pthread_mutex_lock(&unsent->outgoing->lock);
        peer->moved_ms = monotonic_ms();
        if (--peer->unsent == 0) {
            LIST_REMOVE(peer, link);
            free(peer);
        }
        pthread_mutex_unlock(&unsent->outgoing->lock);
    }
    buffer_release(buffer);
    free(unsent);
}

bool outgoing_attach(struct outgoing *outgoing, const zmq_msg_t *request, struct buffer *buffer,
                     zmq_msg_t *reply)
{
    struct unsent_reply *unsent = malloc(sizeof *unsent);
    if (!unsent)
        return false;
    *unsent = (struct unsent_reply){.outgoing = outgoing};
    if (!count_unsent(unsent, zmq_msg_get(request, ZMQ_SRCFD)) ||
        zmq_msg_init_data(reply, buffer->data, buffer->size, release_reply, unsent) != 0) {
        release_reply(NULL, unsent);
        return false;
    }
    unsent->buffer = buffer;
    return true;
}

void outgoing_drop_stalled(struct outgoing *outgoing, double timeout_s)
{
    double stalled_ms = monotonic_ms() - timeout_s * 1e3;
    pthread_mutex_lock(&outgoing->lock);
    struct ipc_peer *peer;
    LIST_FOREACH(peer, &outgoing->peers, link)
    if (peer->moved_ms < stalled_ms && unix_cookie(peer->socket) == peer->cookie)
        shutdown(peer->socket, SHUT_RDWR);
    pthread_mutex_unlock(&outgoing->lock);
}
