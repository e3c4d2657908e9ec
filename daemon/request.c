#include "daemon/request.h"

#include "daemon/log.h"

#include <stdlib.h>
#include <string.h>

void request_open(struct request *request, struct service *service,
                  void (*answered)(struct request *))
{
    request->service = service;
    request->answered = answered;
    request->started_ms = monotonic_ms();
    clock_gettime(CLOCK_REALTIME, &request->received_at);
}

bool request_set_target(struct request *request, const char *method, const char *path,
                        struct error *err)
{
    snprintf(request->method, METHOD_SIZE, "%s", method);
    return snprintf(request->path, PATH_SIZE, "%s", path) < PATH_SIZE ||
           error_set(err, ERR_NOT_FOUND, "no route has a path of more than %d bytes",
                     PATH_SIZE - 1);
}

void request_close(struct request *request)
{
    settings_clear(&request->query);
    buffer_release(request->body);
    settings_clear(&request->response.headers);
    free(request->response.text);
    buffer_release(request->response.buffer);
    if (request->counted)
        request->service->requests--;
}

void respond_header(struct request *request, const char *name, const char *value)
{
    struct error ignored;
    settings_put(&request->response.headers, name, value, &ignored);
}

static void respond(struct request *request, int status, const char *content_type,
                    struct bytes body)
{
    /* The upload goes back to the pool now, however slowly the client reads. */
    buffer_release(request->body);
    request->body = NULL;
    request->response.status = status;
    request->response.content_type = content_type;
    request->response.body = body;
    request->answered(request);
}

static void respond_text(struct request *request, int status, const char *content_type, char *text)
{
    static const char no_memory[] = "{\"status\":503,\"code\":\"out_of_memory\",\"detail\":"
                                    "\"memory ran out; try again later\"}\n";
    request->response.text = text;
    if (text)
        respond(request, status, content_type, (struct bytes){(const uint8_t *)text, strlen(text)});
    else
        respond(request, 503, PROBLEM_TYPE,
                (struct bytes){(const uint8_t *)no_memory, sizeof no_memory - 1});
}

void respond_json(struct request *request, char *document)
{
    respond_text(request, 200, JSON_TYPE, document);
}

void respond_buffer(struct request *request, const char *content_type, struct buffer *buffer)
{
    request->response.buffer = buffer;
    respond(request, 200, content_type, buffer_bytes(buffer));
}

void respond_problem(struct request *request, const struct error *err)
{
    int status = error_codes[err->code].status;
    if (status == 429 || status == 503)
        respond_header(request, "Retry-After", "1");
    if (status == 500 || err->code == ERR_OUT_OF_MEMORY)
        log_line("%s %s: %s", request->method, request->path, err->message);
    respond_text(request, status, PROBLEM_TYPE, problem_document(err));
}
