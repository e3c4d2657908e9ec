#include "daemon/zmq/message.h"

#include "daemon/api/routes.h"

#include <stdlib.h>
#include <string.h>

#define SHAPE "a request is an empty part (REQ adds it), a JSON part, then the body if there is one"

bool message_receive(struct message *message, void *socket)
{
    for (bool more = true; more;) {
        zmq_msg_t surplus;
        zmq_msg_t *part = message->count < MOST_PARTS ? &message->parts[message->count] : &surplus;
        zmq_msg_init(part);
        if (zmq_msg_recv(part, socket, ZMQ_DONTWAIT) < 0)
            return message->count > 0;
        more = zmq_msg_more(part);
        if (part == &surplus) {
            zmq_msg_close(part);
            message->extra++;
        } else {
            message->count++;
        }
    }
    return true;
}

static bool read_headers(struct request *request, json_t *headers, struct error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach (headers, name, value)
        if (json_is_string(value)
                ? !request_add_header(request, name, json_string_value(value), err)
                : !error_set(err, ERR_BAD_REQUEST, "the header %.60s must be a string", name))
            return false;
    return true;
}

static bool read_head(struct message *message, json_t *head, struct error *err)
{
    struct request *request = &message->request;
    const char *method = "POST", *path = "/v1/measurements", *key;
    json_t *value, *options = NULL;
    json_object_foreach (head, key, value) {
        bool text = strcmp(key, "method") == 0 || strcmp(key, "path") == 0;
        bool object = strcmp(key, "options") == 0 || strcmp(key, "headers") == 0;
        if (!text && !object && strcmp(key, "tag") != 0)
            return error_set(
                err, ERR_BAD_REQUEST,
                "the JSON part takes method, path, options, headers and tag, not \"%.60s\"; "
                "options go inside \"options\"",
                key);
        if (json_is_null(value))
            continue;
        if ((text && !json_is_string(value)) || (object && !json_is_object(value)))
            return error_set(err, ERR_BAD_REQUEST, "%s must be %s", key,
                             text ? "a string" : "an object");
        if (text)
            *(strcmp(key, "method") == 0 ? &method : &path) = json_string_value(value);
        if (strcmp(key, "options") == 0)
            options = value;
    }
    if (strchr(path, '?'))
        return error_set(err, ERR_BAD_REQUEST,
                         "the path holds a query; options go inside \"options\"");
    return request_set_target(request, method, path, err) &&
           settings_add_json(&request->query, options, err) &&
           read_headers(request, json_object_get(head, "headers"), err);
}

static void drop_part(void *part)
{
    zmq_msg_close(part);
    free(part);
}

/* The frame stays where libzmq put it. */
static bool adopt_body(struct request *request, zmq_msg_t *part, struct error *err)
{
    zmq_msg_t *kept = malloc(sizeof *kept);
    if (!kept)
        return error_no_memory(err);
    zmq_msg_init(kept);
    zmq_msg_move(kept, part);
    request->body = pool_adopt(request->gateway->pool, zmq_msg_data(kept), zmq_msg_size(kept),
                               drop_part, kept, err);
    if (!request->body)
        drop_part(kept);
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
    size_t content = message->count + message->extra - empty - 1;
    if (content == 0 || message->extra > 0)
        return error_set(err, ERR_BAD_REQUEST,
                         "the message has %zu parts after the empty one; " SHAPE, content);

    zmq_msg_t *json = &message->parts[empty + 1], *body = json + 1;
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
    bool ok = content <= 2
                  ? read_head(message, head, err) && routes_admit(&message->request, err)
                  : error_set(err, ERR_BAD_REQUEST,
                              "the message has %zu parts after the empty one; " SHAPE, content);
    json_decref(head);
    size_t size = content == 2 ? zmq_msg_size(body) : 0;
    return ok && routes_admit_body(&message->request, size, true, err) &&
           (size == 0 || adopt_body(&message->request, body, err));
}

static char *reply_head(const struct message *message)
{
    const struct response *response = &message->request.response;
    json_t *headers = settings_to_json(&response->headers);
    if (response_retry_after(response))
        json_object_set_new(headers, "Retry-After", json_string(response_retry_after(response)));
    return json_finish(json_pack("{si ss so* sO*}", "status", response->status, "content_type",
                                 response->content_type, "headers", headers, "tag", message->tag));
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
    char *head = reply_head(message);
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
    json_decref(message->tag);
    request_close(&message->request);
}
