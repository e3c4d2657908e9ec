/*
 * libmicrohttpd calls the handler for the head, for each piece of the body, and then once more. It
 * takes an answer only at the first call or the last. While a lane has the request, the connection
 * is suspended, and its thread serves others.
 */
#include "daemon/http/server.h"

#include "daemon/http/address.h"
#include "daemon/http/upload.h"
#include "daemon/log.h"
#include "daemon/routes.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    THREADS = 4,
    /* Uploads are a third slower with less, and small requests slower with more. */
    CONNECTION_MEMORY = 256 * 1024,
};

/*
 * Some clients see a broken pipe, and not the answer, unless their whole body is read first. That
 * is done for a refused body up to this size.
 */
#define MOST_DISCARDED (512 * MIB)

struct http_server {
    struct service *service;
    struct MHD_Daemon *daemon;
    pthread_mutex_t lock; /* orders suspending against resuming */
};

struct exchange {
    struct request request;
    struct http_server *server;
    struct MHD_Connection *connection;
    struct upload upload;
    size_t discarded;
    bool running, suspended, answered;
};

static void on_answered(struct request *request)
{
    struct exchange *exchange = CONTAINER_OF(request, struct exchange, request);
    struct http_server *server = exchange->server;
    pthread_mutex_lock(&server->lock);
    exchange->answered = true;
    if (exchange->suspended)
        MHD_resume_connection(exchange->connection);
    pthread_mutex_unlock(&server->lock);
}

/* The exchange, and with it the body, lasts until on_completed. */
static enum MHD_Result send_response(struct exchange *exchange)
{
    const struct response *response = &exchange->request.response;
    struct MHD_Response *reply = MHD_create_response_from_buffer(
        response->body.size, (void *)response->body.data, MHD_RESPMEM_PERSISTENT);
    if (!reply)
        return MHD_NO;
    MHD_add_response_header(reply, "Content-Type", response->content_type);
    MHD_add_response_header(reply, "X-Content-Type-Options", "nosniff");
    for (int i = 0; i < response->headers.count; i++)
        MHD_add_response_header(reply, response->headers.items[i].name,
                                response->headers.items[i].value);
    enum MHD_Result queued = MHD_queue_response(exchange->connection, response->status, reply);
    MHD_destroy_response(reply);
    return queued;
}

static enum MHD_Result on_head(struct exchange *exchange, const char *method, const char *path)
{
    struct request *request = &exchange->request;
    struct error err;
    request_open(request, exchange->server->service, on_answered);
    if (request_set_target(request, method, path, &err) &&
        upload_begin(&exchange->upload, request, exchange->connection, &err))
        return MHD_YES;
    respond_problem(request, &err);
    bool client_waits =
        MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, "Expect");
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
    if (!exchange->running && !exchange->answered) {
        exchange->running = true;
        if (request->body)
            request->body->size = exchange->upload.received;
        routes_run(request);
    }
    pthread_mutex_lock(&exchange->server->lock);
    bool answered = exchange->answered;
    exchange->suspended = !answered;
    if (!answered)
        MHD_suspend_connection(exchange->connection);
    pthread_mutex_unlock(&exchange->server->lock);
    return answered ? send_response(exchange) : MHD_YES;
}

static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *data,
                                  size_t *data_size, void **state)
{
    (void)version;
    struct exchange *exchange = *state;
    if (!exchange) {
        *state = exchange = calloc(1, sizeof *exchange);
        if (!exchange)
            return MHD_NO;
        exchange->server = server;
        exchange->connection = connection;
        return on_head(exchange, method, path);
    }
    size_t size = *data_size;
    *data_size = 0;
    return size > 0 ? on_body(exchange, data, size) : on_end(exchange);
}

static void on_completed(void *server, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode why)
{
    (void)server, (void)connection, (void)why;
    struct exchange *exchange = *state;
    if (exchange)
        request_close(&exchange->request);
    free(exchange);
    *state = NULL;
}

static struct MHD_Daemon *start_daemon(struct http_server *server, int listener)
{
    const struct config *config = &server->service->config;
    /* poll, because in epoll mode a client that leaves mid-upload goes unnoticed. */
    /* clang-format off */
    return MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL,
        on_request, server,
        MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, server,
        MHD_OPTION_THREAD_POOL_SIZE, (unsigned)THREADS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)config->connections,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)config->idle_timeout_s,
        MHD_OPTION_END);
    /* clang-format on */
}

struct http_server *http_start(struct service *service, struct error *err)
{
    struct address address;
    int listener =
        address_parse(service->config.http, &address, err) ? address_listen(&address, err) : -1;
    if (listener < 0)
        return NULL;
    struct http_server *server = calloc(1, sizeof *server);
    if (server) {
        server->service = service;
        pthread_mutex_init(&server->lock, NULL);
        server->daemon = start_daemon(server, listener);
    }
    if (!server || !server->daemon) {
        error_set(err, ERR_SYSTEM_FAILURE, "cannot start the HTTP server");
        close(listener);
        free(server);
        return NULL;
    }
    bool ipv6 = strchr(address.host, ':');
    log_line("listening on http://%s%s%s:%d", ipv6 ? "[" : "", address.host, ipv6 ? "]" : "",
             address.port);
    return server;
}

void http_stop(struct http_server *server)
{
    if (!server)
        return;
    MHD_stop_daemon(server->daemon);
    pthread_mutex_destroy(&server->lock);
    free(server);
}
