/*
 * libmicrohttpd calls the handler for the head, for each piece of the body, and then once more. It
 * takes an answer only at the first call or the last. Each connection has a thread of its own,
 * which may wait.
 */
#include "daemon/http/exchange.h"

#include "daemon/api/routes.h"
#include "daemon/http/browser.h"
#include "daemon/http/deadlines.h"
#include "daemon/http/target.h"
#include "daemon/http/upload.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>

enum { STREAM_BLOCK = 32 * 1024 };

/*
 * Some clients see a broken pipe, and not the answer, unless their whole body is read first. That
 * is done for a refused body up to this size.
 */
#define MOST_DISCARDED (512 * MIB)

struct exchange {
    struct request request;
    struct MHD_Connection *connection;
    struct upload upload;
    size_t discarded;
    bool answered;
    sem_t answer_ready;
};

static void on_answered(struct request *request)
{
    struct exchange *exchange = CONTAINER_OF(request, struct exchange, request);
    exchange->answered = true;
    sem_post(&exchange->answer_ready);
}

static ssize_t read_stream(void *stream, uint64_t position, char *to, size_t most)
{
    (void)position;
    ssize_t count = stream_read(stream, to, most);
    return count < 0 ? MHD_CONTENT_READER_END_OF_STREAM : count;
}

static bool add_headers(struct MHD_Response *reply, const struct response *response)
{
    bool empty = response->status == 304 || (response->body.size == 0 && !response->stream);
    bool ok = (empty || MHD_add_response_header(reply, "Content-Type", response->content_type)) &&
              MHD_add_response_header(reply, "X-Content-Type-Options", "nosniff") &&
              MHD_add_response_header(reply, "Cache-Control", "no-cache");
    if (ok && response_retry_after(response))
        ok = MHD_add_response_header(reply, "Retry-After", response_retry_after(response));
    for (int i = 0; ok && i < response->headers.count; i++)
        ok = MHD_add_response_header(reply, response->headers.items[i].name,
                                     response->headers.items[i].value);
    return ok;
}

/*
 * The exchange, and with it the body, lasts until exchange_on_completed. For a 304, as for HEAD,
 * libmicrohttpd sends the body's length and not the body; HTTP allows no other length there.
 */
static enum MHD_Result send_response(struct exchange *exchange)
{
    const struct response *response = &exchange->request.response;
    deadline_set(exchange->connection, response->stream
                                           ? INFINITY
                                           : exchange->request.gateway->config->transfer_timeout_s);
    struct MHD_Response *reply =
        response->stream
            ? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK, read_stream,
                                                response->stream, NULL)
            : MHD_create_response_from_buffer(response->body.size, (void *)response->body.data,
                                              MHD_RESPMEM_PERSISTENT);
    if (!reply)
        return MHD_NO;
    enum MHD_Result queued = add_headers(reply, response)
                                 ? MHD_queue_response(exchange->connection, response->status, reply)
                                 : MHD_NO;
    MHD_destroy_response(reply);
    return queued;
}

static enum MHD_Result on_head(struct exchange *exchange, const char *method, const char *url)
{
    struct request *request = &exchange->request;
    struct MHD_Connection *connection = exchange->connection;
    struct target target;
    struct error err;
    request->over_http = true;
    request->socket =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    deadline_set(connection, request->gateway->config->transfer_timeout_s);
    if (upload_read_head(&exchange->upload, request, connection, &err) &&
        target_read(&target, connection, url, &err) &&
        request_set_target(request, method, target.path, &err) &&
        browser_check(request, connection, target.host, &err) &&
        (browser_answer_preflight(request, connection) ||
         upload_admit(&exchange->upload, request, connection, &err)))
        return MHD_YES;
    respond_problem(request, &err);
    bool client_waits = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Expect");
    return client_waits || exchange->upload.declared > MOST_DISCARDED ? send_response(exchange)
                                                                      : MHD_YES;
}

static enum MHD_Result on_body(struct exchange *exchange, const char *data, size_t size)
{
    struct error err;
    if (exchange->answered)
        exchange->discarded += size;
    else if (!upload_append(&exchange->upload, &exchange->request, data, size, &err))
        respond_problem(&exchange->request, &err);
    return exchange->discarded > MOST_DISCARDED ? MHD_NO : MHD_YES;
}

static enum MHD_Result on_end(struct exchange *exchange)
{
    struct request *request = &exchange->request;
    if (!exchange->answered) {
        deadline_set(exchange->connection, INFINITY);
        struct error err;
        if (upload_finish(&exchange->upload, request, &err))
            routes_run_here(request);
        else
            respond_problem(request, &err);
    }
    while (sem_wait(&exchange->answer_ready) != 0 && errno == EINTR)
        continue;
    return send_response(exchange);
}

enum MHD_Result exchange_on_request(void *gateway, struct MHD_Connection *connection,
                                    const char *path, const char *method, const char *version,
                                    const char *data, size_t *data_size, void **state)
{
    (void)version;
    struct exchange *exchange = *state;
    if (!exchange) {
        *state = exchange = calloc(1, sizeof *exchange);
        if (!exchange)
            return MHD_NO;
        exchange->connection = connection;
        sem_init(&exchange->answer_ready, 0, 0);
        request_open(&exchange->request, gateway, on_answered);
        return on_head(exchange, method, path);
    }
    size_t size = *data_size;
    *data_size = 0;
    return size > 0 ? on_body(exchange, data, size) : on_end(exchange);
}

void exchange_on_completed(void *gateway, struct MHD_Connection *connection, void **state,
                           enum MHD_RequestTerminationCode why)
{
    (void)why;
    deadline_set(connection, exchange_head_timeout_s(((struct gateway *)gateway)->config));
    struct exchange *exchange = *state;
    if (exchange) {
        upload_close(&exchange->upload);
        request_close(&exchange->request);
        sem_destroy(&exchange->answer_ready);
    }
    free(exchange);
    *state = NULL;
}
