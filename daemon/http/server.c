#include "daemon/http/server.h"

#include "daemon/base/acceptor.h"
#include "daemon/base/activation.h"
#include "daemon/base/address.h"
#include "daemon/base/log.h"
#include "daemon/http/deadlines.h"
#include "daemon/http/exchange.h"
#include "daemon/http/target.h"
#include "proto/base/secret.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    /* Uploads are a third slower with less, and small requests slower with more. */
    CONNECTION_MEMORY = 256 * 1024,
    LOST_AFTER_MS = 2000,
};

#define TLS_VERSIONS "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

struct http_server {
    struct MHD_Daemon *daemon;
    struct acceptor acceptor;
    struct deadlines deadlines;
    int most_connections;
    long long handed_over;   /* connections so far, to libmicrohttpd */
    char *certificate, *key; /* NULL without TLS */
};

static bool has_room(struct acceptor *acceptor, double waited_ms)
{
    struct http_server *server = CONTAINER_OF(acceptor, struct http_server, acceptor);
    /* A connection that is dropped for want of memory is never reported. */
    if (waited_ms > LOST_AFTER_MS || server->handed_over < server->deadlines.opened)
        server->handed_over = server->deadlines.opened;
    return server->handed_over - server->deadlines.closed < server->most_connections;
}

static bool hand_over(struct acceptor *acceptor, const struct accepted *connection)
{
    struct http_server *server = CONTAINER_OF(acceptor, struct http_server, acceptor);
    server->handed_over += MHD_add_connection(server->daemon, connection->socket,
                                              (const struct sockaddr *)&connection->peer,
                                              connection->peer_size) == MHD_YES;
    return true;
}

static bool start_daemon(struct http_server *server, struct gateway *gateway, struct error *err)
{
    const struct config *config = gateway->config;
    struct MHD_OptionItem tls[] = {{MHD_OPTION_HTTPS_MEM_CERT, 0, server->certificate},
                                   {MHD_OPTION_HTTPS_MEM_KEY, 0, server->key},
                                   {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_VERSIONS},
                                   {MHD_OPTION_END, 0, NULL}};
    /* A frame is measured on the thread that received it, since waking another and being woken by
     * it take longer than a GPU takes over a small frame. */
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION |
                     MHD_USE_NO_LISTEN_SOCKET | (server->key ? MHD_USE_TLS : 0);
    /* clang-format off */
    server->daemon = MHD_start_daemon(flags, 0, NULL, NULL, exchange_on_request, gateway,
        MHD_OPTION_NOTIFY_COMPLETED, exchange_on_completed, gateway,
        MHD_OPTION_NOTIFY_CONNECTION, deadlines_on_connection, &server->deadlines,
        MHD_OPTION_UNESCAPE_CALLBACK, target_unescape, NULL,
        MHD_OPTION_THREAD_STACK_SIZE, (size_t)TASK_STACK_SIZE,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
        /* Out of reach, since it is the acceptor that limits connections. */
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)(2 * config->connections),
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)config->idle_timeout_s,
        MHD_OPTION_ARRAY, server->key ? tls : &tls[COUNT_OF(tls) - 1],
        MHD_OPTION_END);
    /* clang-format on */
    return server->daemon ||
           error_set(err, ERR_SYSTEM_FAILURE, "cannot start the HTTP server%s",
                     server->key ? "; are tls_cert_file and tls_key_file a matching PEM pair?"
                                 : "");
}

static bool listen_and_start(struct http_server *server, struct gateway *gateway, struct error *err)
{
    struct address address;
    int *listener = &server->acceptor.listener;
    *listener = activation_socket(LISTENER_HTTP);
    if (*listener < 0 && address_parse(gateway->config->http, &address, err))
        *listener = address_listen(&address, err);
    char url[ADDRESS_URL_SIZE];
    if (*listener < 0 || !address_url(*listener, server->key ? "https" : "http", url, err) ||
        !access_check_listener(gateway->access, LISTENER_HTTP, url, err) ||
        !start_daemon(server, gateway, err) || !acceptor_start(&server->acceptor, err))
        return false;
    log_line("listening on %s", url);
    if (!server->key && !address_is_local(url) && access_has_tokens(gateway->access))
        log_line("tokens cross the network in the clear; tls_cert_file would protect them");
    return true;
}

struct http_server *http_start(struct gateway *gateway, struct error *err)
{
    const struct config *config = gateway->config;
    struct http_server *server = alloc_zeroed(sizeof *server, err);
    if (!server)
        return NULL;
    *server = (struct http_server){
        .acceptor = {-1, has_room, .take = hand_over},
        .deadlines = {PTHREAD_MUTEX_INITIALIZER, .first_s = exchange_head_timeout_s(config)},
        .most_connections = config->connections};
    if ((!*config->tls_key_file ||
         ((server->certificate = secret_read(config->tls_cert_file, err)) &&
          (server->key = secret_read(config->tls_key_file, err)))) &&
        listen_and_start(server, gateway, err))
        return server;
    http_stop(server);
    return NULL;
}

void http_enforce_deadlines(struct http_server *server)
{
    deadlines_enforce(&server->deadlines);
}

void http_stop(struct http_server *server)
{
    if (!server)
        return;
    acceptor_stop(&server->acceptor);
    if (server->acceptor.listener >= 0)
        close(server->acceptor.listener);
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    secret_free(server->certificate);
    secret_free(server->key);
    free(server);
}
