#include "client/lib/connection.h"

#include "client/lib/head.h"
#include "optics/base/common.h"
#include "proto/base/secret.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

enum { CONNECT_MS = 3000 };

struct zmq_connection {
    struct connection connection;
    const char *url, *token;
    double timeout_ms;
    void *context, *socket;
};

static bool read_reply(zmq_msg_t *head, zmq_msg_t *body, struct flatd_reply *reply,
                       struct error *err)
{
    int status;
    if (!head_read_status(zmq_msg_data(head), zmq_msg_size(head), &status, err))
        return false;
    *reply =
        (struct flatd_reply){status, calloc(zmq_msg_size(body) + 1, 1), .size = zmq_msg_size(body)};
    if (!reply->body)
        return error_no_memory(err);
    memcpy(reply->body, zmq_msg_data(body), reply->size);
    return true;
}

/* A signal cuts libzmq's waits short, so each is taken up again for the time that is left. */
static void wait_no_later(void *socket, int timeout_option, double end_ms)
{
    int left_ms = (int)ceil(fmax(end_ms - monotonic_ms(), 0));
    zmq_setsockopt(socket, timeout_option, &left_ms, sizeof left_ms);
}

static bool send_part(void *socket, const void *data, size_t size, int flags, double end_ms)
{
    int sent;
    do {
        wait_no_later(socket, ZMQ_SNDTIMEO, end_ms);
        sent = zmq_send(socket, data, size, flags);
    } while (sent < 0 && zmq_errno() == EINTR);
    return sent >= 0;
}

static bool receive_part(void *socket, zmq_msg_t *part, double end_ms)
{
    int received;
    do {
        wait_no_later(socket, ZMQ_RCVTIMEO, end_ms);
        received = zmq_msg_recv(part, socket, 0);
    } while (received < 0 && zmq_errno() == EINTR);
    return received >= 0;
}

static bool send_message(struct connection *connection, const struct outbound *message,
                         struct flatd_reply *reply, struct error *err)
{
    struct zmq_connection *zmq = CONTAINER_OF(connection, struct zmq_connection, connection);
    char *text = head_write(message, zmq->token, NULL, err);
    if (!text)
        return false;
    zmq_msg_t head, body;
    zmq_msg_init(&head);
    zmq_msg_init(&body);
    double connected_ms = monotonic_ms() + fmin(CONNECT_MS, zmq->timeout_ms);
    bool sent = send_part(zmq->socket, text, strlen(text), ZMQ_SNDMORE, connected_ms) &&
                send_part(zmq->socket, message->body, message->size, 0, connected_ms);
    double answered_ms = monotonic_ms() + zmq->timeout_ms;
    bool answered = sent && receive_part(zmq->socket, &head, answered_ms) && zmq_msg_more(&head) &&
                    receive_part(zmq->socket, &body, answered_ms);
    bool ok =
        answered
            ? read_reply(&head, &body, reply, err)
            : error_set(err, ERR_SYSTEM_FAILURE,
                        "no answer from %s; is flatd running there, and do the CURVE keys agree?",
                        zmq->url);
    zmq_msg_close(&head);
    zmq_msg_close(&body);
    free(text);
    return ok;
}

static void close_connection(struct connection *connection)
{
    struct zmq_connection *zmq = CONTAINER_OF(connection, struct zmq_connection, connection);
    zmq_close(zmq->socket);
    while (zmq_ctx_term(zmq->context) != 0 && zmq_errno() == EINTR)
        continue;
    free(zmq);
}

static bool use_curve(void *socket, const struct flatd_settings *peer)
{
    char public_key[CURVE_KEY_SIZE];
    return zmq_curve_public(public_key, peer->curve_secret_key) == 0 &&
           zmq_setsockopt(socket, ZMQ_CURVE_SERVERKEY, peer->curve_server_key,
                          strlen(peer->curve_server_key) + 1) == 0 &&
           zmq_setsockopt(socket, ZMQ_CURVE_PUBLICKEY, public_key, CURVE_KEY_SIZE) == 0 &&
           zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, peer->curve_secret_key, CURVE_KEY_SIZE) == 0;
}

struct connection *zmq_connection_open(const struct flatd_settings *peer, struct error *err)
{
    const char *url = peer->url;
    struct zmq_connection *zmq = alloc_zeroed(sizeof *zmq, err);
    if (!zmq)
        return NULL;
    *zmq = (struct zmq_connection){{.send = send_message, .close = close_connection},
                                   url,
                                   peer->token,
                                   peer->timeout_s * 1e3,
                                   zmq_ctx_new(),
                                   NULL};
    zmq->socket = zmq_socket(zmq->context, ZMQ_REQ);
    /* With ZMQ_IMMEDIATE a send waits for a live peer, so an absent daemon shows at once. */
    const int settings[][2] = {
        {ZMQ_LINGER, 0}, {ZMQ_IMMEDIATE, 1}, {ZMQ_IPV6, strchr(url, '[') != NULL}};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        zmq_setsockopt(zmq->socket, settings[i][0], &settings[i][1], sizeof(int));
    if ((!*peer->curve_server_key || use_curve(zmq->socket, peer)) &&
        zmq_connect(zmq->socket, url) == 0)
        return &zmq->connection;
    error_set(err, ERR_SYSTEM_FAILURE, "cannot connect to %s: %s", url, zmq_strerror(zmq_errno()));
    close_connection(&zmq->connection);
    return NULL;
}
