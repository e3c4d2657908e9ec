#include "client/connection.h"

#include "optics/common.h"
#include "proto/secret.h"

#include <stdlib.h>
#include <string.h>
#include <zmq.h>

enum { CONNECT_MS = 3000 };

struct zmq_connection {
    struct connection connection;
    const char *url, *token;
    void *context, *socket;
};

static char *head_for(const struct call *call, const char *token)
{
    json_t *headers = *token ? json_pack("{s s+}", "Authorization", "Bearer ", token) : NULL;
    return json_finish(json_pack("{ss ss so so*}", "method", call->method, "path", call->path,
                                 "options", settings_to_json(call->options), "headers", headers));
}

static bool read_reply(zmq_msg_t *head, zmq_msg_t *body, struct reply *reply, struct error *err)
{
    json_t *fields = json_parse_object(zmq_msg_data(head), zmq_msg_size(head), "the reply", err);
    if (!fields)
        return false;
    *reply = (struct reply){(int)json_integer_value(json_object_get(fields, "status")),
                            calloc(zmq_msg_size(body) + 1, 1), zmq_msg_size(body)};
    json_decref(fields);
    if (!reply->body)
        return error_no_memory(err);
    memcpy(reply->body, zmq_msg_data(body), reply->size);
    return true;
}

static bool send_call(struct connection *connection, const struct call *call, struct reply *reply,
                      struct error *err)
{
    struct zmq_connection *zmq = CONTAINER_OF(connection, struct zmq_connection, connection);
    char *text = head_for(call, zmq->token);
    if (!text)
        return error_no_memory(err);
    zmq_msg_t head, body;
    zmq_msg_init(&head);
    zmq_msg_init(&body);
    bool answered = zmq_send(zmq->socket, text, strlen(text), ZMQ_SNDMORE) >= 0 &&
                    zmq_send(zmq->socket, call->body.data, call->body.size, 0) >= 0 &&
                    zmq_msg_recv(&head, zmq->socket, 0) >= 0 && zmq_msg_more(&head) &&
                    zmq_msg_recv(&body, zmq->socket, 0) >= 0;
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
    zmq_ctx_term(zmq->context);
    free(zmq);
}

static bool use_curve(void *socket, const struct peer *peer)
{
    char public_key[CURVE_KEY_SIZE];
    return zmq_curve_public(public_key, peer->curve_secret) == 0 &&
           zmq_setsockopt(socket, ZMQ_CURVE_SERVERKEY, peer->curve_server,
                          strlen(peer->curve_server) + 1) == 0 &&
           zmq_setsockopt(socket, ZMQ_CURVE_PUBLICKEY, public_key, CURVE_KEY_SIZE) == 0 &&
           zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, peer->curve_secret, CURVE_KEY_SIZE) == 0;
}

struct connection *zmq_connection_open(const struct peer *peer, struct error *err)
{
    const char *url = peer->url;
    struct zmq_connection *zmq = malloc(sizeof *zmq);
    if (!zmq) {
        error_no_memory(err);
        return NULL;
    }
    *zmq = (struct zmq_connection){
        {send_call, close_connection}, url, peer->token, zmq_ctx_new(), NULL};
    zmq->socket = zmq_socket(zmq->context, ZMQ_REQ);
    /* With ZMQ_IMMEDIATE a send waits for a live peer, so an absent daemon shows at once. */
    const int settings[][2] = {{ZMQ_LINGER, 0},
                               {ZMQ_IMMEDIATE, 1},
                               {ZMQ_IPV6, strchr(url, '[') != NULL},
                               {ZMQ_SNDTIMEO, min_int(CONNECT_MS, (int)(peer->timeout_s * 1e3))},
                               {ZMQ_RCVTIMEO, (int)(peer->timeout_s * 1e3)}};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        zmq_setsockopt(zmq->socket, settings[i][0], &settings[i][1], sizeof(int));
    if ((!*peer->curve_server || use_curve(zmq->socket, peer)) &&
        zmq_connect(zmq->socket, url) == 0)
        return &zmq->connection;
    error_set(err, ERR_SYSTEM_FAILURE, "cannot connect to %s: %s", url, zmq_strerror(zmq_errno()));
    close_connection(&zmq->connection);
    return NULL;
}
