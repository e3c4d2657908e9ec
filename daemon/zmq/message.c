#include "daemon/zmq/message.h"

#include "daemon/api/head.h"
#include "daemon/api/routes.h"
#include "daemon/zmq/body.h"

#include <stdlib.h>
#include <string.h>

#define SHAPE "a request is an empty part (REQ adds it), a JSON part, then the body if there is one"

enum { FIRST_PARTS = 8 };

static bool grow(struct message *message)
{
    int room = min_int(max_int(2 * message->room, FIRST_PARTS), MOST_PARTS);
    zmq_msg_t *parts = room > message->room ? malloc(room * sizeof *parts) : NULL;
    if (!parts)
        return false;
    for (int i = 0; i < message->count; i++) {
        zmq_msg_init(&parts[i]);
        zmq_msg_move(&parts[i], &message->parts[i]);
    }
    free(message->parts);
    message->parts = parts;
    message->room = room;
    return true;
}

bool message_open(struct message *message, const struct gateway *gateway,
                  void (*answered)(struct request *))
{
    request_open(&message->request, gateway, answered);
    return grow(message);
}

void message_add(struct message *message, zmq_msg_t *part)
{
    if (message->count < message->room || (message->extra == 0 && grow(message))) {
        zmq_msg_init(&message->parts[message->count]);
        zmq_msg_move(&message->parts[message->count++], part);
    } else {
        message->extra++;
    }
    zmq_msg_close(part);
}

bool message_receive(struct message *message, void *socket)
{
    for (bool more = true; more;) {
        zmq_msg_t part;
        zmq_msg_init(&part);
        if (zmq_msg_recv(&part, socket, ZMQ_DONTWAIT) < 0)
            return message->count > 0;
        more = zmq_msg_more(&part);
        message_add(message, &part);
    }
    return true;
}

/* The parts after the envelope, the empty one and the JSON. */
static struct body_parts body_of(const struct message *message)
{
    int first = message->envelope + 2;
    return (struct body_parts){message->parts + first, message->count - first};
}

static void gather(struct request *request)
{
    body_gather(body_of(CONTAINER_OF(request, struct message, request)), request->body);
}

static bool admit_body(struct message *message, struct error *err)
{
    struct request *request = &message->request;
    struct body_parts body = body_of(message);
    size_t size = body_size(body);
    if (!body_check(body, err) || !routes_admit_body(request, size, true, err))
        return false;
    if (size == 0)
        return true;
    request->gather = body.count > 1 ? gather : NULL;
    request->body = request->gather ? pool_take(request->gateway->pool, size, err)
                                    : body_adopt(request->gateway->pool, body.each, err);
    return request->body != NULL;
}

bool message_admit(struct message *message, struct error *err)
{
    int empty = 1;
    while (empty < message->count && zmq_msg_size(&message->parts[empty]) > 0)
        empty++;
    message->envelope = empty < message->count ? empty : 1;
    if (empty == message->count)
        return error_set(err, ERR_BAD_REQUEST, "the message has no empty part; " SHAPE);
    if (empty + 1 == message->count && message->extra == 0)
        return error_set(err, ERR_BAD_REQUEST,
                         "the message has 0 parts after the empty one; " SHAPE);
    if (message->extra > 0 && message->count < MOST_PARTS)
        return error_no_memory(err);
    if (message->extra > 0)
        return error_set(err, ERR_BAD_REQUEST,
                         "the message has %zu parts, and may have %d; send the body in larger ones",
                         message->count + message->extra, MOST_PARTS);

    zmq_msg_t *json = &message->parts[empty + 1];
    json_t *head = json_parse_object(zmq_msg_data(json), zmq_msg_size(json), "the first part", err);
    if (!head)
        return error_set(err, err->code == ERR_TOO_LARGE ? ERR_BAD_REQUEST : err->code,
                         "%s; " SHAPE, err->message);
    /*
     * The ZAP handler gave the connection its key as a name. A peer cannot set this property
     * itself.
     */
    const char *key = zmq_msg_gets(json, "User-Id");
    if (*message->request.gateway->config->curve_key_file)
        message->request.curve_key = key ? key : "";
    message->tag = json_incref(json_object_get(head, "tag"));
    bool ok = head_read(&message->request, head, err) && routes_admit(&message->request, err);
    json_decref(head);
    return ok && admit_body(message, err);
}

/* libzmq takes over a pooled body uncopied, so it counts against the pool until it is sent. */
static bool wrap_body(struct message *message, struct outgoing *outgoing, zmq_msg_t *body)
{
    struct response *response = &message->request.response;
    if (response->status == 304)
        return zmq_msg_init(body) == 0;
    if (response->buffer) {
        if (!outgoing_attach(outgoing, &message->parts[message->envelope], response->buffer, body))
            return false;
        response->buffer = NULL;
        return true;
    }
    if (zmq_msg_init_size(body, response->body.size) != 0)
        return false;
    memcpy(zmq_msg_data(body), response->body.data, response->body.size);
    return true;
}

void message_reply(struct message *message, void *socket, struct outgoing *outgoing)
{
    char *head = head_of_reply(&message->request.response, message->tag);
    zmq_msg_t body;
    if (head && wrap_body(message, outgoing, &body)) {
        /* A ROUTER socket takes every part, and drops the whole message if it cannot deliver it. */
        for (int i = 0; i < message->envelope; i++)
            zmq_msg_send(&message->parts[i], socket, ZMQ_SNDMORE | ZMQ_DONTWAIT);
        zmq_send(socket, "", 0, ZMQ_SNDMORE | ZMQ_DONTWAIT);
        zmq_send(socket, head, strlen(head), ZMQ_SNDMORE | ZMQ_DONTWAIT);
        zmq_msg_send(&body, socket, ZMQ_DONTWAIT);
        zmq_msg_close(&body);
    }
    free(head);
}

void message_close(struct message *message)
{
    for (int i = 0; i < message->count; i++)
        zmq_msg_close(&message->parts[i]);
    free(message->parts);
    json_decref(message->tag);
    request_close(&message->request);
}
