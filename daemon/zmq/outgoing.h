/*
 * Pooled replies that libzmq has yet to send. Over TCP the kernel hangs up on a peer that stops
 * reading them. ipc:// has no such limit, and libzmq's heartbeat waits behind the unsent reply, so
 * this keeps the time.
 */
#pragma once

#include "daemon/base/pool.h"

#include <pthread.h>
#include <sys/queue.h>
#include <zmq.h>

/* The socket's own thread makes every call. It must outlast the ZeroMQ context. */
struct outgoing {
    pthread_mutex_t lock;
    LIST_HEAD(, ipc_peer) peers; /* those that are owed a reply */
};

/*
 * Makes `reply` a message that takes over the buffer, for the peer that sent `request`. False when
 * memory runs out, and the buffer is then still the caller's.
 */
bool outgoing_attach(struct outgoing *outgoing, const zmq_msg_t *request, struct buffer *buffer,
                     zmq_msg_t *reply);

/* Hangs up on each ipc:// peer that has taken none of its replies for this long. */
void outgoing_drop_stalled(struct outgoing *outgoing, double timeout_s);
