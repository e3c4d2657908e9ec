#include "daemon/api/request.h"

#include "daemon/api/routes.h"
#include "daemon/api/service.h"
#include "daemon/base/cancellation.h"
#include "daemon/base/log.h"
#include "daemon/base/preconditions.h"

#include "daemon/api/intake.h"
#include <stdlib.h>
#include <string.h>

void request_open(struct request *request, const struct gateway *gateway,
                  void (*answered)(struct request *))
{
    request->gateway = gateway;
    request->service = gateway->service;
    request->answered = answered;
    request->socket = NO_SOCKET;
    request->started_ms = monotonic_ms();
    request->received_ms = timestamp_now();
}

bool request_set_target(struct request *request, const char *method, const char *path,
                        struct error *err)
{
    snprintf(request->method, METHOD_SIZE, "%s", method);
    return snprintf(request->path, PATH_SIZE, "%s", path) < PATH_SIZE ||
           error_set(err, ERR_NOT_FOUND, "no route has a path of more than %d bytes",
                     PATH_SIZE - 1);
}

bool request_add_header(struct request *request, const char *name, const char *value,
                        struct error *err)
{
    static const char *const read[] = {"Authorization",   "Content-Encoding", "Content-Type",
                                       "Idempotency-Key", "If-Match",         "If-None-Match",
                                       "Last-Event-ID"};
    for (size_t i = 0; i < COUNT_OF(read); i++)
        if (strcasecmp(name, read[i]) == 0)
            return (strcmp(read[i], "Content-Type") == 0 ? settings_put : settings_add)(
                &request->headers, read[i], value, err);
    return true;
}

void request_release_input(struct request *request)
{
    intake_end(request);
    buffer_release(request->body);
    request->body = NULL;
    admission_return(&request->service->admission, &request->ticket);
}

struct ticket request_take_ticket(struct request *request)
{
    struct ticket ticket = request->ticket;
    request->ticket = (struct ticket){0};
    return ticket;
}

void request_close(struct request *request)
{
    request_release_input(request);
    settings_clear(&request->query);
    settings_clear(&request->headers);
    settings_clear(&request->response.headers);
    free(request->response.text);
    buffer_release(request->response.buffer);
    stream_close(request->response.stream);
    if (request->counted)
        request->service->requests--;
}

void respond_header(struct request *request, const char *name, const char *value)
{
    request->response.lacks_header |=
        !settings_put(&request->response.headers, name, value, &(struct error){0});
}

static void respond(struct request *request, int status, const char *content_type,
                    struct bytes body)
{
    const struct route *route = request->route;
    const char *etag = settings_get(&request->response.headers, "ETag");
    if (status == 200 && etag &&
        preconditions_client_has(preconditions_of(&request->headers), etag))
        status = 304;
    prometheus_answered(request->service->prometheus, route ? route->method : "",
                        route ? route->path : "", status);
    request_release_input(request); /* now, however slowly the client reads */
    request->response.status = status;
    request->response.content_type = content_type;
    request->response.body = body;
    request->answered(request);
}

void respond_text(struct request *request, int status, const char *content_type, char *text)
{
    static const char no_memory[] =
        "{\"type\":\"urn:flatd:problem:out_of_memory\",\"title\":\"Memory ran out\",\"status\":503,"
        "\"code\":\"out_of_memory\",\"detail\":\"memory ran out; try again later\"}\n";
    request->response.text = text;
    if (text && !request->response.lacks_header) {
        respond(request, status, content_type, (struct bytes){(const uint8_t *)text, strlen(text)});
        return;
    }
    respond(request, 503, PROBLEM_TYPE,
            (struct bytes){(const uint8_t *)no_memory, sizeof no_memory - 1});
}

void respond_json(struct request *request, char *document)
{
    respond_text(request, 200, JSON_TYPE, document);
}

bool respond_object(struct request *request, json_t *object)
{
    respond_json(request, json_finish(object));
    return true;
}

void respond_buffer(struct request *request, const char *content_type, struct buffer *buffer)
{
    request->response.buffer = buffer;
    respond_static(request, content_type, buffer_bytes(buffer));
}

void respond_stream(struct request *request, struct stream *stream)
{
    request->response.stream = stream;
    respond(request, 200, "text/event-stream", (struct bytes){NULL, 0});
}

void respond_static(struct request *request, const char *content_type, struct bytes body)
{
    if (request->response.lacks_header)
        respond_text(request, 200, content_type, NULL);
    else
        respond(request, 200, content_type, body);
}

void respond_empty(struct request *request, int status)
{
    respond(request, status, JSON_TYPE, (struct bytes){(const uint8_t *)"", 0});
}

void respond_problem(struct request *request, const struct error *err)
{
    int status = error_codes[err->code].status;
    if (status == 401)
        respond_header(request, "WWW-Authenticate", "Bearer realm=\"flatd\"");
    if (request->route && (status == 500 || err->code == ERR_OUT_OF_MEMORY))
        log_problem(err, request->route->path, NULL, NULL);
    prometheus_problem(request->service->prometheus, err->code);
    respond_text(request, status, PROBLEM_TYPE, json_finish(problem_json(err)));
}
